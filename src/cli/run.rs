//! `gov run`.

use std::ffi::OsString;

use super::budget_flags::{self, BudgetFlags};
use super::context::Context;
use super::phase_flags::PhaseFlags;
use crate::exit::Exit;
use crate::install::upkeep;
use crate::run::Run;

/// Run a command, governed
///
/// The command may be an agent (`gov doctor` lists them), a script that starts agents, or a program that
/// calls `gov step`. gov ends with the command's own status, or with 121 if it stopped a loop or a stall.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    budget: BudgetFlags,
    #[command(flatten)]
    phases: PhaseFlags,
    /// The command and its arguments
    #[arg(
        required = true,
        trailing_var_arg = true,
        value_name = "CMD",
        help_heading = "Arguments"
    )]
    command: Vec<OsString>,
}

const EXAMPLES: &str = "\
Examples:
  gov run -- claude
  gov run --two-phase --verify \"cargo test\" -- claude -p \"Fix the login bug\" --permission-mode acceptEdits
  gov run --checkpoint -- claude
  gov run --on-loop stop -- codex exec \"Fix the login bug\"";

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let exit = govern(context, args);
    context.store().into_iter().for_each(upkeep::archive_if_due);
    exit
}

fn govern(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let setup = args.budget.setup(context, args.command)?;
    if let Some(finished) = args.phases.run(&setup, args.budget.quiet)? {
        budget_flags::summarise(&finished.ledger, &setup.settings, args.budget.quiet);
        return Ok(finished.exit);
    }
    let run = Run::start(setup.clone())?;
    let ended = run.supervise(run.command(&run.hooked(&setup.command)))?;
    let ledger = run.close(ended.outcome(), Some(ended.exit.code()));
    budget_flags::summarise(&ledger, &setup.settings, args.budget.quiet);
    Ok(ended.exit)
}
