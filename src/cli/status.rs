//! `gov status`.

use super::context::Context;
use super::output;
use crate::config::Settings;
use crate::exit::{BadInput, Exit};
use crate::ledger::Ledger;
use crate::report;
use crate::stats::Aggregator;

/// Show in one line where a run stands
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gov status
  gov status --json | jq .should_execute")]
pub struct Args {
    /// A session's id or its start [default: $GOV_SESSION, else this workspace's live session, else its latest]
    session: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let ledger = find(context, args.session).map_err(BadInput::wrap)?;
    // A status has no prices in it, so a settings file that is being edited cannot break it.
    let aggregator = Aggregator::new(&Settings::default(), context.now);
    let status = aggregator.breakdown(&ledger, false).status();
    output::print_data(|out| match args.json {
        true => report::json::lines(out, [&status]),
        false => writeln!(out, "{}", report::status(&status)),
    })?;
    Ok(Exit::OK)
}

fn find(context: &Context, session: Option<String>) -> anyhow::Result<Ledger> {
    let store = context.store()?;
    let own = || std::env::var("GOV_SESSION").ok().filter(|id| !id.is_empty());
    if let Some(id) = session.or_else(own) {
        return Ok(Ledger::read(&store.find(&id)?.path)?);
    }
    let workspace = context.workspace()?;
    let here = workspace.to_string_lossy();
    let (sessions, _) = store.list()?;
    let ours = sessions.into_iter().filter(|it| it.header.workspace.as_deref() == Some(&here));
    let live = ours.rev().find(|listed| Ledger::is_live(&listed.path));
    Ok(Ledger::read(&live.map_or_else(|| store.latest(&workspace), Ok)?.path)?)
}
