//! Judges and records a live session's requests, one at a time.

use std::ffi::OsString;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::{HashMap, HashSet};

use super::recorder::Recorder;
use crate::agents::launch::running;
use crate::agents::{self, Agent, AgentCommand, HookInput, HookParser};
use crate::ledger::Store;
use crate::process::stop::StopOrder;
use crate::process::table::{self, Pid};
use crate::redact::summarise;
use crate::rule::command::Command;
use crate::rule::event::{Actor, Event};
use crate::rule::judge::{Answer, Judge, Source};
use crate::rule::record::{ActorNumber, Entry, StepNumber};
use crate::rule::step::Verdict;
use crate::run::socket::protocol;
use crate::run_dir::RunDir;
use crate::text;

/// Ids past this length are no agent's, and would bloat every record.
const LONGEST_ID: usize = 256;
const GAPS_KEPT: usize = 20;

/// An agent's top-level conversation.
#[derive(Clone)]
pub struct Conversation {
    pub agent: &'static dyn Agent,
    pub id: String,
    /// What the model said as its latest turn ended.
    pub last_message: Option<String>,
}

#[derive(Default)]
pub struct HookedProcesses {
    pub pids: HashSet<Pid>,
    /// Agents whose hook could not be traced to a process.
    pub untraced: HashSet<&'static str>,
}

#[derive(Clone)]
pub struct SharedHandler(Arc<Mutex<Handler>>);

impl SharedHandler {
    pub fn new(handler: Handler) -> Self {
        Self(Arc::new(Mutex::new(handler)))
    }

    /// A panic in one request must not end the run.
    pub fn lock(&self) -> MutexGuard<'_, Handler> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Which steps the tokens of `gov step usage` belong to. An actor's first report settles it.
pub enum Reports {
    /// None yet, or each follows its steps. Holds those since the last.
    After(Vec<StepNumber>),
    /// Each comes before its step.
    Before,
}

/// What the `gov:` prompts have brought about, beyond what the judge holds.
#[derive(Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Steering {
    /// The phases are those of `gov run --two-phase` or its kin, which no prompt may lift.
    pub is_fixed: bool,
    /// `gov: approve` has taken a checkpoint.
    pub has_checkpoint: bool,
    /// A call was let through since the checkpoint last noted the phase's changes.
    pub has_acted: bool,
}

pub struct Handler {
    pub judge: Judge,
    pub recorder: Recorder,
    /// What each prompt tells the model.
    pub briefing: Option<String>,
    pub conversation: Option<Conversation>,
    /// The agent's command line, where `gov` started it directly.
    pub started: Option<(AgentCommand, Vec<OsString>)>,
    pub stop: Arc<StopOrder>,
    /// The ledger is closed, so nothing more can be judged.
    pub closed: bool,
    pub steering: Steering,
    /// Where a `gov: approve` keeps its checkpoint.
    pub store: Option<Store>,
    /// Installed hooks have none.
    pub run_dir: Option<RunDir>,
    /// The agents' processes from which a hook has come, where a monitor asks for them.
    pub hooked: Option<HookedProcesses>,
    /// The conversation that is in the middle of its calls.
    working: Option<String>,
    parsers: HashMap<&'static str, Box<dyn HookParser>>,
    pub reports: HashMap<ActorNumber, Reports>,
    gaps: HashSet<String>,
}

impl Handler {
    pub fn new(judge: Judge, recorder: Recorder, run_dir: Option<RunDir>) -> Self {
        Self {
            judge,
            recorder,
            briefing: None,
            conversation: None,
            started: None,
            stop: Arc::default(),
            closed: false,
            steering: Steering::default(),
            store: None,
            hooked: None,
            working: None,
            run_dir,
            parsers: HashMap::default(),
            reports: HashMap::default(),
            gaps: HashSet::default(),
        }
    }

    pub fn record(&mut self, entry: Entry) {
        self.flush();
        self.recorder.record(entry);
    }

    /// Writes the judge's new records to the ledger.
    pub fn flush(&mut self) {
        self.recorder.append(std::mem::take(&mut self.judge.records));
    }

    /// Records, once, a reason why the session cannot count as fully governed.
    pub fn gap(&mut self, reason: &str) {
        if self.gaps.len() < GAPS_KEPT && self.gaps.insert(reason.to_owned()) {
            self.record(Entry::Gap { reason: text::line(&text::shorten(reason, 500)).into() });
        }
    }

    /// `None` when there is no answer to give, so that the client falls back on its own.
    pub fn serve(
        &mut self,
        topic: &str,
        body: &[u8],
        peer: &dyn Fn() -> Option<Pid>,
    ) -> Option<String> {
        if self.closed {
            return None;
        }
        let body = text::decode_lossy(body);
        let answer = match topic.split_once(' ').unwrap_or((topic, "")) {
            (protocol::HOOK, name) => {
                agents::named(name).and_then(|agent| self.hook(agent, &body, peer))
            }
            (protocol::STEP, _) => {
                serde_json::from_str(&body).ok().map(|request| self.step(request))
            }
            (protocol::STATUS, _) => Some(self.judge.status()),
            (protocol::GAP, _) => {
                self.gap(&body);
                Some(String::new())
            }
            _ => None,
        };
        if answer.is_none() {
            self.gap(&format!("a `gov {}` payload could not be understood", summarise(topic)));
        }
        // The verdict is in the ledger before the agent hears it.
        self.flush();
        answer
    }

    fn hook(
        &mut self,
        agent: &'static dyn Agent,
        payload: &str,
        peer: &dyn Fn() -> Option<Pid>,
    ) -> Option<String> {
        let info = agent.info();
        let new_parser = || agent.hook_parser(self.run_dir.as_ref(), Default::default());
        let parser = self.parsers.entry(info.name).or_insert_with(new_parser);
        let input = parser.parse_text(payload).filter(|it| it.actor.id.len() <= LONGEST_ID)?;
        let is_about_a_call =
            input.events.iter().any(|it| matches!(it, Event::Call(_) | Event::Done(_)));
        if let Some(hooked) = self.hooked.as_mut().filter(|_| !is_about_a_call) {
            match peer().map(table::ancestors).filter(|above| !above.is_empty()) {
                Some(above) => hooked.pids.extend(
                    above
                        .into_iter()
                        .filter(|pid| AgentCommand::find(&table::command_line(*pid)).is_some()),
                ),
                None => _ = hooked.untraced.insert(info.name),
            }
        }
        let hook = input.hook.clone();
        let answer = self.handle_hook(agent, input);
        if answer.verdict == Verdict::Stopped
            && !running::is_full_screen(agent, self.started.as_ref(), peer())
        {
            self.stop.give(info.ends_turn);
        }
        Some(agents::reply(agent, &answer, &hook))
    }

    pub fn handle_hook(&mut self, agent: &'static dyn Agent, input: HookInput) -> Answer {
        let HookInput { actor, events, last_message, .. } = input;
        let actor = &actor;
        let mut notice = String::new();
        if let Some((command, has_text)) = self.command_in(actor, &events) {
            let answer = self.steer(agent, command, has_text);
            if answer.verdict != Verdict::Allowed {
                return answer;
            }
            notice = answer.notice;
        }
        let has_call = events.iter().any(|event| matches!(event, Event::Call(_)));
        let ends_turn =
            actor.parent.is_none() && (events.contains(&Event::TurnEnd) || input.ends_session);
        if ends_turn {
            self.working.take_if(|id| *id == actor.id);
        } else if has_call && actor.parent.is_none() {
            self.working.get_or_insert_with(|| actor.id.clone());
        }
        if actor.parent.is_none() {
            self.follow(agent, &actor.id, &events, last_message);
        }
        let (info, transcript) = (agent.info(), input.transcript.as_deref());
        let source =
            Source { agent: Some(info.name), transcript, marks_replies: info.marks_replies };
        let mut answer = self.handle(source, actor, events);
        if answer.verdict == Verdict::Allowed {
            let note = input.takes_note.then(|| self.judge.take_note(actor)).flatten();
            let briefing = self.briefing.clone().filter(|_| input.takes_briefing);
            answer.message = Vec::from_iter(briefing.into_iter().chain(note)).join("\n\n");
            self.steering.has_acted |= has_call;
        }
        if ends_turn {
            self.note_changes();
        }
        match input.blocked {
            Some(notice) => Answer { verdict: Verdict::Refused, notice, ..Answer::default() },
            None => Answer { notice, ..answer },
        }
    }

    /// A prompt that comes while another conversation makes a call may be that model's, through its shell.
    fn command_in(&self, actor: &Actor, events: &[Event]) -> Option<(Command, bool)> {
        let is_person =
            actor.parent.is_none() && self.working.as_ref().is_none_or(|id| *id == actor.id);
        events.iter().filter(|_| is_person).find_map(|event| match event {
            Event::Prompt(text) => Command::parse(text),
            _ => None,
        })
    }

    /// Keeps track of the conversation that a later phase would resume: the last one that had a turn.
    fn follow(
        &mut self,
        agent: &'static dyn Agent,
        id: &str,
        events: &[Event],
        last_message: Option<String>,
    ) {
        let turns = events.iter().any(|event| matches!(event, Event::Prompt(_) | Event::TurnEnd));
        if turns || self.conversation.is_none() {
            let earlier = self
                .conversation
                .take()
                .filter(|earlier| earlier.id == id && events.contains(&Event::TurnEnd));
            let last_message = last_message.or(earlier.and_then(|earlier| earlier.last_message));
            self.conversation = Some(Conversation { agent, id: id.to_owned(), last_message });
        }
    }

    /// The answer is the strictest of those to the events.
    pub fn handle(&mut self, source: Source<'_>, actor: &Actor, events: Vec<Event>) -> Answer {
        let at = self.recorder.now();
        let number = self.judge.actor(at, source, actor);
        self.judge.halted = self.judge.last_stop().filter(|_| self.stop.is_given());
        let answer = events
            .into_iter()
            .map(|event| self.judge.handle(at, number, event))
            .max_by_key(|answer| answer.verdict)
            .unwrap_or_default();
        tracing::debug!(actor = actor.id, step = self.judge.last_step(), ?answer);
        answer
    }
}
