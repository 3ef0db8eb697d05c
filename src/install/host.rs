//! The host of installed hooks. No process outlives a hook, so each one loads its session from a locked
//! file, handles its payload, and saves the session again.

use std::sync::Arc;
use std::{fs, io};

use anyhow::Context;
use chrono::SubsecRound;

use super::conversation::{self, Conversation, StateFile};
use crate::agents::launch::running;
use crate::agents::{self, Agent, HookInput};
use crate::config::Settings;
use crate::json::Document;
use crate::ledger::{Ledger, Store, life, origin};
use crate::process::table;
use crate::rule::event::Event;
use crate::rule::judge::Judge;
use crate::rule::record::{Header, Outcome};
use crate::rule::step::Phase;
use crate::session::hook::{self, Host, Remarks};
use crate::session::phase::{Mark, PhaseState};
use crate::session::{self, Recorder, Session, State, select};
use crate::{clock, storage};

/// A conversation's status line, without waiting for its lock.
pub fn brief(store: &Store, agent: &str, conversation: &str) -> Option<String> {
    let path = StateFile::path(store, &Store::conversation_id(agent, conversation));
    Some(StateFile::open(&path).ok()?.read().ok()??.state.brief())
}

/// A payload that could not be handled.
pub struct Failure {
    pub error: anyhow::Error,
    /// The conversation is known to be read-only.
    pub is_gathering: bool,
}

/// Handles one payload, and returns what the hook prints.
pub fn handle(
    store: &Store,
    agent: &'static dyn Agent,
    payload: io::Result<&Document<'_>>,
) -> Result<String, Failure> {
    let document = payload.map_err(|error| unattributed(store, agent, error.into()))?;
    let conversation = agent.conversation(document.root()).context(NOT_UNDERSTOOD);
    let conversation = conversation.map_err(|error| unattributed(store, agent, error))?;
    let id = Store::conversation_id(agent.info().name, &conversation);
    let mut host = Installed { store, agent, id, header: None, open: None };
    host.handle(document).map_err(|error| {
        note_gap(store, agent, &new_header(agent, &host.id, None).0, &error);
        let recorded = || Ledger::read(&store.ledger_path(&host.id)).ok();
        let marked = Mark::of(store, &conversation).read();
        let phase = marked.or_else(|| PhaseState::of(&recorded()?.records).phase);
        Failure { error, is_gathering: phase == Some(Phase::Gather) }
    })
}

const NOT_UNDERSTOOD: &str = "its payload could not be understood";

/// Otherwise `gov check` would pass this session, or judge an earlier one.
fn note_gap(store: &Store, agent: &dyn Agent, header: &Header, error: &anyhow::Error) {
    let reason = format!("a hook of {} got no verdict: {error:#}", agent.info().title);
    let _ = store.note_gap(header, reason);
}

/// A payload that names no conversation is one of those that the agent's process has open.
fn unattributed(store: &Store, agent: &dyn Agent, error: anyhow::Error) -> Failure {
    let process = running::hook_runner(table::above());
    let open = select::latest_first(store, |it| it.header.installed && !life::is_closed(&it.path));
    let ledgers = open.into_iter().flatten().flatten().map(|stored| stored.ledger);
    let own = ledgers.filter(|it| it.alive && life::process(&it.records) == process);
    let (in_turn, idle): (Vec<_>, Vec<_>) = own.partition(|it| it.live);
    let candidates = if in_turn.is_empty() { idle } else { in_turn };
    candidates.iter().for_each(|it| note_gap(store, agent, &it.header, &error));
    let is_gathering = candidates.iter().any(|it| PhaseState::of(&it.records).is_read_only());
    Failure { error, is_gathering }
}

struct Installed<'a> {
    store: &'a Store,
    agent: &'static dyn Agent,
    id: String,
    /// The header and the settings that a new session would start with.
    header: Option<(Header, Settings)>,
    open: Option<Open>,
}

/// A session whose lock is held.
struct Open {
    file: StateFile,
    session: Session,
    plan_folders: Vec<String>,
    parser: serde_json::Value,
}

impl Installed<'_> {
    fn handle(&mut self, payload: &Document<'_>) -> anyhow::Result<String> {
        let agent = self.agent;
        let parse = |saved| {
            let mut parser = agent.hook_parser(None, saved);
            let input = parser.parse(payload.root()).context(NOT_UNDERSTOOD)?;
            anyhow::Ok((input, parser.save()))
        };
        let path = StateFile::path(self.store, &self.id);
        let mut file = match StateFile::lock(&path) {
            Err(conversation::Error::Io(_, cause)) if cause.kind() == io::ErrorKind::NotFound => {
                // A conversation that is opened and left is no session.
                let (input, _) = parse(serde_json::Value::Null)?;
                if input.prompt().is_none()
                    && !input.has_call()
                    && !input.events.contains(&Event::TurnStart)
                {
                    return Ok(String::new());
                }
                storage::create_folder(&self.store.session_folder(&self.id))?;
                StateFile::lock(&path)?
            }
            locked => locked?,
        };
        let mut saved = file.read()?;
        let (input, parser) = parse(saved.as_mut().map(|it| it.parser.take()).unwrap_or_default())?;
        if saved.is_none() {
            self.header = Some(new_header(agent, &self.id, Some(&input)));
        }
        let mut open = Open { parser, ..self.attach(file, saved)? };

        let mut remarks = Remarks::default();
        session::settings::follow(&mut open.session, &input, &open.plan_folders, &mut remarks);
        if input.prompt().is_some() {
            self.store.take_gap(&self.id).inspect(|reason| open.session.gap(reason));
        }
        if !input.ends_session && (open.session.state.process.is_none() || !input.is_about_a_call())
        {
            open.session.follow_process(running::hook_runner(table::above()));
        }
        self.open = Some(open);
        let (name, ends_session) = (input.hook.clone(), input.ends_session);
        let answer = hook::handle(self, agent, input, remarks)?;
        if ends_session && self.session()?.recorder.is_open() {
            self.session()?.close(Outcome::Finished, None);
        }
        self.release()?;
        Ok(agents::reply(agent, &answer, &name))
    }

    fn attach(&mut self, file: StateFile, saved: Option<Conversation>) -> anyhow::Result<Open> {
        let Conversation { header, position, mut state, plan_folders, parser } =
            saved.unwrap_or_else(|| self.new_conversation());
        let (recorder, missed) = Recorder::attach(self.store, header, position)?;
        if let Some(records) = missed {
            state.catch_up(&records);
        }
        let session = Session::new(state, recorder, Some(self.store.clone()));
        Ok(Open { file, session, plan_folders, parser })
    }

    fn new_conversation(&mut self) -> Conversation {
        let header = self.header.take();
        let (header, settings) = header.unwrap_or_else(|| new_header(self.agent, &self.id, None));
        let plan_folders = agents::plan_folders();
        let judge = Judge::new(Arc::new(settings.classifier(&plan_folders, Vec::new())), &header);
        let (state, (position, parser)) =
            (State::new(judge, settings, &header), Default::default());
        Conversation { header, position, state, plan_folders, parser }
    }
}

impl Host for Installed<'_> {
    fn session(&mut self) -> anyhow::Result<&mut Session> {
        let open = match self.open.take() {
            Some(open) => open,
            None => {
                let mut file = StateFile::lock(&StateFile::path(self.store, &self.id))?;
                let saved = file.read()?;
                self.attach(file, saved)?
            }
        };
        Ok(&mut self.open.insert(open).session)
    }

    fn release(&mut self) -> anyhow::Result<()> {
        let Some(Open { file, session, plan_folders, parser }) = self.open.take() else {
            return Ok(());
        };
        let Session { state, recorder, .. } = session;
        if let Some(cause) = recorder.failure() {
            anyhow::bail!("cannot write its ledger: {cause}");
        }
        let (position, header) = (recorder.position()?, recorder.header);
        Ok(file.write(Conversation { header, position, state, plan_folders, parser })?)
    }
}

fn new_header(agent: &dyn Agent, id: &str, input: Option<&HookInput>) -> (Header, Settings) {
    let folder = input.and_then(|it| it.folder.as_ref()).and_then(|it| fs::canonicalize(it).ok());
    let workspace = folder
        .map_or_else(|| origin::workspace().unwrap_or_default(), |it| origin::workspace_of(&it));
    let (settings, _mistakes) = Settings::load_valid(&workspace);
    let mut header =
        origin::header(id.into(), clock::now().trunc_subsecs(3), &workspace, &settings);
    // Of a GitHub job's variables, Gemini CLI gives its hooks only this one. `gov check` finds a session by its job.
    if header.ci.is_none() && std::env::var_os("GITHUB_ENV").is_some() {
        header = origin::with_job(header, table::variable_above);
    }
    let name = Some(agent.info().name.to_owned());
    // Whether it is at a terminal or in an editor, the time between its turns is spent on a person.
    let header =
        Header { agent: name.clone(), program: name, installed: true, full_screen: true, ..header };
    (header, settings)
}
