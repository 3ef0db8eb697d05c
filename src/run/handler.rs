//! Answers the requests on a run's socket, from the session that the run holds in memory.

use std::ffi::OsString;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::{HashMap, HashSet};

use super::socket::protocol::{self, StepRequest};
use super::steps::{self, Reports};
use crate::agents::launch::running;
use crate::agents::{self, Agent, AgentCommand, HookInput, HookParser};
use crate::json::Document;
use crate::process::stop::StopOrder;
use crate::process::table::{self, Pid};
use crate::redact::summarise;
use crate::rule::event::Event;
use crate::rule::record::{ActorNumber, Entry};
use crate::rule::step::Verdict;
use crate::run_dir::RunDir;
use crate::session::hook::{self, Host, Remarks};
use crate::session::turn::Turn;
use crate::session::{Session, settings};
use crate::text;

/// Ids past this length are no agent's, and would bloat every record.
const LONGEST_ID: usize = 256;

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

/// What the threads of a run share.
pub struct Shared {
    pub session: Session,
    /// The conversation that a later phase would resume: the last one that had a turn.
    pub conversation: Option<Conversation>,
    /// The agent's command line, where `gov` started it directly.
    pub started: Option<(AgentCommand, Vec<OsString>)>,
    /// The ledger is closed, so nothing more can be judged.
    pub closed: bool,
    /// The agents' processes from which a hook has come, where a monitor asks for them.
    pub hooked: Option<HookedProcesses>,
    parsers: HashMap<&'static str, Box<dyn HookParser>>,
    reports: HashMap<ActorNumber, Reports>,
}

#[derive(Clone)]
pub struct Handler {
    shared: Arc<Mutex<Shared>>,
    pub stop: Arc<StopOrder>,
    run_dir: RunDir,
}

impl Handler {
    pub fn new(session: Session, run_dir: RunDir) -> Self {
        let (conversation, started, closed, hooked, parsers, reports) = Default::default();
        let shared = Shared { session, conversation, started, closed, hooked, parsers, reports };
        Self { shared: Arc::new(Mutex::new(shared)), stop: Arc::default(), run_dir }
    }

    /// A panic in one request must not end the run.
    pub fn lock(&self) -> MutexGuard<'_, Shared> {
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let judge = &mut shared.session.state.judge;
        judge.halted = judge.last_stop().filter(|_| self.stop.is_given());
        shared
    }

    /// Keeps a request waiting while its agent is being stopped. Codex tells of that stop as it does of Esc,
    /// which must not let go of the call that is held.
    pub fn hold_back(&self, body: &[u8]) {
        let is_interrupt = || {
            Document::parse(&text::decode_lossy(body)).root().get("hook_event_name").is("Interrupt")
        };
        if self.stop.is_given() && !is_interrupt() {
            self.stop.hold_back();
        }
    }

    pub fn host(&self) -> RunHost<'_> {
        RunHost { handler: self, shared: None, busy: None }
    }

    /// `None` when there is no answer to give, so that the client falls back on its own.
    pub fn serve(
        &self,
        topic: &str,
        body: &[u8],
        peer: &dyn Fn() -> Option<Pid>,
    ) -> Option<String> {
        let (mut host, body) = (self.host(), text::decode_lossy(body));
        let shared = host.shared();
        if shared.closed {
            return None;
        }
        let answer = match topic.split_once(' ').unwrap_or((topic, "")) {
            (protocol::HOOK, name) => agents::named(name).and_then(|it| host.hook(it, &body, peer)),
            (protocol::STEP, _) => serde_json::from_str(&body).ok().and_then(|it| host.step(it)),
            (protocol::STATUS, _) => Some(shared.session.state.brief()),
            (protocol::GAP, _) => {
                shared.session.gap(&body);
                Some(String::new())
            }
            _ => None,
        };
        let shared = host.shared();
        if answer.is_none() && !shared.closed {
            let topic = summarise(topic);
            shared.session.gap(&format!("a `gov {topic}` payload could not be understood"));
        }
        answer
    }
}

/// One request's hold on the session.
pub struct RunHost<'a> {
    handler: &'a Handler,
    shared: Option<MutexGuard<'a, Shared>>,
    busy: Option<tempfile::NamedTempFile>,
}

impl RunHost<'_> {
    fn shared(&mut self) -> &mut Shared {
        self.shared.get_or_insert_with(|| self.handler.lock())
    }

    fn step(&mut self, request: StepRequest) -> Option<String> {
        let shared = self.shared();
        shared.session.state.judge.scripted = false;
        let (answer, mut records) =
            steps::handle(&mut shared.session, &mut shared.reports, request);
        if answer.verdict == Verdict::Stopped {
            self.handler.stop.give(false);
        }
        // The whole program is one call already. Only the paths that a step names are news.
        records.retain(|it| matches!(&it.entry, Entry::Step(step) if !step.paths.is_empty()));
        let mut remarks = Remarks::default();
        Turn::follow_calls(self, &records, None, &mut remarks).ok()?;
        remarks.for_person.iter().for_each(text::tell);
        Some(answer.message)
    }

    fn hook(
        &mut self,
        agent: &'static dyn Agent,
        payload: &str,
        peer: &dyn Fn() -> Option<Pid>,
    ) -> Option<String> {
        let (info, handler) = (agent.info(), self.handler);
        let shared = self.shared();
        let new_parser = || agent.hook_parser(Some(&handler.run_dir), Default::default());
        let parser = shared.parsers.entry(info.name).or_insert_with(new_parser);
        let input = parser.parse_text(payload).filter(|it| it.actor.id.len() <= LONGEST_ID)?;
        if let Some(hooked) = shared.hooked.as_mut().filter(|_| !input.is_about_a_call()) {
            hooked.add(agent, peer());
        }
        if input.actor.parent.is_none() {
            shared.follow(agent, &input);
            if !shared.session.state.judge.knows(&input.actor) {
                settings::inherit(&mut shared.session, &input.actor.id);
            }
        }
        // Only the agent's children show that a permission was given.
        if input.events.contains(&Event::Asking) {
            shared.session.follow_process(running::hook_runner(table::upwards_from(peer())));
        }
        shared.session.state.judge.scripted = input.prompt().is_some()
            && shared.started.is_none()
            && !running::is_full_screen(agent, None, peer());
        let name = input.hook.clone();
        let answer = hook::handle(self, agent, input, Remarks::default()).ok()?;
        // For a hook that cannot reach the run.
        handler.run_dir.mark_gathering(self.shared().session.state.phase.is_read_only());
        if answer.verdict == Verdict::Stopped
            && !running::is_full_screen(agent, self.shared().started.as_ref(), peer())
        {
            handler.stop.give(info.ends_turn);
        }
        Some(agents::reply(agent, &answer, &name))
    }
}

impl Host for RunHost<'_> {
    fn session(&mut self) -> anyhow::Result<&mut Session> {
        let shared = self.shared();
        anyhow::ensure!(!shared.closed, "the run has ended");
        Ok(&mut shared.session)
    }

    fn release(&mut self) -> anyhow::Result<()> {
        self.shared = None;
        self.busy = self.busy.take().or_else(|| self.handler.run_dir.mark_busy());
        Ok(())
    }
}

impl Shared {
    fn follow(&mut self, agent: &'static dyn Agent, input: &HookInput) {
        if input.prompt().is_some() || input.ends_turn() || self.conversation.is_none() {
            let id = input.actor.id.clone();
            let earlier = self.conversation.take().filter(|it| it.id == id && input.ends_turn());
            let last_message =
                input.last_message.clone().or(earlier.and_then(|it| it.last_message));
            self.conversation = Some(Conversation { agent, id, last_message });
        }
    }
}

impl HookedProcesses {
    fn add(&mut self, agent: &dyn Agent, hook: Option<Pid>) {
        let is_agent = |pid: &Pid| AgentCommand::find(&table::command_line(*pid)).is_some();
        match hook.map(table::ancestors).filter(|above| !above.is_empty()) {
            Some(above) => self.pids.extend(above.into_iter().filter(is_agent)),
            None => _ = self.untraced.insert(agent.info().name),
        }
    }
}
