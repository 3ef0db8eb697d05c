//! The order of a run: skip, gather, approve, execute, verify.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;

use super::approval::{Decision, Terminal};
use super::state::{self, Stage, State};
use super::work::{ExecuteContext, Gathered, ReusedFindings, Work};
use super::{agent_folder, find, scope};
use crate::exit::{self, Exit};
use crate::git;
use crate::ledger::{Ledger, Store, StoreError};
use crate::process::Ended;
use crate::rule::record::{Entry, Outcome};
use crate::run::{Run, Setup};
use crate::session::phase::Asker;
use crate::storage::OsText;
use crate::text;
use crate::workspace::{Scope, changed_since};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Only the first phase.
    Gather,
    #[default]
    Both,
    /// Only the second, from a checkpoint.
    Execute,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Approve {
    /// Ask at the terminal; with none, pause for `gov approve`
    #[default]
    Ask,
    /// Execute without asking
    Yes,
    /// Show the plan, and execute nothing
    No,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub mode: Mode,
    pub approve: Approve,
    pub skip_if: Option<String>,
    pub verify: Option<String>,
    pub retries: u32,
    pub revert_on_fail: bool,
    /// The id of the session whose findings are reused, or a prefix of it.
    pub reuse: Option<String>,
    /// Print only warnings and errors.
    pub quiet: bool,
}

pub struct Finished {
    pub ledger: Ledger,
    pub exit: Exit,
}

/// How a session ends.
pub(super) type Ending = (Outcome, Exit);

pub(super) const NOT_APPROVED: Exit = Exit::Status(exit::NOT_APPROVED);

pub(super) struct Flow<'a> {
    pub run: Run,
    pub work: &'a mut dyn Work,
    pub options: Options,
    pub store: Store,
    pub state: State,
}

/// Starts a session, takes `work` through its phases, and closes the session.
pub fn start(setup: Setup, options: Options, work: &mut dyn Work) -> anyhow::Result<Finished> {
    agent_folder::check_folder(&setup, options.mode == Mode::Gather)?;
    let store = setup.store.clone().ok_or(StoreError::NoHome)?;
    let reused = options.reuse.as_deref().map(|id| find::findings(&store, id)).transpose()?;
    let here = std::env::current_dir()?;
    let state = State {
        stage: Stage::Gathered,
        job: work.save()?,
        task: work.task(),
        findings: None,
        nothing_to_do: false,
        commit: git::head(&setup.workspace),
        workspace: OsText::of(&setup.workspace),
        folder: OsText::of(here.strip_prefix(&setup.workspace).unwrap_or(Path::new(""))),
        gov_dir: OsText::of(store.root()),
        run_dir: OsText::default(),
        command: setup.command.iter().map(OsText::of).collect(),
        agent: setup.agent.map(|agent| agent.info().name.to_owned()),
        settings: setup.settings.clone(),
        allow: setup.allow.clone(),
        verify: options.verify.clone(),
        retries: options.retries,
        revert_on_fail: options.revert_on_fail,
        needs_force: false,
        changed_meanwhile: Vec::new(),
    };
    let mut run = Run::start(setup)?;
    if options.mode != Mode::Execute {
        run.asker = Asker::TwoPhases;
    }
    let mut flow = Flow { run, work, options, store, state };
    let ending = flow.run(reused);
    flow.close(ending)
}

impl Flow<'_> {
    fn run(&mut self, reused: Option<(PathBuf, State)>) -> anyhow::Result<Ending> {
        if let Some(command) = &self.options.skip_if {
            match self.shell(command)? {
                ended if ended.interrupted || matches!(ended.exit, Exit::Signal(_)) => {
                    return Ok((Outcome::Interrupted, ended.exit));
                }
                Ended { exit: Exit::OK, .. } => {
                    self.note("--skip-if succeeded, so there is nothing to do");
                    return Ok((Outcome::Skipped, Exit::OK));
                }
                _ => {}
            }
        }
        if self.options.mode == Mode::Execute {
            return self.execute(ExecuteContext::default());
        }
        let (earlier, mut adopted) = match reused {
            Some((folder, state)) => self.reuse(&folder, state).map(|(a, b)| (Some(a), b))?,
            None => (None, None),
        };
        let mut note = None;
        loop {
            let gathered = match adopted.take() {
                Some(gathered) => gathered,
                None => match self.gather(earlier.as_ref(), note.as_deref())? {
                    Ok(gathered) => gathered,
                    Err(ending) => return Ok(ending),
                },
            };
            let executes = self.options.mode == Mode::Both && !gathered.nothing_to_do;
            self.state.findings = Some(gathered.findings.clone());
            self.state.nothing_to_do = gathered.nothing_to_do;
            self.save(if executes { Stage::Paused } else { Stage::Gathered })?;
            if !executes {
                return Ok(self.end_after_gathering(&gathered));
            }
            match self.approval(&gathered.findings) {
                Decision::Approve => {
                    return self.execute(ExecuteContext {
                        findings: Some(gathered.findings),
                        ..ExecuteContext::default()
                    });
                }
                Decision::Replan(text) => {
                    self.save(Stage::Aborted)?;
                    note = Some(text);
                }
                Decision::Abort => {
                    self.save(Stage::Aborted)?;
                    text::tell("not approved, so nothing was executed");
                    return Ok((Outcome::Aborted, NOT_APPROVED));
                }
                Decision::Later(signal) => {
                    let id = &self.run.id;
                    text::tell(format_args!(
                        "paused with nothing executed. To go on: gov approve {id}"
                    ));
                    return Ok((Outcome::Paused, signal.map_or(NOT_APPROVED, Exit::Signal)));
                }
            }
        }
    }

    /// Loads earlier findings. If the task and the workspace are unchanged, they also replace gathering.
    fn reuse(
        &mut self,
        folder: &Path,
        earlier: State,
    ) -> anyhow::Result<(ReusedFindings, Option<Gathered>)> {
        let snapshot_path = state::snapshot_path(folder);
        let changed = changed_since(&self.scope(), &snapshot_path)?;
        let findings = earlier.findings.unwrap_or_default();
        if !changed.is_empty() {
            text::tell(format_args!(
                "changed since those findings: {}",
                text::short_list(&changed, 20)
            ));
        }
        let same_task = earlier.task.is_some() && earlier.task == self.state.task;
        if !(changed.is_empty() && same_task && self.work.adopt(&earlier.job)) {
            return Ok((ReusedFindings { findings, changed }, None));
        }
        text::tell("the task and the workspace are the same, so gathering is skipped");
        crate::storage::replace(
            &state::snapshot_path(&self.folder()),
            &std::fs::read(snapshot_path)?,
        )?;
        let gathered = Gathered {
            ended: Ended::OK,
            findings: findings.clone(),
            shown: false,
            nothing_to_do: earlier.nothing_to_do,
        };
        Ok((ReusedFindings { findings, changed }, Some(gathered)))
    }

    fn end_after_gathering(&self, gathered: &Gathered) -> Ending {
        if !gathered.shown && !gathered.findings.trim().is_empty() {
            self.note(format_findings(&gathered.findings));
        }
        if self.options.mode == Mode::Gather {
            if self.state.changed_meanwhile.is_empty() {
                self.note("the workspace is unchanged");
            }
            return (Outcome::Finished, Exit::OK);
        }
        self.note("no changes are needed, so the second phase is skipped");
        (Outcome::Skipped, Exit::OK)
    }

    fn approval(&self, findings: &str) -> Decision {
        let findings = format_findings(findings);
        if self.options.approve == Approve::Yes {
            self.note(findings);
            return Decision::Approve;
        }
        let terminal = Terminal::open();
        text::tell(&findings);
        if self.options.approve == Approve::No {
            return Decision::Abort;
        }
        self.run.record(Entry::Asking);
        let Some(mut terminal) = terminal else { return Decision::Later(None) };
        terminal.echo(&findings);
        terminal.decide(self.work.may_replan())
    }

    pub(super) fn close(self, ending: anyhow::Result<Ending>) -> anyhow::Result<Finished> {
        let failed = (Outcome::Aborted, Exit::Status(exit::GOV_FAILED));
        let (outcome, exit) = *ending.as_ref().unwrap_or(&failed);
        let ledger = self.run.close(outcome, Some(exit.code()));
        ending.map(|_| Finished { ledger, exit })
    }

    /// Runs a command of the user's. Its output goes to stderr, since stdout is the agent's.
    pub(super) fn shell(&self, script: &str) -> anyhow::Result<Ended> {
        Ok(self.run.supervise(self.shell_command(script))?)
    }

    pub(super) fn shell_command(&self, script: &str) -> Command {
        let mut command = self.run.command(&["sh", "-c", script].map(Into::into));
        command.stdin(Stdio::null()).stdout(std::io::stderr());
        command
    }

    pub(super) fn save(&mut self, stage: Stage) -> anyhow::Result<()> {
        (self.state.stage, self.state.job) = (stage, self.work.save()?);
        self.state.run_dir = OsText::of(&self.run.run_dir().folder);
        self.check_stored(self.state.save(&self.folder()))
    }

    /// A failed write to `GOV_DIR` is only a warning with `--read-only`, since no second phase needs it.
    pub(super) fn check_stored(&self, stored: anyhow::Result<()>) -> anyhow::Result<()> {
        match stored.context("cannot keep the findings in GOV_DIR") {
            Err(error) if self.options.mode == Mode::Gather => {
                text::tell(format_args!("{error:#}"));
                Ok(())
            }
            stored => stored,
        }
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.store.session_folder(&self.run.id)
    }

    pub(super) fn scope(&self) -> Scope {
        scope::of(&self.run, &self.store, self.work.outputs())
    }

    pub(super) fn note(&self, message: impl std::fmt::Display) {
        if !self.options.quiet {
            text::tell(message);
        }
    }
}

/// Prefixes each line, so that none can be mistaken for `gov`'s output or for a command to a CI runner.
fn format_findings(findings: &str) -> String {
    if findings.trim().is_empty() {
        return "no findings were reported".to_owned();
    }
    let lines: String = findings.trim().lines().map(|line| format!("\n  | {line}")).collect();
    format!("findings and plan:{lines}")
}
