//! One governed session, from its first record to its last. It may run several children, one after another.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use chrono::{SubsecRound, Utc};

use super::child::{self, Ended};
use super::crew::Crew;
use super::desk::{Conversation, Desk, SharedDesk};
use super::lookout::Lookout;
use super::processes::{self, Process};
use super::server::Server;
use super::signals::Signals;
use super::stop::StopOrder;
use super::watchdog::Watchdog;
use super::{shim, site};
use crate::account;
use crate::agents::{self, Agent, AgentCommand, Site};
use crate::config::Settings;
use crate::event::{Actor, Event};
use crate::exit::Exit;
use crate::judge::{Access, Answer, Judge, Sorter, Source};
use crate::ledger::record::{Entry, Outcome};
use crate::ledger::{Ledger, Store, Writer, origin, summarise};
use crate::step::Phase;
use crate::text;

/// What is fixed when a session starts.
#[derive(Clone)]
pub struct Setup {
    pub workspace: PathBuf,
    pub settings: Settings,
    /// `--allow`.
    pub allow: Vec<String>,
    /// The command that the session is for.
    pub command: Vec<OsString>,
    /// `--agent`: the command is this agent, whatever its name.
    pub agent: Option<&'static dyn Agent>,
}

impl Setup {
    /// The agent that a command line starts, by its looks or by `--agent`.
    pub fn agent_in(&self, argv: &[OsString]) -> Option<AgentCommand> {
        let named = self.agent.filter(|_| !argv.is_empty() && argv.first() == self.command.first());
        let found = AgentCommand::find(argv).filter(|found| {
            named.is_none_or(|named| named.facts().name == found.agent.facts().name)
        });
        found.or(named.map(|agent| AgentCommand { agent, first_arg: 1 }))
    }
}

pub struct Session {
    pub id: String,
    pub setup: Setup,
    phase: Phase,
    desk: SharedDesk,
    stop: Arc<StopOrder>,
    variables: Vec<(&'static str, OsString)>,
    live: Live,
}

/// What ends with the session, in this order.
struct Live {
    _lookout: Option<Lookout>,
    _server: Server,
    _watchdog: Option<Watchdog>,
    site: SiteGuard,
}

struct SiteGuard(Site);

impl Drop for SiteGuard {
    fn drop(&mut self) {
        site::remove(&self.0);
    }
}

fn random_id() -> String {
    format!("{:016x}", RandomState::new().hash_one((std::process::id(), Utc::now())))
}

impl Session {
    /// A ledger that cannot be written is reported, and does not keep the session from starting.
    pub fn start(setup: Setup) -> io::Result<Self> {
        let mut header = origin::header(
            random_id(),
            Utc::now().trunc_subsecs(3),
            &setup.workspace,
            &setup.settings,
        );
        let agent = setup.agent_in(&setup.command);
        header.agent = agent.map(|command| command.agent.facts().name.to_owned());
        header.full_screen = agent.is_some_and(|command| {
            let started = (command, setup.command.clone());
            super::screen::is_full(command.agent, Some(&started), None)
        });
        header.program = setup
            .command
            .first()
            .and_then(|word| Some(summarise(&Path::new(word).file_name()?.to_string_lossy())));
        let store = Store::locate().map_err(|error| error.to_string());
        let writer = store.and_then(|store| {
            store.create(&header).map_err(|error| format!("{}: {error}", store.root().display()))
        });
        if let Err(cause) = &writer {
            text::tell(format_args!(
                "cannot write the ledger ({cause}). The run is governed, but not recorded"
            ));
        }
        Self::open(setup, Ledger { header, ..Ledger::default() }, writer)
    }

    /// Goes on with the stored session whose ledger is at `path`. Its closing record stays, and another follows.
    pub fn resume(setup: Setup, path: &Path) -> io::Result<Self> {
        let writer = Writer::reopen(path)?;
        let ledger = Ledger::read(path).map_err(io::Error::other)?;
        let new_job = origin::ci_job().filter(|job| !ledger.ran_in(job));
        let session = Self::open(setup, ledger, Ok(writer))?;
        if let Some(ci) = new_job {
            session.record(Entry::Job { ci });
        }
        Ok(session)
    }

    fn open(setup: Setup, ledger: Ledger, writer: Result<Writer, String>) -> io::Result<Self> {
        let is_script = setup.agent_in(&setup.command).is_none();
        let (site, mut variables) = site::create(&random_id(), &setup.workspace, is_script)?;
        let site = SiteGuard(site);
        let watchdog = Watchdog::start(&site.0)
            .inspect_err(|error| tracing::warn!(%error, "no watchdog"))
            .ok();

        let id = ledger.header.session.clone();
        variables.push(("GOV_SESSION", id.clone().into()));
        // Absolute, so that `gov status` finds the session from any folder.
        variables.extend(
            crate::config::path_variable("GOV_DIR").map(|folder| ("GOV_DIR", folder.into())),
        );
        let sorter = Sorter::new(&setup.settings, agents::plan_folders(), setup.allow.clone());
        // A paused session may go on in another checkout.
        let workspace = Some(setup.workspace.to_string_lossy().into_owned());
        let mut judge = Judge::new(
            Arc::new(sorter),
            &crate::ledger::record::Header { workspace, ..ledger.header.clone() },
        );
        judge.continue_after(&ledger.records, |name| {
            agents::named(name).is_some_and(|agent| agent.facts().marks_replies)
        });
        judge.notes = Some(site::notes(&site.0));

        let desk = Desk::new(judge, ledger, writer, site.0.clone());
        let (stop, desk) = (Arc::clone(&desk.stop), SharedDesk::new(desk));
        let live = Live {
            _lookout: is_script.then(|| Lookout::start(site.0.clone(), desk.clone())),
            _server: Server::start(&site.0.socket(), desk.clone())?,
            _watchdog: watchdog,
            site,
        };
        Ok(Self { id, setup, phase: Phase::Execute, desk, stop, variables, live })
    }

    /// The run's private folder, which must stay writable for its children.
    pub fn site(&self) -> &Site {
        &self.live.site.0
    }

    /// A folder for `$GOV_FINDINGS` and `$GOV_FACTS`: a write to a file in it counts as none.
    pub fn notes(&self) -> io::Result<PathBuf> {
        let folder = site::notes(self.site());
        fs::create_dir_all(&folder).map(|()| folder)
    }

    /// A nameless file to give a child as its stdin.
    pub fn input(&self, text: &str) -> io::Result<fs::File> {
        let mut file = tempfile::tempfile_in(&self.site().folder)?;
        file.write_all(text.as_bytes())?;
        file.rewind().map(|()| file)
    }

    /// Ends any phase before, and begins one. Each prompt in it tells the model `briefing`.
    pub fn begin_phase(
        &mut self,
        access: Access,
        guards: Vec<String>,
        briefing: Option<String>,
    ) -> io::Result<()> {
        self.phase = if access == Access::Full { Phase::Execute } else { Phase::Gather };
        let mark = self.site().gathering_mark();
        match self.phase {
            Phase::Gather => fs::write(mark, "")?,
            Phase::Execute => drop(fs::remove_file(mark)),
        }
        let mut desk = self.desk.lock();
        (desk.judge.access, desk.briefing) = (access, briefing);
        desk.record(Entry::Phase { phase: self.phase, guards });
        desk.sync();
        Ok(())
    }

    pub fn record(&self, entry: Entry) {
        self.desk.lock().record(entry);
    }

    /// Judges and records a step of `gov`'s own, such as a playbook's action.
    pub fn hear(&self, actor: &Actor, event: Event) -> Answer {
        let mut desk = self.desk.lock();
        let answer = desk.hear(Source::default(), actor, vec![event]);
        desk.store(Vec::new());
        answer
    }

    /// The top-level conversation that last had a turn.
    pub fn conversation(&self) -> Option<Conversation> {
        self.desk.lock().conversation.clone()
    }

    /// `argv` with any flags that its agent needs. If that agent's hooks are off, the user is told now.
    pub fn hooked(&self, argv: &[OsString]) -> Vec<OsString> {
        let Some(command) = self.setup.agent_in(argv) else { return argv.to_vec() };
        let mut desk = self.desk.lock();
        if let Some(reason) = shim::obstacle(command, argv, &self.setup.workspace) {
            text::tell(&reason);
            desk.gap(&reason);
        }
        desk.started = Some((command, argv.to_vec()));
        command.hooked(argv, self.site())
    }

    /// A command with the environment of a governed child. `argv` comes from [`Self::hooked`], perhaps wrapped.
    pub fn command(&self, argv: &[OsString]) -> Command {
        let mut command = Command::new(argv.first().map(OsString::as_os_str).unwrap_or_default());
        command
            .args(argv.iter().skip(1))
            .envs(self.variables.iter().cloned())
            .env("GOV_PHASE", self.phase.name());
        command
    }

    /// Runs one child to its end, with the caller's terminal and signals. Only the main thread may call this.
    pub fn run(&self, command: Command) -> io::Result<Ended> {
        child::run(command, &self.stop)
    }

    /// For children that run side by side. Signals are caught for as long as the crew lives.
    pub fn crew<T>(&self) -> io::Result<Crew<'_, T>> {
        Crew::new(&self.stop, self.site())
    }

    /// Ends whatever the session's children have left running, and returns it.
    pub fn stop_leftovers(&self) -> Vec<Process> {
        let left = processes::started_under(self.site());
        child::end_all(&left);
        left
    }

    /// Saves the tokens, writes the closing record, and returns all that was recorded.
    pub fn close(self, outcome: Outcome, exit_status: Option<i32>) -> Ledger {
        // A second Ctrl-C must not tear the ledger.
        let _held = Signals::catch();
        let trouble = site::trouble(self.site());
        self.desk.lock().closed = true;
        // Before the tokens are read, since this may bring a transcript to its place.
        drop(self.live);

        let mut desk = self.desk.lock();
        trouble.iter().for_each(|reason| desk.gap(reason));
        let explained = |entry: &Entry| matches!(entry, Entry::Actor(_) | Entry::Gap { .. });
        if outcome != Outcome::Skipped
            && !desk.ledger.records.iter().any(|record| explained(&record.entry))
        {
            desk.gap(&silence(&self.setup, exit_status));
        }
        let tokens = account::source::harvest(&desk.ledger);
        desk.store(tokens);
        desk.record(Entry::End { outcome, exit_status });
        desk.sync();
        if let Err(cause) = std::mem::replace(&mut desk.writer, Err(String::new())) {
            let reason = format!("its ledger could not be written ({cause})");
            text::tell(format_args!(
                "this session cannot pass `gov check`: {reason}. Check GOV_DIR and the free space there"
            ));
            if let Ok(store) = Store::locate()
                && !store.ledger_path(&self.id).exists()
            {
                let _ = store.note_lost(&desk.ledger.header, reason);
            }
        }
        std::mem::take(&mut desk.ledger)
    }
}

/// Why nothing was heard, as far as that can be told.
fn silence(setup: &Setup, exit_status: Option<i32>) -> String {
    let program =
        summarise(&setup.command.first().map(|word| word.to_string_lossy()).unwrap_or_default());
    let never_ran = Exit::NEVER_RAN.map(|exit| Some(exit.code()));
    match setup.agent_in(&setup.command) {
        _ if never_ran.contains(&exit_status) => {
            format!("gov heard nothing: `{program}`, or a command of it, could not be started")
        }
        Some(command) => {
            let title = command.agent.facts().title;
            format!(
                "no hook of {title} reached gov: it ended before its first turn, or its hooks are off. `gov doctor` can tell"
            )
        }
        None => format!(
            "gov heard nothing: `{program}` started no agent that gov knows and never called `gov step`. If it is an agent under another name, pass --agent"
        ),
    }
}
