//! What the phases need of the thing that they run: a command, or a playbook.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::state::Job;
use crate::process::Ended;
use crate::run::Run;
use crate::sandbox::Confinement;

pub trait Work {
    /// What is asked for, if that is known. With the same task and workspace, `--reuse` skips gathering.
    fn task(&self) -> Option<String>;

    /// Investigates without changing anything. Every child must go through [`GatherContext::confine`].
    fn gather(&mut self, run: &Run, round: &GatherContext) -> anyhow::Result<Gathered>;

    /// Carries out the plan. Any status but 0 is a failure, which may be reverted.
    fn execute(&mut self, run: &Run, order: &ExecuteContext) -> anyhow::Result<Ended>;

    /// All that `gov approve` needs to call [`Self::execute`] later, perhaps in another checkout.
    fn save(&self) -> anyhow::Result<Job>;

    /// Reuses what an earlier session with the same task gathered. False if that cannot be done.
    fn adopt(&mut self, _earlier: &Job) -> bool {
        true
    }

    /// What hooks tell a model at each prompt while gathering.
    fn gathering_briefing(&self, _round: &GatherContext) -> Option<String> {
        None
    }

    /// The same, while executing.
    fn execution_briefing(&self, _order: &ExecuteContext) -> Option<String> {
        None
    }

    /// The name of the agent's own sandbox, if that is used instead of `gov`'s.
    fn own_sandbox(&self) -> Option<&'static str> {
        None
    }

    /// Report files that it was told to write. They do not count as changes to the workspace.
    fn outputs(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether another round of gathering, with a note, could give another plan.
    fn may_replan(&self) -> bool {
        true
    }
}

/// One round of gathering.
pub struct GatherContext<'a> {
    /// There will be no second phase.
    pub alone: bool,
    /// In a later round: the findings that were rejected, and what the person wants instead.
    pub replan: Option<(&'a str, &'a str)>,
    /// `--reuse`.
    pub earlier: Option<&'a ReusedFindings>,
    pub(super) confinement: Option<&'a Confinement>,
    /// For temporary files, where the usual folder cannot be written.
    pub(super) temp_dir: Option<&'a Path>,
}

impl GatherContext<'_> {
    /// Makes `command` start with the workspace read-only.
    pub fn confine(&self, command: &mut Command) {
        // Otherwise `git status` tries to write the index.
        command.env("GIT_OPTIONAL_LOCKS", "0");
        command.envs(self.temp_dir.map(|folder| ("TMPDIR", folder)));
        if let Some(confinement) = self.confinement {
            confinement.apply(command);
        }
    }
}

/// The findings of another session.
pub struct ReusedFindings {
    pub findings: String,
    /// The files that have changed since, each with what happened to it.
    pub changed: Vec<String>,
}

pub struct Gathered {
    /// With any status but 0, the session ends here.
    pub ended: Ended,
    /// The findings and the plan, as a person should read them.
    pub findings: String,
    /// The user has seen them already, so they are shown again only for approval.
    pub shown: bool,
    pub nothing_to_do: bool,
}

/// What the execution phase is to do.
#[derive(Default)]
pub struct ExecuteContext {
    /// `None` in a run of one phase, where nothing was gathered.
    pub findings: Option<String>,
    pub note: Option<String>,
    /// The files that have changed since the findings were made.
    pub changed: Vec<String>,
    /// The files that other processes changed while the findings were made.
    pub changed_meanwhile: Vec<String>,
    /// An earlier attempt has been reverted.
    pub again: bool,
    /// The command that will judge the result.
    pub verify: Option<String>,
    /// That command has failed on the attempt before, whose changes are still there.
    pub failure: Option<Failure>,
}

impl ExecuteContext {
    /// Whether this goes on from a first phase or a failed attempt, and so needs a prompt from `gov`.
    pub fn continues(&self) -> bool {
        self.findings.is_some() || self.failure.is_some()
    }
}

pub struct Failure {
    pub status: i32,
    pub output: String,
}
