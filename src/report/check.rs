//! `gov check` as text, and the wording that its other formats share.

use std::io::{self, Write};

use super::format::{self, BAD, BOLD, GOOD, WARN, count, paint};
use super::table::Table;
use crate::stats::check::{Check, LoopDetail, SessionCheck, Update};

/// A longer loop is cut to this many updates, except in JSON.
const UPDATES_SHOWN: usize = 20;

pub fn text(out: &mut dyn Write, check: &Check) -> io::Result<()> {
    for session in &check.sessions {
        if session.loops.is_empty() && session.problems.is_empty() && session.warnings.is_empty() {
            continue;
        }
        writeln!(out, "{}", paint(BOLD, name(session)))?;
        for problem in &session.problems {
            writeln!(out, "  {} {}", paint(BAD, "cannot judge:"), format::plain(problem))?;
        }
        for found in &session.loops {
            writeln!(out, "  {} {}", paint(BAD, "PLANNING_LOOP:"), headline(session, found))?;
            updates(out, found, "    ")?;
        }
        for warning in &session.warnings {
            let label = paint(WARN, format!("warning: {}:", warning.code));
            writeln!(out, "  {label} {}", warning.message)?;
        }
        writeln!(out)?;
    }
    for problem in &check.problems {
        writeln!(out, "{} {}", paint(BAD, "cannot judge:"), format::plain(problem))?;
    }
    let style = if check.passed { GOOD } else { BAD };
    writeln!(out, "{}: {}", paint(style, result(check)), counts(check))
}

/// The result in one line, with the first thing that could not be judged.
pub fn brief(check: &Check) -> String {
    let problems = check.sessions.iter().flat_map(|session| &session.problems);
    let why = check.problems.iter().chain(problems).next();
    let why = why.map_or_else(|| counts(check), |problem| format::plain(problem));
    format!("{}: {why}", result(check).to_lowercase())
}

pub(super) fn result(check: &Check) -> &'static str {
    match check.exit_status {
        crate::exit::OK => "Passed",
        crate::exit::FAILED => "Failed",
        _ => "Not judged",
    }
}

pub(super) fn counts(check: &Check) -> String {
    let allowed =
        if check.max_loops > 0 { format!(" ({} allowed)", check.max_loops) } else { String::new() };
    format!(
        "{}{allowed} among {} in {}",
        count(check.loops, "planning loop"),
        count(check.plan_updates, "plan update"),
        count(check.sessions.len() as u64, "session")
    )
}

pub(super) fn name(session: &SessionCheck) -> String {
    let agent = session.agent.as_ref().map(|agent| format!(" ({})", format::short(agent, 40)));
    format!("Session {}{}", format::short(&session.session, 60), agent.unwrap_or_default())
}

pub(super) fn headline(session: &SessionCheck, found: &LoopDetail) -> String {
    format!(
        "{} without execution (max {}) at step {}. They took {}",
        count(found.found.updates.into(), "plan update"),
        session.max_plan_updates,
        found.found.step,
        took(found)
    )
}

pub(super) fn took(found: &LoopDetail) -> String {
    let mut took = format::duration(found.seconds);
    took.extend(found.tokens.map(|tokens| format!(" and {}", count(tokens, "token"))));
    took.extend(found.cost_usd.map(|cost| format!(" ({})", format::dollars(Some(cost)))));
    took
}

pub(super) const HEADERS: [&str; 7] = ["update", "step", "at", "took", "tokens", "verdict", "plan"];

/// The rows of a loop's table, and a line about those that are left out.
pub(super) fn rows(found: &LoopDetail) -> (impl Iterator<Item = [String; 7]>, Option<String>) {
    let cells = |update: &Update| {
        let plan = if update.summary.is_empty() { &update.tool } else { &update.summary };
        [
            update.update.to_string(),
            update.step.to_string(),
            format::time_of_day(update.at),
            format::duration(update.seconds),
            format::maybe(update.tokens),
            format::word(update.verdict),
            format::short(plan, 160),
        ]
    };
    let more = found.steps.len().checked_sub(UPDATES_SHOWN).filter(|&more| more > 0);
    let more = more.map(|more| format!("and {more} more, which `gov log` lists"));
    (found.steps.iter().take(UPDATES_SHOWN).map(cells), more)
}

fn updates(out: &mut dyn Write, found: &LoopDetail, indent: &str) -> io::Result<()> {
    let (mut table, (rows, more)) = (Table::new(">><>><<", &HEADERS), rows(found));
    rows.for_each(|row| table.row(row));
    table.write(out, indent)?;
    more.into_iter().try_for_each(|more| writeln!(out, "{indent}{more}"))
}

/// A loop with its updates, without colour.
pub(super) fn described(session: &SessionCheck, found: &LoopDetail) -> String {
    let mut table = Vec::new();
    // Writing to memory cannot fail.
    let _ = updates(&mut table, found, "");
    let table = String::from_utf8_lossy(&table);
    format!("{}\n{}", headline(session, found), anstream::adapter::strip_str(table.trim_end()))
}
