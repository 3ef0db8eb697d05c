//! `gov approve`.

use super::budget_flags;
use crate::exit::Exit;
use crate::phase::{self, CommandWork, Job, Paused};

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
    /// Go on although another commit is checked out than the plan was made at
    #[arg(long)]
    force: bool,
    /// Print no summary; warnings stay
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let paused = Paused::open(args.session.as_deref(), args.force)?;
    let settings = paused.setup.settings.clone();
    let mut work = match paused.job() {
        Job::Command(saved) => CommandWork::resumed(&paused, saved),
        Job::Playbook(_) => anyhow::bail!("this gov cannot go on with a playbook"),
    };
    let concluded = phase::resume(paused, args.note, args.quiet, &mut work)?;
    budget_flags::summarise(&concluded.ledger, &settings, args.quiet);
    Ok(concluded.exit)
}
