//! `gov status`.

use super::context::Context;
use super::output;
use crate::config::Settings;
use crate::exit::{BadInput, Exit};
use crate::ledger::{Ledger, life};
use crate::report;
use crate::session::select;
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
    let (store, workspace) = (context.store()?, context.workspace()?);
    let id = session.or_else(|| std::env::var("GOV_SESSION").ok().filter(|id| !id.is_empty()));
    if id.is_none() {
        let open =
            select::latest_first(store, |it| it.ran_in(&workspace) && !life::is_closed(&it.path));
        if let Some(running) = open?.flatten().find(|it| it.ledger.live) {
            return Ok(running.ledger);
        }
    }
    Ok(select::one(store, id.as_deref(), &workspace)?.ledger)
}
