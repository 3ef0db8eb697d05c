//! One governed session, from its first record to its last. It may run several children, one after another.

use std::ffi::OsString;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use chrono::SubsecRound;

use super::monitor::Monitor;
use super::socket::server;
use super::watchdog::Watchdog;
use super::{environment, shim};
use crate::agents::{self, Agent, AgentCommand};
use crate::config::{self, Settings};
use crate::exit::Exit;
use crate::ledger::{Ledger, Store, origin};
use crate::process::ChildGroup;
use crate::process::Signals;
use crate::process::child::{self, Ended};
use crate::process::stop::StopOrder;
use crate::process::table::{self, Process};
use crate::redact::summarise;
use crate::rule::event::{Actor, Event};
use crate::rule::judge::{Answer, Judge, Source};
use crate::rule::read_only::Access;
use crate::rule::record::{Entry, Header, Outcome, Record};
use crate::rule::step::Phase;
use crate::run_dir::RunDir;
use crate::session::handler::{Conversation, Handler, SharedHandler};
use crate::session::recorder::Recorder;
use crate::{clock, text};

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
        let found = AgentCommand::find(argv)
            .filter(|found| named.is_none_or(|named| named.info().name == found.agent.info().name));
        found.or(named.map(|agent| AgentCommand { agent, first_arg: 1 }))
    }
}

pub struct Session {
    pub id: String,
    pub setup: Setup,
    phase: Phase,
    handler: SharedHandler,
    stop: Arc<StopOrder>,
    variables: Vec<(&'static str, OsString)>,
    resources: Resources,
}

/// What ends with the session.
struct Resources {
    monitor: Option<Monitor>,
    _watchdog: Option<Watchdog>,
    run_dir: RunDir,
}

impl Drop for Resources {
    fn drop(&mut self) {
        environment::remove(&self.run_dir);
    }
}

impl Session {
    /// A ledger that cannot be written is reported, and does not keep the session from starting.
    pub fn start(setup: Setup) -> io::Result<Self> {
        let now = clock::now().trunc_subsecs(3);
        let mut header =
            origin::header(clock::session_id(), now, &setup.workspace, &setup.settings);
        let agent = setup.agent_in(&setup.command);
        header.agent = agent.map(|command| command.agent.info().name.to_owned());
        header.full_screen = agent.is_some_and(|command| {
            let started = (command, setup.command.clone());
            agents::launch::running::is_full_screen(command.agent, Some(&started), None)
        });
        header.program = setup
            .command
            .first()
            .and_then(|word| Some(summarise(&Path::new(word).file_name()?.to_string_lossy())));
        let recorder = Recorder::create(header);
        if let Some(cause) = recorder.failure() {
            text::tell(format_args!(
                "cannot write the ledger ({cause}). The run is governed, but not recorded"
            ));
        }
        Self::open(setup, recorder, &[])
    }

    /// Goes on with the stored session whose ledger is at `path`. Its closing record stays, and another follows.
    pub fn resume(setup: Setup, path: &Path) -> io::Result<Self> {
        let recorder = Recorder::reopen(path)?;
        let ledger = recorder.ledger();
        let new_job = origin::ci_job().filter(|job| !ledger.ran_in(job));
        let session = Self::open(setup, recorder, &ledger.records)?;
        if let Some(ci) = new_job {
            session.record(Entry::Job { ci });
        }
        Ok(session)
    }

    fn open(setup: Setup, recorder: Recorder, earlier: &[Record]) -> io::Result<Self> {
        let is_script = setup.agent_in(&setup.command).is_none();
        let (run_dir, mut variables) =
            environment::create(&clock::random_id(), &setup.workspace, is_script)?;
        let watchdog = Watchdog::start(&run_dir)
            .inspect_err(|error| tracing::warn!(%error, "no watchdog"))
            .ok();

        let id = recorder.header.session.clone();
        variables.push(("GOV_SESSION", id.clone().into()));
        // Absolute, so that `gov status` finds the session from any folder.
        variables.extend(config::path_variable("GOV_DIR").map(|it| ("GOV_DIR", it.into())));
        let classifier = setup.settings.classifier(&agents::plan_folders(), setup.allow.clone());
        // A paused session may go on in another checkout.
        let workspace = Some(setup.workspace.to_string_lossy().into_owned());
        let mut judge =
            Judge::new(Arc::new(classifier), &Header { workspace, ..recorder.header.clone() });
        judge.continue_after(earlier, agents::marks_replies);
        judge.notes = Some(run_dir.notes());

        let mut handler = Handler::new(judge, recorder, Some(run_dir.clone()));
        handler.store = Store::locate().ok();
        let (stop, handler) = (Arc::clone(&handler.stop), SharedHandler::new(handler));
        let resources = Resources {
            monitor: is_script.then(|| Monitor::start(handler.clone())),
            _watchdog: watchdog,
            run_dir,
        };
        server::start(&resources.run_dir.socket(), handler.clone())?;
        Ok(Self { id, setup, phase: Phase::Execute, handler, stop, variables, resources })
    }

    /// The run's private folder, which must stay writable for its children.
    pub fn run_dir(&self) -> &RunDir {
        &self.resources.run_dir
    }

    /// A folder for `$GOV_FINDINGS` and `$GOV_FACTS`: a write to a file in it counts as none.
    pub fn notes(&self) -> io::Result<PathBuf> {
        let folder = self.run_dir().notes();
        fs::create_dir_all(&folder).map(|()| folder)
    }

    /// A nameless file to give a child as its stdin.
    pub fn input(&self, text: &str) -> io::Result<fs::File> {
        let mut file = tempfile::tempfile_in(&self.run_dir().folder)?;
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
        let mark = self.run_dir().gathering_mark();
        match self.phase {
            Phase::Gather => fs::write(mark, "")?,
            Phase::Execute => drop(fs::remove_file(mark)),
        }
        // Codex runs commands in a login shell, and on Debian that resets `PATH`.
        self.variables.retain(|(name, _)| *name != "BASH_ENV");
        if matches!(access, Access::ReadOnly { offers_try: true, .. })
            && std::env::var_os("BASH_ENV").is_none()
        {
            let file = self.run_dir().folder.join("bash-env");
            fs::write(&file, "command -v gov > /dev/null || PATH=$PATH:${BASH_SOURCE%/*}/bin\n")?;
            self.variables.push(("BASH_ENV", file.into()));
        }
        let mut handler = self.handler.lock();
        (handler.judge.access, handler.briefing) = (access, briefing);
        handler.steering.is_fixed = true;
        handler.record(Entry::Phase { phase: self.phase, guards });
        handler.recorder.sync();
        Ok(())
    }

    pub fn record(&self, entry: Entry) {
        self.handler.lock().record(entry);
    }

    /// Judges and records a step of `gov`'s own, such as a playbook's action.
    pub fn handle(&self, actor: &Actor, event: Event) -> Answer {
        let mut handler = self.handler.lock();
        let answer = handler.handle(Source::default(), actor, vec![event]);
        handler.flush();
        answer
    }

    /// The top-level conversation that last had a turn.
    pub fn conversation(&self) -> Option<Conversation> {
        let mut latest = self.handler.lock().conversation.clone()?;
        latest.last_message = latest.last_message.or_else(|| latest.agent.last_message(&latest.id));
        Some(latest)
    }

    /// `argv` with any flags that its agent needs. If that agent's hooks are off, the user is told now.
    pub fn hooked(&self, argv: &[OsString]) -> Vec<OsString> {
        let Some(command) = self.setup.agent_in(argv) else { return argv.to_vec() };
        let mut handler = self.handler.lock();
        if let Some(reason) = shim::hooks_off(command, argv, &self.setup.workspace) {
            text::tell(&reason);
            handler.gap(&reason);
        }
        handler.started = Some((command, argv.to_vec()));
        command.hooked(argv, self.run_dir())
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

    /// For children that run side by side. Signals are caught for as long as the group lives.
    pub fn group<T>(&self) -> io::Result<ChildGroup<'_, T>> {
        ChildGroup::new(&self.stop, self.run_dir())
    }

    /// Ends whatever the session's children have left running, and returns it.
    pub fn stop_leftovers(&self) -> Vec<Process> {
        let left = table::started_under(self.run_dir());
        child::end_all(&left);
        left
    }

    /// Saves the tokens, writes the closing record, and returns all that was recorded.
    pub fn close(mut self, outcome: Outcome, exit_status: Option<i32>) -> Ledger {
        // A second Ctrl-C must not tear the ledger.
        let _held = Signals::catch();
        let missed = environment::missed_hooks(self.run_dir());
        self.handler.lock().closed = true;
        let unhooked = self.resources.monitor.take().map(Monitor::finish).unwrap_or_default();
        // Before the tokens are read, since this may bring a transcript to its place.
        drop(self.resources);

        let mut handler = self.handler.lock();
        handler.note_changes();
        missed.iter().chain(&unhooked).for_each(|reason| handler.gap(reason));
        let explains =
            |record: &Record| matches!(record.entry, Entry::Actor(_) | Entry::Gap { .. });
        if outcome != Outcome::Skipped && !handler.recorder.ledger().records.iter().any(explains) {
            handler.gap(&explain_silence(&self.setup, exit_status));
        }
        let recorder = &mut handler.recorder;
        recorder.close(outcome, exit_status);
        if let Some(cause) = recorder.failure() {
            let reason = format!("its ledger could not be written ({cause})");
            text::tell(format_args!(
                "this session cannot pass `gov check`: {reason}. Check GOV_DIR and the free space there"
            ));
            if let Ok(store) = Store::locate()
                && !store.ledger_path(&self.id).exists()
            {
                let _ = store.note_lost(&recorder.header, reason);
            }
        }
        recorder.finish()
    }
}

/// Why nothing was heard, as far as that can be told.
fn explain_silence(setup: &Setup, exit_status: Option<i32>) -> String {
    let program =
        summarise(&setup.command.first().map(|word| word.to_string_lossy()).unwrap_or_default());
    let never_ran = Exit::NEVER_RAN.map(|exit| Some(exit.code()));
    match setup.agent_in(&setup.command) {
        _ if never_ran.contains(&exit_status) => {
            format!("gov heard nothing: `{program}`, or a command of it, could not be started")
        }
        Some(command) => {
            let title = command.agent.info().title;
            format!(
                "no hook of {title} reached gov: it ended before its first turn, or its hooks are off. `gov doctor` can tell"
            )
        }
        None => format!(
            "gov heard nothing: `{program}` started no agent that gov knows and never called `gov step`. If it is an agent under another name, pass --agent"
        ),
    }
}
