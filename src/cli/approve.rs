//! `gov approve`.

use anyhow::ensure;

use super::budget_flags;
use super::context::Context;
use crate::exit::Exit;
use crate::ledger::{Store, life};
use crate::playbook::PlaybookRunner;
use crate::process::table;
use crate::rule::step::Phase;
use crate::run::{self, CommandRunner, Job, Paused, State, Work};
use crate::session::phase::Mark;
use crate::session::select::{self, Stored};
use crate::text;

/// Approve a plan: lift `gov: look`, or run the second phase of a paused or reverted session
///
/// A second phase has the command, settings and --verify of its session, and the present environment.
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
    let (store, workspace) = (context.store()?, context.workspace()?);
    let has_plan = |it: &Stored| {
        !Mark::held_by_prompt(store, &it.ledger).is_empty()
            || matches!(State::load(&it.folder()), Ok(Some(state)) if state.findings.is_some())
    };
    let chosen = match &args.session {
        Some(id) => Some(select::named(store, id)?),
        None => select::latest_first(store, |it| it.ran_in(&workspace))?.flatten().find(has_plan),
    };
    if let Some(stored) = chosen.filter(|it| !Mark::held_by_prompt(store, &it.ledger).is_empty()) {
        return lift(store, &stored, &args);
    }

    let paused = Paused::open(store, workspace, args.session.as_deref(), args.force)?;
    let settings = paused.setup.settings.clone();
    let mut work: Box<dyn Work> = match paused.job() {
        Job::Command(saved) => Box::new(CommandRunner::resumed(&paused, saved, args.fresh)),
        Job::Playbook(saved) => Box::new(PlaybookRunner::resumed(saved, args.quiet)?),
    };
    let finished = run::resume(paused, args.note, args.quiet, work.as_mut())?;
    budget_flags::summarise(&finished.ledger, &settings, args.quiet);
    Ok(finished.exit)
}

/// Ends the read-only phase that `gov: look` began, from the conversation's next prompt on.
fn lift(store: &Store, stored: &Stored, args: &Args) -> anyhow::Result<Exit> {
    let (id, agent) = (stored.id(), life::process(&stored.ledger.records));
    let is_own_call = std::env::var("GOV_SESSION").is_ok_and(|own| own == id)
        || table::above().any(|process| Some(process.id()) == agent);
    ensure!(
        !is_own_call,
        "an agent cannot approve its own plan. Type `gov: approve` in its prompt box, or run this in another terminal"
    );
    ensure!(
        args.note.is_none() && !args.fresh,
        "session {id} is a conversation that you prompt yourself, so --note and --fresh do not apply. Put the note in your next prompt"
    );
    for mark in Mark::held_by_prompt(store, &stored.ledger) {
        mark.write(Phase::Execute)?;
    }
    if !args.quiet {
        text::tell(format_args!("approved. Session {id} may change files from its next prompt on"));
    }
    Ok(Exit::OK)
}
