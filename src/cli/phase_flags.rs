//! The flags of `gov run` that give it phases.

use anyhow::bail;

use crate::run::Setup;
use crate::run::{self, Approve, CommandRunner, Finished, Mode, Options, auto};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum When {
    Always,
    /// When the task speaks of a change or of something unknown, or cannot be seen
    Auto,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Phases")]
pub struct PhaseFlags {
    /// Only gather: let the command look, and change nothing
    #[arg(long, conflicts_with_all = ["two_phase", "approve", "checkpoint", "verify", "revert_on_fail"])]
    read_only: bool,
    /// Gather read-only, have the plan approved, then execute it from a checkpoint
    #[arg(long, value_name = "WHEN", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "always", ignore_case = true)]
    two_phase: Option<When>,
    /// Run once, from a checkpoint, so that `gov diff` and `gov revert` work
    #[arg(long)]
    checkpoint: bool,
    /// Who approves the plan [default: ask]
    #[arg(long, value_name = "HOW", ignore_case = true)]
    approve: Option<Approve>,
    /// Let commands that start with these words, or the tool of this name, run while gathering, where the kernel guards the workspace
    #[arg(long, value_name = "PREFIX", value_parser = words)]
    allow: Vec<String>,
    /// Do nothing if this shell command succeeds
    #[arg(long, value_name = "CMD", value_parser = words)]
    skip_if: Option<String>,
    /// Judge the result with this shell command
    #[arg(long, value_name = "CMD", value_parser = words)]
    verify: Option<String>,
    /// If --verify fails, resume the agent with its output, up to this many times [default: 0]
    #[arg(long, value_name = "N", requires = "verify")]
    retries: Option<u32>,
    /// Revert without asking if --verify fails or, with no --verify, the command does
    #[arg(long)]
    revert_on_fail: bool,
    /// Start from the findings of this session; implies --two-phase unless --read-only is given
    #[arg(long, value_name = "SESSION", value_parser = words)]
    reuse: Option<String>,
}

/// An unset shell variable must not become a check that always passes.
pub(super) fn words(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.trim().to_owned()) }
}

impl PhaseFlags {
    /// Runs the command in phases, or returns `None` if no flag asks for that.
    pub fn run(self, setup: &Setup, quiet: bool) -> anyhow::Result<Option<Finished>> {
        let gathers = self.read_only || self.two_phase.is_some() || self.reuse.is_some();
        if !gathers && (self.approve.is_some() || !self.allow.is_empty()) {
            bail!("--approve and --allow need a gathering phase. Add --two-phase");
        }
        let judged = self.skip_if.is_some() || self.verify.is_some() || self.revert_on_fail;
        if !(gathers || judged || self.checkpoint) {
            return Ok(None);
        }
        let setup = Setup { allow: self.allow, ..setup.clone() };
        let mut work = CommandRunner::new(&setup);
        let mode = match self.two_phase {
            _ if self.read_only => Mode::Gather,
            Some(When::Auto) if self.reuse.is_none() => mode_for_task(work.visible_task(), quiet),
            _ if gathers => Mode::Both,
            _ => Mode::Execute,
        };
        let retries = self.retries.unwrap_or_default();
        if mode != Mode::Execute || retries > 0 {
            work.read_stdin_task()?;
        }
        let Self { skip_if, verify, revert_on_fail, reuse, .. } = self;
        let approve = self.approve.unwrap_or_default();
        let options =
            Options { mode, approve, skip_if, verify, retries, revert_on_fail, reuse, quiet };
        run::start(setup, options, &mut work).map(Some)
    }
}

fn mode_for_task(task: Option<&str>, quiet: bool) -> Mode {
    let (mode, why) = match task.map(auto::trigger_word) {
        None => (Mode::Both, "two phases, since gov cannot see the task".to_owned()),
        Some(Some(word)) => (Mode::Both, format!("two phases, since the task says \"{word}\"")),
        Some(None) => {
            (Mode::Execute, "one phase, since the task has no word of change or doubt".into())
        }
    };
    if !quiet {
        text::tell(why);
    }
    mode
}
