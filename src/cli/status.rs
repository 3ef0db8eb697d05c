//! `gov status`.

use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use super::output;
use super::watch::screen;
use crate::config::Settings;
use crate::exit::{BadInput, Exit};
use crate::ledger::{Ledger, life};
use crate::overview::{self, Overview, State};
use crate::report;
use crate::session::select;
use crate::stats::Aggregator;

/// Show in one line where a session stands, or with --all which sessions need you
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gov status
  gov status --all
  gov status --json | jq .should_execute")]
pub struct Args {
    /// A session's id or its start [default: $GOV_SESSION, else this workspace's live session, else its latest]
    session: Option<String>,
    /// List this machine's sessions that are alive or ended in the last day
    #[arg(long, conflicts_with = "session")]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Where a session stands now.
#[derive(Serialize, JsonSchema)]
pub struct Status {
    #[serde(flatten)]
    figures: crate::stats::session::Status,
    state: State,
}

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    if args.all {
        return list(context, args.json);
    }
    let ledger = find(context, args.session).map_err(BadInput::wrap)?;
    // A status has no prices in it, so a settings file that is being edited cannot break it.
    let figures =
        Aggregator::new(&Settings::default(), context.now).breakdown(&ledger, false).status();
    let status = Status { figures, state: overview::state(context.store()?, &ledger) };
    output::print_data(|out| match args.json {
        true => report::json::lines(out, [&status]),
        false => writeln!(out, "{}", report::status(&status.figures)),
    })?;
    Ok(Exit::OK)
}

pub fn list(context: &Context, json: bool) -> anyhow::Result<Exit> {
    let mut overview = Overview::new(context.store()?, context.settings()?, context.aggregator()?);
    let list = overview.refresh(context.now)?;
    let width = screen::size().map_or(100, |(columns, _)| columns.clamp(40, 140));
    match json {
        true => output::print_data(|out| report::json::document(out, &list))?,
        false => {
            output::print(|out| report::overview::text(out, &list.sessions, context.now, width))?
        }
    }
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
