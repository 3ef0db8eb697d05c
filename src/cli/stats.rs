//! `gov stats`.

use super::context::Context;
use super::output;
use super::which::{Needs, Which};
use crate::exit::Exit;
use crate::report;
use crate::stats::groups::{self, By};
use crate::stats::listing::Listing;
use crate::stats::why::Why;

/// Show steps, loops, stalls, time, tokens and cost
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gov stats
  gov stats --why
  gov stats --history --since 7d --by day
  gov stats ~/.claude/projects --json")]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Print JSON, as `gov schema` describes it
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print one CSV row a session, or a group
    #[arg(long)]
    csv: bool,
    /// Add up by this key
    #[arg(long, value_name = "KEY", ignore_case = true)]
    by: Option<By>,
    /// Split the cost by cause, and say what would lower each
    #[arg(long, conflicts_with_all = ["csv", "by"])]
    why: bool,
}

/// An aggregator with the prices from this workspace's settings.
pub fn run(context: &Context, Args { which, json, csv, by, why }: Args) -> anyhow::Result<Exit> {
    let aggregator = context.aggregator()?;
    let mut selection = which.select(context, Needs::default(), |session| {
        let breakdown = aggregator.breakdown(&session.ledger, session.replayed);
        let mut stats = breakdown.stats();
        stats.why = why.then(|| {
            let mut why = aggregator.why(&breakdown, &breakdown.contexts(&session.earlier));
            for result in why.costliest_results.iter_mut().filter(|it| it.summary.is_empty()) {
                result.summary = session.late_summary(result.step).unwrap_or_default();
            }
            why.into()
        });
        (stats, by.map(|by| breakdown.parts(by)).unwrap_or_default())
    })?;
    let mut parts = Vec::new();
    // Collected in place, so that a long history is not held twice.
    let sessions = std::mem::take(&mut selection.sessions).into_iter().map(|(stats, its_parts)| {
        parts.extend(its_parts);
        stats
    });
    let mut listing = Listing::new(sessions.collect(), by, groups::merge(parts));
    if why {
        listing.totals.why.get_or_insert_with(|| Why::total([]));
    }
    match (listing.sessions.as_mut_slice(), by) {
        (_, Some(by)) if csv => {
            output::print_data(|out| report::csv::groups(out, by, &listing.groups))
        }
        (sessions, None) if csv => output::print_data(|out| report::csv::sessions(out, sessions)),
        (sessions, _) if why && !json => {
            let only = sessions.first().filter(|_| !selection.many).map(|it| it.session.as_str());
            output::print(|out| report::why::text(out, &listing.totals, only))
        }
        ([stats], _) if !selection.many => {
            stats.groups = by.map(|_| listing.groups);
            match json {
                true => output::print_data(|out| report::json::document(out, stats)),
                false => output::print(|out| report::stats::one(out, stats, by)),
            }
        }
        _ if json => output::print_data(|out| report::json::document(out, &listing)),
        _ => output::print(|out| report::stats::many(out, &listing)),
    }?;
    Ok(selection.tell_problems())
}
