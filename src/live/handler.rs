//! Judges and records a live session's requests, one at a time.

use std::ffi::OsString;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::{HashMap, HashSet};

use super::recorder::Recorder;
use crate::agents::{self, Agent, AgentCommand, HookParser};
use crate::process::stop::StopOrder;
use crate::process::table::Pid;
use crate::process::terminal;
use crate::redact::summarise;
use crate::rule::event::{Action, Actor, Call, Done, Event};
use crate::rule::judge::{Answer, Judge, Source};
use crate::rule::plan_files;
use crate::rule::record::{ActorNumber, Entry, StepNumber, Usage};
use crate::rule::result::CallResult;
use crate::rule::step::Verdict;
use crate::run_dir::RunDir;
use crate::socket::protocol::{self, StepRequest, StepWhat};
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
enum Reports {
    /// None yet, or each follows its steps. Holds those since the last.
    After(Vec<StepNumber>),
    /// Each comes before its step.
    Before,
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
    run_dir: RunDir,
    parsers: HashMap<&'static str, Box<dyn HookParser>>,
    reports: HashMap<ActorNumber, Reports>,
    gaps: HashSet<String>,
}

impl Handler {
    pub fn new(judge: Judge, recorder: Recorder, run_dir: RunDir) -> Self {
        Self {
            judge,
            recorder,
            briefing: None,
            conversation: None,
            started: None,
            stop: Arc::default(),
            closed: false,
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
        let parser = self
            .parsers
            .entry(info.name)
            .or_insert_with(|| agent.hook_parser(Some(&self.run_dir), Default::default()));
        let parsed =
            parser.parse_text(payload).filter(|parsed| parsed.actor.id.len() <= LONGEST_ID)?;
        let source = Source {
            agent: Some(info.name),
            transcript: parsed.transcript.as_deref(),
            marks_replies: info.marks_replies,
        };
        if parsed.actor.parent.is_none() {
            self.follow(agent, &parsed.actor.id, &parsed.events, parsed.last_message);
        }
        let mut answer = self.handle(source, &parsed.actor, parsed.events);
        if answer.verdict == Verdict::Allowed {
            let note = parsed.takes_note.then(|| self.judge.take_note(&parsed.actor)).flatten();
            let briefing = self.briefing.clone().filter(|_| parsed.takes_briefing);
            answer.message = Vec::from_iter(briefing.into_iter().chain(note)).join("\n\n");
        }
        if answer.verdict == Verdict::Stopped
            && !terminal::is_full(agent, self.started.as_ref(), peer())
        {
            self.stop.give(info.ends_turn);
        }
        Some(match answer.message.is_empty() {
            true => String::new(),
            false => agent.render(&answer, &parsed.hook).to_string(),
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

    fn step(&mut self, request: StepRequest) -> String {
        let actor = Actor { id: request.actor, parent: request.parent };
        let at = self.recorder.now();
        let number = self.judge.actor(at, Source::default(), &actor);
        let tool = request.tool.as_deref().unwrap_or("step");
        let call = |action| Event::Call(Call::new(None, tool, action));
        let event = match request.what {
            StepWhat::Step { .. } if !request.items.is_empty() => call(Action::Plan(
                request.items.iter().map(|line| plan_files::parse_item(line)).collect(),
            )),
            StepWhat::Step { kind, text } => {
                call(Action::Fixed { kind, reason: "the program says so", what: text })
            }
            StepWhat::Shell(command) => call(Action::Shell(command)),
            StepWhat::Done => {
                let is_known = request.failed || request.result.is_some();
                let result = is_known.then(|| {
                    CallResult::masked(request.failed, &request.result.unwrap_or_default())
                });
                Event::Done(Done { result, ..Done::default() })
            }
            StepWhat::Prompt(text) => Event::Prompt(text),
            StepWhat::Usage { model, input, cache_read, cache_write, output } => {
                let steps = match self.reports.entry(number).or_insert(Reports::Before) {
                    Reports::After(steps) => std::mem::take(steps),
                    Reports::Before => vec![self.judge.last_step() + 1],
                };
                let (actor, model) = (Some(number), model.as_deref().map(summarise));
                self.record(Entry::Usage(Usage {
                    actor,
                    model,
                    steps,
                    input,
                    cache_read,
                    cache_write,
                    output,
                    ..Usage::default()
                }));
                return String::new();
            }
        };
        let is_call = matches!(event, Event::Call(_));
        let answer = self.handle(Source::default(), &actor, vec![event]);
        if is_call
            && let Reports::After(steps) =
                self.reports.entry(number).or_insert(Reports::After(Vec::new()))
        {
            steps.push(self.judge.last_step());
        }
        if answer.verdict == Verdict::Stopped {
            self.stop.give(false);
        }
        match is_call {
            true => answer.message,
            false => self.judge.take_note(&actor).unwrap_or_default(),
        }
    }
}
