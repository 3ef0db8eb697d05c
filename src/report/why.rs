//! `gov stats --why` as text, and the wording that the HTML report shares.

use std::io::{self, Write};

use super::format::{self, BOLD, DIM, count, dollars, number, paint};
use super::stats::{field, omissions};
use super::table::Table;
use crate::stats::listing::Totals;
use crate::stats::why::{CarriedResult, Cause, CauseUse, Replies, Why};

pub(super) const ESTIMATES: &str =
    "~ marks an estimate from the sizes of prompts. The causes add up to the total.";

const PATH_CHARS: usize = 48;

/// What would lower it.
pub(super) fn advice(cause: Cause) -> &'static str {
    match cause {
        Cause::Output => "Lower the reasoning effort, or use a cheaper model",
        Cause::FirstPrompt => "Trim memory files, and turn off unused MCP servers and plugins",
        Cause::Conversation => "Keep tool output short, and start afresh for each task",
        Cause::CacheRebuilt => "Compact before a long pause, and keep to one model",
        Cause::Other => "Requests beside the conversation, such as compactions: nothing to change",
    }
}

/// A cause's name, tokens, cost and share. The share is of the cost, or of the tokens if none has a price.
pub(super) fn cause(used: &CauseUse, all: &[CauseUse]) -> ([String; 3], Option<f64>) {
    let priced = all.iter().any(|it| it.cost_usd > Some(0.0));
    let size = |it: &CauseUse| if priced { it.cost_usd } else { Some(it.tokens as f64) };
    let whole: f64 = all.iter().filter_map(size).sum();
    let name = format::word(used.cause) + if used.estimate { " ~" } else { "" };
    let share = size(used).filter(|_| whole > 0.0).map(|size| size / whole);
    ([name, number(used.tokens), dollars(used.cost_usd)], share)
}

/// For each sort of reply that there was: what it did, and its replies, tokens and cost.
pub(super) fn spent_on(why: &Why) -> Vec<[String; 4]> {
    let sorts = why.spent_on.iter().flat_map(|it| {
        let names = ["looped", "stalled", "polled", "kept up a to-do list", "failed"];
        names.into_iter().zip([it.looped, it.stalled, it.polled, it.todo_list, it.failed])
    });
    let row = |(name, it): (&str, Replies)| {
        [name.into(), number(it.replies), number(it.tokens), dollars(it.cost_usd)]
    };
    sorts.filter(|(_, it)| it.replies > 0).map(row).collect()
}

/// A result's call, where it is, its size, how many replies carried it, and the cost.
pub(super) fn result(it: &CarriedResult, several: bool) -> [String; 5] {
    // A path's start is the same for a whole project, and its end names the file.
    let is_path = it.summary.starts_with(['/', '~']);
    let cut = it.summary.char_indices().rev().nth(PATH_CHARS).filter(|_| is_path);
    let (mark, summary) = cut.map_or(("", &*it.summary), |(at, _)| ("…", &it.summary[at..]));
    let call = format::short(format!("{} {mark}{summary}", it.tool).trim(), 60);
    let session = if several { format::id(&it.session) + " " } else { String::new() };
    let place = format!("{session}step {}", it.step);
    [call, place, number(it.tokens), number(it.replies), dollars(it.cost_usd)]
}

/// `session` is the id of the only one.
pub fn text(out: &mut dyn Write, totals: &Totals, session: Option<&str>) -> io::Result<()> {
    let figures = &totals.figures;
    let what = session.map(|id| format!("Session {}", format::short(id, 60)));
    let what = paint(BOLD, what.unwrap_or_else(|| count(totals.sessions, "session")));
    let Some((why, causes)) = totals.why.as_ref().and_then(|it| Some((it, it.causes.as_ref()?)))
    else {
        return writeln!(out, "{what}: no tokens are known, so there is no cost to split.");
    };
    writeln!(out, "{what}: {} tokens, {}\n", format::tokens(figures), format::cost(figures))?;
    let mut table = Table::new("<>>><", &["cause", "tokens", "cost", "share", "to lower it"]);
    for used in causes.iter().filter(|it| it.tokens > 0) {
        let (cells, share) = cause(used, causes);
        table.row(cells.into_iter().chain([format::percent(share), advice(used.cause).into()]));
    }
    table.write(out, "")?;
    writeln!(out, "{}", paint(DIM, ESTIMATES))?;
    if !why.costliest_results.is_empty() {
        let headers = ["results that cost most to carry ~", "at", "tokens", "replies", "cost"];
        let mut table = Table::new("<<>>>", &headers);
        why.costliest_results.iter().for_each(|it| table.row(result(it, session.is_none())));
        writeln!(out)?;
        table.write(out, "")?;
    }
    let sorts = spent_on(why);
    if !sorts.is_empty() {
        let mut table = Table::new("<>>>", &["replies that only", "replies", "tokens", "cost"]);
        sorts.into_iter().for_each(|row| table.row(row));
        writeln!(out)?;
        table.write(out, "")?;
    }
    omissions(totals).iter().try_for_each(|note| field(out, "Partial", note))
}
