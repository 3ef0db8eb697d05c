//! `gov approve`.

use super::budget_flags;
use super::context::Context;
use crate::exit::Exit;
use crate::playbook::PlaybookRunner;
use crate::run::{self, CommandRunner, Job, Paused, Work};

/// Run the execution phase of a paused or reverted session
///
/// The command, settings and --verify are those of the session. The environment is the present one.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  gov approve\n  gov approve 3f9a --note \"Leave the tests as they are\""
)]
pub struct Args {
    /// A session id or the start of one [default: the latest with a plan in this workspace]
    session: Option<String>,
    /// Tell the agent this, with the approval
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Execute in a new conversation that starts from the task and the findings
    #[arg(long)]
    fresh: bool,
    /// Go on although another commit is checked out, or the workspace changed while gathering
    #[arg(long)]
    force: bool,
    /// Print no summary; warnings stay
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let paused =
        Paused::open(context.store()?, context.workspace()?, args.session.as_deref(), args.force)?;
    let settings = paused.setup.settings.clone();
    let mut work: Box<dyn Work> = match paused.job() {
        Job::Command(saved) => Box::new(CommandRunner::resumed(&paused, saved, args.fresh)),
        Job::Playbook(saved) => Box::new(PlaybookRunner::resumed(saved, args.quiet)?),
    };
    let finished = run::resume(paused, args.note, args.quiet, work.as_mut())?;
    budget_flags::summarise(&finished.ledger, &settings, args.quiet);
    Ok(finished.exit)
}
