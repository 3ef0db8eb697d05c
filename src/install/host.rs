//! A conversation that installed hooks govern. No process outlives a hook, so each one loads the handler from
//! a locked state file, handles its payload, and saves it again.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use chrono::{SubsecRound, Utc};
use serde::{Deserialize, Serialize};

use crate::agents::{self, Agent, HookInput};
use crate::config::Settings;
use crate::json::Document;
use crate::ledger::{Store, origin};
use crate::process::table;
use crate::rule::event::Event;
use crate::rule::judge::{Answer, Judge};
use crate::rule::read_only::Access;
use crate::rule::record::{Entry, Header, Outcome};
use crate::run::socket::protocol::TIMEOUT;
use crate::session::handler::{Handler, Steering};
use crate::session::recorder::{Position, Recorder};
use crate::storage;

const FORMAT: u32 = 1;
const STATE_FILE: &str = "conversation.json";

/// `conversation.json`. This is a stored format. The ledger has the steps, so one that is lost costs only the counts.
#[derive(Serialize, Deserialize)]
struct State {
    format: u32,
    position: Position,
    /// As of the latest prompt, so that an agent which edits `gov.toml` changes nothing for its own turn.
    settings: Settings,
    plan_folders: Vec<String>,
    judge: Judge,
    steering: Steering,
    briefing: Option<String>,
    parser: serde_json::Value,
    /// Last, since a file that has it near its start is taken for a ledger.
    header: Header,
}

impl State {
    fn read(mut file: &File) -> Option<Self> {
        let mut bytes = Vec::with_capacity(1 << 15);
        file.read_to_end(&mut bytes).ok()?;
        // A kill before the file was cut to its length leaves the end of a longer state behind.
        let state: Self = serde_json::Deserializer::from_slice(&bytes).into_iter().next()?.ok()?;
        (state.format <= FORMAT).then_some(state)
    }
}

/// The same for every hook of a conversation, also after it is resumed.
fn session_id(agent: &str, conversation: &str) -> String {
    blake3::hash(format!("{agent} {conversation}").as_bytes()).to_hex()[..16].into()
}

/// Where a conversation stands, without waiting for its lock.
pub fn status(store: &Store, agent: &str, conversation: &str) -> Option<String> {
    let path = store.session_folder(&session_id(agent, conversation)).join(STATE_FILE);
    Some(State::read(&File::open(path).ok()?)?.judge.status())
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
    payload: io::Result<&str>,
) -> Result<String, Failure> {
    let failure = |error| Failure { error, is_gathering: false };
    let document = Document::parse(payload.map_err(|error| failure(error.into()))?);
    let conversation = agent.conversation(document.root());
    let id = session_id(
        agent.info().name,
        &conversation.context("its payload could not be understood").map_err(failure)?,
    );
    let path = store.session_folder(&id).join(STATE_FILE);
    handle_locked(store, agent, &document, &id, &path).map_err(|error| {
        // Otherwise `gov check` would pass this session, or judge an earlier one.
        let reason = format!("a hook of {} got no verdict: {error:#}", agent.info().title);
        let _ = Recorder::note_gap(store, &new_header(agent, &id, None).0, reason);
        let state = File::open(&path).ok().and_then(|file| State::read(&file));
        Failure { error, is_gathering: state.is_some_and(|it| it.judge.access != Access::Full) }
    })
}

fn handle_locked(
    store: &Store,
    agent: &'static dyn Agent,
    payload: &Document<'_>,
    id: &str,
    path: &Path,
) -> anyhow::Result<String> {
    let parse = |saved| {
        let mut parser = agent.hook_parser(None, saved);
        let input = parser.parse(payload.root()).context("its payload could not be understood");
        input.map(|input| (input, parser.save()))
    };
    let open = || {
        File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
    };
    let file = match open() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            // A conversation that is opened and left is no session.
            if !parse(serde_json::Value::Null)?
                .0
                .events
                .iter()
                .any(|it| matches!(it, Event::Prompt(_) | Event::Call(_)))
            {
                return Ok(String::new());
            }
            storage::create_folder(&store.session_folder(id))?;
            open()
        }
        opened => opened,
    };
    let file = file.and_then(lock).with_context(|| format!("cannot open {}", path.display()))?;
    let mut state = State::read(&file);
    let (input, parser) = parse(state.as_mut().map(|it| it.parser.take()).unwrap_or_default())?;

    let mut remark = None;
    let mut state = state.unwrap_or_else(|| {
        let (header, settings) = new_header(agent, id, Some(&input));
        let (judge, plan_folders) = (Judge::new(Arc::default(), &header), agents::plan_folders());
        let (position, steering) = Default::default();
        State {
            format: FORMAT,
            header,
            position,
            settings,
            plan_folders,
            judge,
            steering,
            briefing: None,
            parser: Default::default(),
        }
    });
    if input.events.iter().any(|event| matches!(event, Event::Prompt(_))) {
        match Settings::load(&PathBuf::from(state.header.workspace.clone().unwrap_or_default())) {
            Ok(settings) => state.settings = settings,
            Err(error) => {
                remark = Some(format!("gov: {error}. The settings are ignored until then"))
            }
        }
        let Settings { max_plan_updates, on_loop, on_stall, .. } = state.settings;
        state.judge.set_limits(&Header {
            max_plan_updates,
            on_loop,
            on_stall,
            ..Header::default()
        });
    }
    state.judge.classifier = Arc::new(state.settings.classifier(&state.plan_folders, Vec::new()));

    let (recorder, missed) = Recorder::attach(store, state.header, state.position)?;
    let mut handler = Handler::new(state.judge, recorder, None);
    (handler.store, handler.steering, handler.briefing) =
        (Some(store.clone()), state.steering, state.briefing);
    catch_up(&mut handler, &missed);
    let (hook, ends_session) = (input.hook.clone(), input.ends_session);
    let ends_turn = input.events.contains(&Event::TurnEnd);
    let mut answer: Answer = handler.handle_hook(agent, input);
    answer.notice =
        Vec::from_iter(remark.into_iter().chain([answer.notice]).filter(|it| !it.is_empty()))
            .join("\n");
    handler.flush();
    let Handler { judge, mut recorder, steering, briefing, .. } = handler;
    if ends_session && recorder.is_open() {
        recorder.close(Outcome::Finished, None);
    } else if ends_turn {
        recorder.sync();
    }
    if let Some(cause) = recorder.failure() {
        anyhow::bail!("cannot write its ledger: {cause}");
    }

    let (position, header) = (recorder.position()?, recorder.header);
    let bytes = serde_json::to_vec(&State {
        format: FORMAT,
        header,
        position,
        judge,
        steering,
        briefing,
        parser,
        ..state
    })?;
    // In place, since replacing a file costs more than the rest of the hook.
    file.write_all_at(&bytes, 0).and_then(|()| file.set_len(bytes.len() as u64))?;
    Ok(agents::reply(agent, &answer, &hook))
}

/// A hook that was stopped while it held the lock must not hang the agent.
fn lock(file: File) -> io::Result<File> {
    let deadline = Instant::now() + TIMEOUT;
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        if Instant::now() > deadline {
            return Err(io::Error::other("another hook has held it for too long"));
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    Ok(file)
}

fn new_header(agent: &dyn Agent, id: &str, input: Option<&HookInput>) -> (Header, Settings) {
    let folder = input.and_then(|it| it.folder.as_ref()).and_then(|it| fs::canonicalize(it).ok());
    let workspace = folder
        .map_or_else(|| origin::workspace().unwrap_or_default(), |it| origin::workspace_of(&it));
    let settings = Settings::load(&workspace).unwrap_or_default();
    let mut header = origin::header(id.into(), Utc::now().trunc_subsecs(3), &workspace, &settings);
    // Of a GitHub job's variables, Gemini CLI gives its hooks only this one. `gov check` finds a session by its job.
    if header.ci.is_none() && std::env::var_os("GITHUB_ENV").is_some() {
        header = origin::with_job(header, table::variable_above);
    }
    let name = Some(agent.info().name.to_owned());
    // Whether it is at a terminal or in an editor, the time between its turns is spent on a person.
    (
        Header { agent: name.clone(), program: name, installed: true, full_screen: true, ..header },
        settings,
    )
}

/// Brings the state up to a ledger that has grown without it: after a kill, a revert or the state's loss.
fn catch_up(handler: &mut Handler, records: &[crate::rule::record::Record]) {
    handler.judge.continue_after(records, agents::marks_replies);
    for record in records {
        match record.entry {
            Entry::Phase { phase, .. } => handler.begin_steered_phase(phase),
            Entry::ReportOnly { on } => handler.judge.set_report_only(on),
            _ => {}
        }
    }
}
