//! `gov stats --why` as text, and the wording that the HTML report shares.

use std::io::{self, Write};

use super::format::{self, BOLD, DIM, count, dollars, number, paint};
use super::stats::{field, group_names, omissions};
use super::table::Table;
use crate::stats::groups::{By, Group};
use crate::stats::listing::Listing;
use crate::stats::why::advice::{Advice, Finding, LARGE_RESULT, LONG_PROMPT, TRIMMED};
use crate::stats::why::{CarriedResult, CauseUse, Replies, Why};

pub(super) const ESTIMATES: &str =
    "~ marks an estimate from the sizes of prompts. The causes add up to the total.";

pub(super) const NO_ADVICE: &str = "No change would have saved much.";

const PATH_CHARS: usize = 48;

/// What the figures show, and what to change.
pub(super) fn advice(it: &Advice) -> [String; 2] {
    let replies =
        format!("{} {}", number(it.count), if it.count == 1 { "reply" } else { "replies" });
    let rebuilds = count(it.count, "rebuild") + " of the cache";
    let (found, change) = match it.finding {
        Finding::Pause => (
            format!("{rebuilds} followed a pause of over 5 minutes"),
            "Compact or start afresh before a break",
        ),
        Finding::ModelChange => (
            format!("{rebuilds} followed a change of model"),
            "Keep to one model in a conversation",
        ),
        Finding::PromptChange => (
            format!("{rebuilds} followed no pause"),
            "Keep tools, MCP servers and modes the same in a conversation",
        ),
        Finding::FirstPrompt => (
            format!(
                "The first prompt is {} tokens; for each {}",
                rounded(it.size.unwrap_or(0)),
                number(TRIMMED)
            ),
            "Trim memory files, and turn off unused MCP servers and plugins",
        ),
        Finding::LongPrompt => (
            format!("{replies} had a prompt of over {} tokens", number(LONG_PROMPT)),
            "Compact at that size, and start afresh for each task",
        ),
        Finding::LargeResult => (
            format!("{} had over {} tokens", count(it.count, "result"), number(LARGE_RESULT)),
            "Keep tool output short: filter logs, and read parts of files",
        ),
        Finding::RepeatedRead => (
            format!(
                "`{}` was read whole {}",
                file_name(it.path.as_deref()),
                count(it.count, "time")
            ),
            "Split it, or have the agent search it and read a part",
        ),
        Finding::Reasoning => (
            format!("Reasoning took {} tokens; for half of that", rounded(2 * it.tokens)),
            "Lower the reasoning effort",
        ),
        Finding::Fast => (
            format!("{replies} paid the price of fast or priority service"),
            "Use the standard speed",
        ),
        Finding::Looped => {
            (format!("{replies} only looped on the plan"), "Have gov refuse loops: `gov install`")
        }
        Finding::Stalled => (
            format!("{replies} only repeated what had stalled"),
            "Have gov end stalls: `gov install`",
        ),
        Finding::Polled => (
            format!("{replies} only slept or polled"),
            "Have the agent wait in one blocking command",
        ),
        Finding::TodoList => (
            format!("{replies} only kept up a to-do list"),
            "Have the agent update it beside other calls",
        ),
        Finding::Failed => (
            format!("{replies} only made calls that failed"),
            "Put the commands that work in a memory file",
        ),
    };
    [found, change.into()]
}

/// In dollars, or in tokens where there is no price.
pub(super) fn saving(it: &Advice) -> String {
    it.saving_usd.map_or_else(|| rounded(it.tokens) + " tokens", |saving| dollars(Some(saving)))
}

/// To three digits, as befits an estimate.
fn rounded(n: u64) -> String {
    let unit = 10u64.pow(n.checked_ilog10().unwrap_or(0).saturating_sub(2));
    number(n.saturating_add(unit / 2) / unit * unit)
}

fn file_name(path: Option<&str>) -> String {
    format::short(
        path.and_then(|path| path.rsplit(['/', '\\']).next()).unwrap_or_default(),
        PATH_CHARS,
    )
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

/// `many` is whether the selection is a list, however long it turned out.
pub fn text(out: &mut dyn Write, listing: &Listing, many: bool) -> io::Result<()> {
    let (totals, figures) = (&listing.totals, &listing.totals.figures);
    let only = listing.sessions.first().filter(|_| !many);
    let what = only.map(|it| format!("Session {}", format::short(&it.session, 60)));
    let what = paint(BOLD, what.unwrap_or_else(|| count(totals.sessions, "session")));
    let Some((why, causes)) = totals.why.as_ref().and_then(|it| Some((it, it.causes.as_ref()?)))
    else {
        return writeln!(out, "{what}: no tokens are known, so there is no cost to split.");
    };
    writeln!(out, "{what}: {} tokens, {}\n", format::tokens(figures), format::cost(figures))?;
    match listing.by {
        Some(by) => grouped(out, by, &listing.groups, causes)?,
        None => whole(out, why, causes, many)?,
    }
    write_advice(out, &why.advice)?;
    omissions(totals).iter().try_for_each(|note| field(out, "Partial", note))
}

fn whole(out: &mut dyn Write, why: &Why, causes: &[CauseUse], many: bool) -> io::Result<()> {
    let mut table = Table::new("<>>>", &["cause", "tokens", "cost", "share"]);
    for used in causes.iter().filter(|it| it.tokens > 0) {
        let (cells, share) = cause(used, causes);
        table.row(cells.into_iter().chain([format::percent(share)]));
    }
    table.write(out, "")?;
    writeln!(out, "{}", paint(DIM, ESTIMATES))?;
    if !why.costliest_results.is_empty() {
        let headers = ["results that cost most to carry ~", "at", "tokens", "replies", "cost"];
        let mut table = Table::new("<<>>>", &headers);
        why.costliest_results.iter().for_each(|it| table.row(result(it, many)));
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
    Ok(())
}

/// A row for each group, with a column for each of `causes` and the group's largest saving.
fn grouped(out: &mut dyn Write, by: By, groups: &[Group], causes: &[CauseUse]) -> io::Result<()> {
    let mut headers = vec![format::word(by), "cost".into()];
    headers.extend(causes.iter().map(|used| cause(used, causes).0[0].clone()));
    headers.push("largest saving".into());
    let mut table = Table::new("<>>>>>><", &Vec::from_iter(headers.iter().map(String::as_str)));
    for (name, group) in group_names(groups) {
        let its_causes = group.why.iter().flat_map(|why| why.causes.iter().flatten());
        let cost = |column: &CauseUse| {
            dollars(
                its_causes.clone().find(|it| it.cause == column.cause).and_then(|it| it.cost_usd),
            )
        };
        let best = group.why.as_ref().and_then(|why| why.advice.first());
        let best = best.map(|it| format!("{}: {}", advice(it)[0], saving(it)));
        let start = [name, format::cost(&group.figures)];
        table.row(start.into_iter().chain(causes.iter().map(cost)).chain(best));
    }
    table.write(out, "")?;
    writeln!(out, "{}", paint(DIM, ESTIMATES))
}

fn write_advice(out: &mut dyn Write, all: &[Advice]) -> io::Result<()> {
    if all.is_empty() {
        return writeln!(out, "\n{NO_ADVICE}");
    }
    writeln!(
        out,
        "\n{}",
        paint(DIM, "What to change, and about what it would have saved. These overlap.")
    )?;
    all.iter().try_for_each(|it| {
        let [found, change] = advice(it);
        writeln!(out, "- {found}: {}\n  {}", paint(BOLD, saving(it)), paint(DIM, change))
    })
}
