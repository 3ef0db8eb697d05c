//! The host of a session under `gov run`, from its first record to its last. It may run several children, one after another.

use std::ffi::OsString;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use chrono::SubsecRound;

use super::handler::{Conversation, Handler};
use super::monitor::Monitor;
use super::socket::server;
use super::watchdog::Watchdog;
use super::{environment, scope, shim};
use crate::agents::{self, Agent, AgentCommand};
use crate::config::{self, Settings};
use crate::exit::Exit;
use crate::ledger::{Ledger, Store, origin};
use crate::process::ChildGroup;
use crate::process::Signals;
use crate::process::child::{self, Ended};
use crate::process::table::{self, Process};
use crate::redact;
use crate::rule::event::{Actor, Event};
use crate::rule::judge::{Answer, Judge, Source};
use crate::rule::read_only::Access;
use crate::rule::record::{Entry, Outcome, Record};
use crate::rule::step::Phase;
use crate::run_dir::RunDir;
use crate::session::hook::Remarks;
use crate::session::phase::Asker;
use crate::session::receipt::TurnEnd;
use crate::session::turn::Turn;
use crate::session::{Recorder, Session, State, settings};
use crate::{clock, text};

/// What is fixed when a session starts.
#[derive(Clone)]
pub struct Setup {
    /// `None` where there is no `GOV_DIR` and no home folder.
    pub store: Option<Store>,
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

pub struct Run {
    pub id: String,
    pub setup: Setup,
    /// Who begins its phases.
    pub asker: Asker,
    phase: Phase,
    /// What the settings files said as it started.
    files: Settings,
    handler: Handler,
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

impl Run {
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
            .and_then(|word| Some(redact::names(&Path::new(word).file_name()?.to_string_lossy())));
        let recorder = Recorder::create(setup.store.as_ref(), header);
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
        setup.store.iter().for_each(Store::touch);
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

        let (id, (files, _)) =
            (recorder.header.session.clone(), Settings::load_valid(&setup.workspace));
        variables.push(("GOV_SESSION", id.clone().into()));
        // Absolute, so that `gov status` finds the session from any folder.
        variables.extend(config::path_variable("GOV_DIR").map(|it| ("GOV_DIR", it.into())));
        let classifier = setup.settings.classifier(&agents::plan_folders(), setup.allow.clone());
        let mut judge = Judge::new(Arc::new(classifier), &recorder.header);
        judge.notes = Some(run_dir.notes());

        let mut state = State::new(judge, setup.settings.clone(), &recorder.header);
        state.catch_up(earlier);
        // A paused session may go on in another checkout.
        state.move_to(setup.workspace.clone());
        let mut session = Session::new(state, recorder, setup.store.clone());
        session.outputs = [vec![run_dir.folder.clone()], scope::logs()].concat();
        let handler = Handler::new(session, run_dir.clone());
        let resources = Resources {
            monitor: is_script.then(|| Monitor::start(handler.clone())),
            _watchdog: watchdog,
            run_dir,
        };
        server::start(&resources.run_dir.socket(), handler.clone())?;
        Ok(Self {
            id,
            setup,
            asker: Asker::OnePhase,
            phase: Phase::Execute,
            files,
            handler,
            variables,
            resources,
        })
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
        // Codex runs commands in a login shell, and on Debian that resets `PATH`.
        self.variables.retain(|(name, _)| *name != "BASH_ENV");
        if matches!(access, Access::ReadOnly { offers_try: true, .. })
            && std::env::var_os("BASH_ENV").is_none()
        {
            let file = self.run_dir().folder.join("bash-env");
            fs::write(&file, "command -v gov > /dev/null || PATH=$PATH:${BASH_SOURCE%/*}/bin\n")?;
            self.variables.push(("BASH_ENV", file.into()));
        }
        let session = &mut self.handler.lock().session;
        session.briefing = briefing;
        // If a person has made the conversation read-only meanwhile, it stays so.
        if let Ok(entry) = session.state.phase.begin(self.phase, self.asker, guards) {
            session.record(entry);
            session.state.judge.access = access;
            session.recorder.sync();
            self.run_dir().mark_gathering(self.phase == Phase::Gather);
        }
        Ok(())
    }

    pub fn record(&self, entry: Entry) {
        self.handler.lock().session.record(entry);
    }

    /// Judges and records a step of `gov`'s own, such as a playbook's action.
    pub fn handle(&self, actor: &Actor, event: Event) -> Answer {
        self.handler.lock().session.judge(Source::default(), actor, vec![event]).0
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
            handler.session.gap(&reason);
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
    pub fn supervise(&self, command: Command) -> io::Result<Ended> {
        let argv = [command.get_program()].into_iter().chain(command.get_args());
        let is_agent = self.setup.agent_in(&Vec::from_iter(argv.map(OsString::from))).is_some();
        // An agent's hooks tell of each call. Any other program is one call.
        let turn = self.turn().filter(|_| !is_agent && self.phase == Phase::Execute);
        turn.iter().filter_map(|it| it.undo().before_program(it.number)).for_each(text::tell);
        let ended = child::run(command, &self.handler.stop);
        turn.iter().for_each(|it| it.undo().after_program());
        ended
    }

    /// The current turn, unless nothing can be stored.
    pub fn turn(&self) -> Option<Turn> {
        Turn::current(&self.handler.lock().session)
    }

    /// Ends the current turn, of whose end no hook may have told.
    fn end_turn(&self, has_succeeded: bool) {
        let shared = self.handler.lock();
        let state = &shared.session.state;
        // An agent's turn was verified at its hook. A program's has no other end than this.
        let is_unended = state.turns.is_open() || !state.turns.has_prompts;
        let may_verify = has_succeeded && is_unended && !state.phase.is_read_only();
        drop(shared);
        let (end, mut remarks) = (TurnEnd { may_verify, ..TurnEnd::default() }, Remarks::default());
        let ended = self.turn().map(|turn| turn.end(&mut self.handler.host(), &mut remarks, end));
        remarks.for_person.iter().for_each(text::tell);
        ended.and_then(Result::err).iter().for_each(text::tell);
    }

    /// For children that run side by side. Signals are caught for as long as the group lives.
    pub fn group<T>(&self) -> io::Result<ChildGroup<'_, T>> {
        ChildGroup::new(&self.handler.stop, self.run_dir())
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
        self.end_turn(outcome == Outcome::Finished && exit_status == Some(0));
        self.handler.lock().closed = true;
        let unhooked = self.resources.monitor.take().map(Monitor::finish).unwrap_or_default();
        // Before the tokens are read, since this may bring a transcript to its place.
        drop(self.resources);

        let session = &mut self.handler.lock().session;
        missed.iter().chain(&unhooked).for_each(|reason| session.gap(reason));
        let explains =
            |record: &Record| matches!(record.entry, Entry::Actor(_) | Entry::Gap { .. });
        if outcome != Outcome::Skipped && !session.recorder.ledger().records.iter().any(explains) {
            session.gap(&explain_silence(&self.setup, exit_status));
        }
        settings::keep(session, &self.files);
        session.close(outcome, exit_status);
        let recorder = &mut session.recorder;
        if let Some(cause) = recorder.failure() {
            let reason = format!("its ledger could not be written ({cause})");
            text::tell(format_args!(
                "this session cannot pass `gov check`: {reason}. Check GOV_DIR and the free space there"
            ));
            if let Some(store) = &self.setup.store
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
    let program = redact::names(
        &setup.command.first().map(|word| word.to_string_lossy()).unwrap_or_default(),
    );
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
