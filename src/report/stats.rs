//! `gov stats` as text: one screen.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::format::{self, ACTIVITIES, BAD, BOLD, DIM, WARN, count, duration, number, paint};
use super::table::Table;
use crate::kind::Activity;
use crate::stats::groups::{By, Group};
use crate::stats::listing::{Listing, Totals};
use crate::stats::session::{Source, Stats};
use crate::stats::sums::{Figures, PLANNING_GUIDE};

const BAR_WIDTH: usize = 40;
/// Each activity has its own shade, so that the bar can be read without colour.
const SHADES: [&str; 3] = ["█", "░", "▒"];
const SESSIONS_SHOWN: usize = 10;
const PLACES_SHOWN: usize = 3;

pub fn one(out: &mut dyn Write, stats: &Stats, by: Option<By>) -> io::Result<()> {
    heading(out, stats)?;
    let loops = stats.loops.iter().map(|it| format!("step {} ({} updates)", it.step, it.updates));
    let stalls = stats.stalls.iter().map(|it| {
        format!(
            "step {} ({} {})",
            it.step,
            it.repeats,
            if it.of_turns { "turns" } else { "repeats" }
        )
    });
    let totals = Totals::of([stats]);
    counts(out, &totals, &places(loops), &places(stalls))?;
    let budget = stats.budget;
    let standing = format!(
        "{} of {} plan updates used since the last execution or prompt",
        budget.plan_iterations, budget.max_plan_updates
    );
    field(out, "Budget", &standing)?;
    split(out, &totals)?;
    for gap in &stats.token_gaps {
        field(out, "Unread", &format::plain(gap))?;
    }
    if let Some((by, groups)) = by.zip(stats.groups.as_ref()) {
        return grouped(out, by, groups);
    }
    if !stats.phases.is_empty() {
        let mut table = figures_table("phase");
        for phase in &stats.phases {
            table.row(cells(
                phase.phase.name().into(),
                [phase.loops, phase.stalls],
                &phase.figures,
            ));
        }
        writeln!(out)?;
        table.write(out, "")?;
    }
    if stats.models.len() > 1 {
        let mut table = Table::new("<>>", &["model", "tokens", "cost"]);
        for used in &stats.models {
            let name = format::short(used.model.as_deref().unwrap_or("(unknown)"), 44);
            table.row([name, number(used.tokens.total), format::dollars(used.cost_usd)]);
        }
        writeln!(out)?;
        table.write(out, "")?;
    }
    Ok(())
}

pub fn many(out: &mut dyn Write, listing: &Listing) -> io::Result<()> {
    let (Some(first), Some(last)) = (listing.sessions.first(), listing.sessions.last()) else {
        return writeln!(out, "No sessions. Start one with `gov run -- AGENT`, or try --history.");
    };
    let [from, to] = [first, last].map(|stats| format::day_and_time(stats.started_at));
    writeln!(out, "{}, {from} to {to}", paint(BOLD, count(listing.totals.sessions, "session")))?;
    let among = |has: fn(&&Stats) -> bool| match listing.sessions.iter().filter(has).count() {
        0 => String::new(),
        sessions => format!(", in {}", count(sessions as u64, "session")),
    };
    let (loops, stalls) = (among(|it| !it.loops.is_empty()), among(|it| !it.stalls.is_empty()));
    counts(out, &listing.totals, &loops, &stalls)?;
    let states = listing.sessions.iter().filter_map(|it| Some(it.tests.as_ref()?.state.name()));
    tally(out, "Tests", states)?;
    tally(out, "Flags", listing.sessions.iter().flat_map(|it| &it.flags).map(|flag| flag.name()))?;
    let unseen = listing.sessions.iter().filter(|stats| !stats.gaps.is_empty()).count() as u64;
    if unseen > 0 {
        field(out, "Gaps", &format!("in {}. `gov check` names them", count(unseen, "session")))?;
    }
    split(out, &listing.totals)?;
    if let Some(by) = listing.by {
        return grouped(out, by, &listing.groups);
    }
    let headers = [
        "session", "started", "agent", "steps", "loops", "stalls", "time", "plan", "tokens", "cost",
    ];
    let mut table = Table::new("<<<>>>>>>>", &headers);
    let earlier = listing.sessions.len().saturating_sub(SESSIONS_SHOWN);
    for stats in &listing.sessions[earlier..] {
        let mut row = cells(
            format::id(&stats.session),
            [stats.sums.loops, stats.sums.stalls],
            &stats.figures,
        );
        let agent = stats.agent_or_program().unwrap_or(format::UNKNOWN);
        row.splice(1..1, [format::day_and_time(stats.started_at), format::short(agent, 12)]);
        table.row(row);
    }
    writeln!(out)?;
    table.write(out, "")?;
    if earlier > 0 {
        let hint =
            format!("and {} earlier: --csv lists all, --by day sums them", number(earlier as u64));
        writeln!(out, "{}", paint(DIM, hint))?;
    }
    Ok(())
}

/// "passed in 3 sessions, failed in 1". Each name stands for one session.
fn tally<'a>(
    out: &mut dyn Write,
    label: &str,
    names: impl Iterator<Item = &'a str>,
) -> io::Result<()> {
    let mut counts = BTreeMap::<&str, u64>::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    let part = |(index, (name, sessions)): (usize, (&str, u64))| {
        format!(
            "{name} in {}",
            if index == 0 { count(sessions, "session") } else { number(sessions) }
        )
    };
    let parts = Vec::from_iter(counts.into_iter().enumerate().map(part));
    if parts.is_empty() { Ok(()) } else { field(out, label, &parts.join(", ")) }
}

/// "claude · claude-opus-4-5 · finished with status 0".
pub(super) fn description(stats: &Stats) -> Vec<String> {
    let ending = match (stats.source, stats.outcome, stats.exit_status) {
        (Source::Transcript, ..) => "from a transcript".into(),
        (_, outcome, Some(status)) => format!("{} with status {status}", format::word(outcome)),
        (_, outcome, None) => format::word(outcome),
    };
    let model = stats.models.first().and_then(|used| used.model.as_deref());
    let names = [stats.agent_or_program(), model];
    names.into_iter().flatten().map(|name| format::short(name, 40)).chain([ending]).collect()
}

fn heading(out: &mut dyn Write, stats: &Stats) -> io::Result<()> {
    let session = paint(BOLD, format::short(&stats.session, 60));
    field(out, "Session", &format!("{session} · {}", format::day_and_time(stats.started_at)))?;
    field(out, "Run", &description(stats).join(" · "))?;
    if !stats.receipt.is_empty() {
        field(out, "Receipt", &format::plain(&stats.receipt))?;
    }
    stats.gaps.iter().try_for_each(|gap| field(out, "Gap", &paint(BAD, format::plain(gap))))
}

pub(super) fn field(out: &mut dyn Write, name: &str, value: &str) -> io::Result<()> {
    writeln!(out, "{DIM}{name:<9}{DIM:#}{value}")
}

/// ", at step 3 (4 updates), step 9 (3 updates)".
fn places(mut all: impl Iterator<Item = String>) -> String {
    let mut shown: Vec<_> = all.by_ref().take(PLACES_SHOWN).collect();
    shown.extend(all.next().map(|_| "…".into()));
    if shown.is_empty() { String::new() } else { format!(", at {}", shown.join(", ")) }
}

fn counts(
    out: &mut dyn Write,
    totals: &Totals,
    about_loops: &str,
    about_stalls: &str,
) -> io::Result<()> {
    let steps = &totals.figures.steps;
    let colon = if steps.total() > 0 { ": " } else { "" };
    field(out, "Steps", &format!("{}{colon}{}", number(steps.total()), format::step_kinds(steps)))?;
    field(out, "Loops", &format!("{}{about_loops}", flagged(totals.loops)))?;
    field(out, "Stalls", &format!("{}{about_stalls}", flagged(totals.stalls)))
}

pub(super) fn flagged(n: u64) -> String {
    if n > 0 { paint(BAD, number(n)) } else { number(n) }
}

fn planning(share: Option<f64>) -> String {
    let shown = format::percent(share);
    if share > Some(PLANNING_GUIDE) { paint(WARN, shown) } else { shown }
}

/// The bar, and under it the time, tokens and cost of each activity.
fn split(out: &mut dyn Write, totals: &Totals) -> io::Result<()> {
    let figures = &totals.figures;
    let seconds = figures.seconds;
    let times = [seconds.planning, seconds.gathering, seconds.execution];
    let working: f64 = times.iter().sum();
    writeln!(out)?;
    if working > 0.0 {
        let (mut before, mut drawn) = (0.0, 0);
        for ((time, activity), shade) in times.into_iter().zip(ACTIVITIES).zip(SHADES) {
            before += time;
            let end = (before / working * BAR_WIDTH as f64).round() as usize;
            write!(out, "{}", paint(format::colour(activity), shade.repeat(end - drawn)))?;
            drawn = end;
        }
        let cycles = count(figures.cycles, "cycle");
        writeln!(out, "  {} planning, {cycles}", planning(figures.planning_share))?;
        let guide = format!(
            "{:>at$} guide: planning under {}, in 3 to 5 cycles a task",
            "^",
            format::percent(Some(PLANNING_GUIDE)),
            at = (PLANNING_GUIDE * BAR_WIDTH as f64) as usize
        );
        writeln!(out, "{}", paint(DIM, guide))?;
    }

    let by_activity = figures.tokens_by_activity;
    let by_activity = by_activity.map(|by| [by.planning, by.gathering, by.execution, by.other]);
    let spent = |index: usize, activity: Option<Activity>| {
        let tokens = format::maybe(by_activity.map(|tokens| tokens[index].total));
        [tokens, format::dollars(totals.sums.cost_of(activity))]
    };
    let mut table = Table::new("<>>>>", &["", "time", "share", "tokens", "cost"]);
    for (index, activity) in ACTIVITIES.into_iter().enumerate() {
        let key = paint(format::colour(activity), SHADES[index]);
        let share = format::percent((working > 0.0).then(|| times[index] / working));
        let start = [format!("{key} {}", format::word(activity)), duration(times[index]), share];
        table.row(start.into_iter().chain(spent(index, Some(activity))));
    }
    table.row(["  waiting".into(), duration(seconds.waiting)]);
    let other = ["  other".into(), duration(seconds.other), String::new()];
    table.row(other.into_iter().chain(spent(ACTIVITIES.len(), None)));
    let total = ["  total".into(), duration(seconds.wall), String::new()];
    let total = total.into_iter().chain([format::tokens(figures), format::cost(figures)]);
    table.row(total.map(|cell| paint(BOLD, cell)));
    table.write(out, "")?;

    writeln!(out)?;
    field(out, "Tokens", &figures.tokens.as_ref().map_or("unknown".into(), format::token_kinds))?;
    for note in omissions(totals) {
        field(out, "Partial", &note)?;
    }
    Ok(())
}

/// What the tokens and the cost leave out.
pub(super) fn omissions(totals: &Totals) -> Vec<String> {
    let mut notes = Vec::new();
    if totals.figures.tokens_partial {
        notes.push("some tokens could not be read, so tokens and cost are at least this".into());
    }
    let models = totals.unpriced_models.iter().take(4);
    let mut models: Vec<_> = models
        .map(|model| format::short(model.as_deref().unwrap_or("an unnamed model"), 40))
        .collect();
    if totals.unpriced_models.len() > models.len() {
        models.push("others".into());
    }
    if !models.is_empty() {
        notes.push(format!("no price for {}. Add [prices] to gov.toml", models.join(", ")));
    }
    if totals.lacks_tier {
        notes.push("some replies were served at a tier with no price, such as fast or priority, so the cost is at least this".into());
    }
    notes
}

fn figures_table(first: &str) -> Table {
    Table::new("<>>>>>>>", &[first, "steps", "loops", "stalls", "time", "plan", "tokens", "cost"])
}

fn cells(name: String, [loops, stalls]: [u64; 2], figures: &Figures) -> Vec<String> {
    vec![
        name,
        number(figures.steps.total()),
        flagged(loops),
        flagged(stalls),
        duration(figures.seconds.wall),
        planning(figures.planning_share),
        format::tokens(figures),
        format::cost(figures),
    ]
}

/// Each group with its name. Where turns are of several sessions, that names the session too.
pub(super) fn group_names(groups: &[Group]) -> impl Iterator<Item = (String, &Group)> {
    let several = groups.windows(2).any(|pair| pair[0].session != pair[1].session);
    groups.iter().map(move |group| {
        let name = format::short(group.key.as_deref().unwrap_or("(unknown)"), 60);
        match group.session.as_ref().filter(|_| several) {
            Some(session) => (format!("{} {name}", format::id(session)), group),
            None => (name, group),
        }
    })
}

fn grouped(out: &mut dyn Write, by: By, groups: &[Group]) -> io::Result<()> {
    let mut table = figures_table(&format::word(by));
    for (name, group) in group_names(groups) {
        table.row(cells(name, [group.loops, group.stalls], &group.figures));
    }
    writeln!(out)?;
    table.write(out, "")
}
