//! `gov stats`.

use super::context::Context;
use super::output;
use super::which::{Needs, Which};
use crate::exit::Exit;
use crate::report;
use crate::stats::Aggregator;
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
  gov stats --history --branch fix-login --why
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
    /// Split the cost by cause, and say what to change and about what it would have saved
    #[arg(long, conflicts_with = "csv")]
    why: bool,
}

/// Sessions that are named get this workspace's prices if their own workspace is not on this machine.
pub fn aggregator(context: &Context, which: &Which) -> anyhow::Result<Aggregator> {
    let aggregator = context.aggregator()?;
    Ok(if which.is_unnamed() { aggregator.within(&context.workspace()?) } else { aggregator })
}

pub fn run(context: &Context, Args { which, json, csv, by, why }: Args) -> anyhow::Result<Exit> {
    let aggregator = aggregator(context, &which)?;
    let mut selection = which.select(context, Needs::default(), |session| {
        let breakdown = aggregator.breakdown(&session.ledger, session.replayed);
        let contexts = why.then(|| breakdown.contexts(&session.earlier));
        let mut stats = breakdown.stats();
        stats.why = contexts.as_ref().map(|contexts| breakdown.why(&session, contexts).into());
        let parts = by.map(|by| match &contexts {
            Some(contexts) => breakdown.parts_and_why(by, &session, contexts),
            None => breakdown.parts(by),
        });
        (stats, parts.unwrap_or_default())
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
        _ if why && !json => output::print(|out| report::why::text(out, &listing, selection.many)),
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
