//! `conversation.json`: what installed hooks keep of a session between their calls. This is a stored format.
//!
//! The ledger has the steps, the turns and the phase, so a file that is lost costs only the counts. Format 1
//! has no `ledger`, so it is brought up to its ledger as any other that has fallen behind.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::config::Settings;
use crate::ledger::Store;
use crate::process::table::ProcessId;
use crate::rule::governor::Limits;
use crate::rule::judge::{Judge, Saved};
use crate::rule::record::{ActorNumber, Header};
use crate::rule::step::{Phase, Time};
use crate::rule::turns::Turns;
use crate::session::State;
use crate::session::phase::PhaseState;
use crate::session::recorder::Position;
use crate::session::settings::SettingsFiles;

const FORMAT: u32 = 2;
/// How long a hook waits for another, which may have been stopped while it held the lock.
const PATIENCE: Duration = Duration::from_secs(3);

/// A session between two hooks.
pub struct Conversation {
    pub header: Header,
    pub position: Position,
    pub state: State,
    /// Globs for the folders in which the agents keep their plans.
    pub plan_folders: Vec<String>,
    /// What the agent's parser has saved.
    pub parser: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    #[serde(default)]
    ledger: StoredLedger,
    settings: Settings,
    #[serde(default)]
    settings_files: SettingsFiles,
    plan_folders: Vec<String>,
    judge: Saved,
    parser: serde_json::Value,
    /// Last, since a file that has it near its start is taken for a ledger.
    header: Header,
}

/// What the first `length` bytes of the ledger come to.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredLedger {
    length: u64,
    latest: Time,
    closed_at: Option<Time>,
    earlier_turns: u32,
    turn_has_begun: bool,
    has_prompts: bool,
    in_turn: BTreeMap<ActorNumber, Option<bool>>,
    phase: Option<Phase>,
    has_gathered: bool,
    offers_try: bool,
    /// The id of the agent's process, and when it started.
    process: Option<(i32, u64)>,
    workspace: Option<String>,
    branch: Option<String>,
    receipt: String,
    untold: Vec<String>,
}

impl From<Conversation> for Stored {
    fn from(Conversation { header, position, state, plan_folders, parser }: Conversation) -> Self {
        let State {
            judge,
            settings,
            settings_files,
            workspace,
            turns,
            phase,
            process,
            branch,
            receipt,
            untold,
        } = state;
        let ledger = StoredLedger {
            length: position.length,
            latest: position.latest,
            closed_at: position.closed_at,
            earlier_turns: turns.earlier,
            turn_has_begun: turns.has_begun,
            has_prompts: turns.has_prompts,
            in_turn: turns.conversations,
            phase: phase.phase,
            has_gathered: phase.has_gathered,
            offers_try: phase.offers_try,
            process: process.map(|it| (it.pid, it.started)),
            workspace: Some(workspace.to_string_lossy().into_owned()),
            branch,
            receipt,
            untold,
        };
        let judge = judge.save();
        Self {
            format: FORMAT,
            ledger,
            settings,
            settings_files,
            plan_folders,
            judge,
            parser,
            header,
        }
    }
}

impl From<Stored> for Conversation {
    fn from(
        Stored { ledger, settings, settings_files, plan_folders, judge, parser, header, .. }: Stored,
    ) -> Self {
        let StoredLedger { length, latest, closed_at, phase, has_gathered, offers_try, .. } =
            ledger;
        let turns = Turns {
            earlier: ledger.earlier_turns,
            has_begun: ledger.turn_has_begun,
            has_prompts: ledger.has_prompts,
            has_phases: phase.is_some(),
            conversations: ledger.in_turn,
        };
        let phase = PhaseState { phase, is_fixed: false, has_gathered, offers_try };
        let process = ledger.process.map(|(pid, started)| ProcessId { pid, started });
        let classifier = Arc::new(settings.classifier(&plan_folders, Vec::new()));
        let mut judge = Judge::restore(classifier, &header, judge);
        judge.set_limits(Limits::new(
            settings.max_plan_updates,
            settings.on_loop,
            settings.on_stall,
        ));
        let mut state = State {
            settings_files,
            turns,
            phase,
            process,
            branch: ledger.branch,
            receipt: ledger.receipt,
            untold: ledger.untold,
            ..State::new(judge, settings, &header)
        };
        ledger.workspace.into_iter().for_each(|path| state.move_to(path.into()));
        state.judge.access = phase.access();
        let position = Position { length, latest, closed_at };
        Self { header, position, state, plan_folders, parser }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} has format {}, and this gov reads up to {FORMAT}. Upgrade gov", .0.display(), .1)]
    TooNew(PathBuf, u32),
    #[error("cannot use {}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
}

/// The open file. Closing it releases any lock.
pub struct StateFile {
    path: PathBuf,
    file: File,
}

impl StateFile {
    pub fn path(store: &Store, session: &str) -> PathBuf {
        store.session_folder(session).join("conversation.json")
    }

    /// Opens it to be read, without waiting for its lock.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: File::open(path)?, path: path.into() })
    }

    /// Opens or creates it, and waits for its lock. Its folder must exist.
    pub fn lock(path: &Path) -> Result<Self, Error> {
        let failed = |cause| Error::Io(path.into(), cause);
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false).mode(0o600);
        let (file, deadline) = (options.open(path).map_err(failed)?, Instant::now() + PATIENCE);
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if Instant::now() > deadline {
                return Err(failed(io::Error::other("another hook has held it for too long")));
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(Self { path: path.into(), file })
    }

    /// `None` if it is empty or damaged.
    pub fn read(&mut self) -> Result<Option<Conversation>, Error> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let mut bytes = Vec::with_capacity(1 << 15);
        let read = self.file.rewind().and_then(|()| self.file.read_to_end(&mut bytes));
        read.map_err(|cause| Error::Io(self.path.clone(), cause))?;
        match first_value::<Stored>(&bytes) {
            Some(stored) if stored.format <= FORMAT => Ok(Some(stored.into())),
            _ => match first_value::<Version>(&bytes) {
                Some(it) if it.format > FORMAT => Err(Error::TooNew(self.path.clone(), it.format)),
                _ => Ok(None),
            },
        }
    }

    /// In place, since replacing a file costs more than the rest of a hook.
    pub fn write(&self, conversation: Conversation) -> Result<(), Error> {
        let write = || {
            let bytes = serde_json::to_vec(&Stored::from(conversation))?;
            self.file.write_all_at(&bytes, 0)?;
            self.file.set_len(bytes.len() as u64)
        };
        write().map_err(|cause| Error::Io(self.path.clone(), cause))
    }
}

/// A kill before the file was cut to its length leaves the end of a longer one behind.
fn first_value<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    serde_json::Deserializer::from_slice(bytes).into_iter().next()?.ok()
}
