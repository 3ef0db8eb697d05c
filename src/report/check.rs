//! `gov check` as text, and the wording that its other formats share.

use std::io::{self, Write};

use super::format::{self, BAD, BOLD, GOOD, WARN, count, paint};
use super::table::Table;
use crate::rule::event::Refusal;
use crate::rule::step::Time;
use crate::stats::check::{Check, SessionCheck};
use crate::stats::findings::{Call, Took};

/// A longer loop or stall is cut to this many rows, except in JSON.
const ROWS_SHOWN: usize = 20;

pub fn text(out: &mut dyn Write, check: &Check) -> io::Result<()> {
    for session in &check.sessions {
        let findings: Vec<_> = findings(session).collect();
        let remarks = session.problems.len() + session.failures.len() + session.warnings.len();
        if findings.is_empty() && remarks == 0 && session.receipt.is_none() {
            continue;
        }
        writeln!(out, "{}", paint(BOLD, name(session)))?;
        if let Some(receipt) = &session.receipt {
            writeln!(out, "  {}", format::plain(receipt))?;
        }
        for failure in &session.failures {
            let label = paint(BAD, format!("{}:", failure.code));
            writeln!(out, "  {label} {}", format::plain(&failure.message))?;
        }
        for problem in &session.problems {
            writeln!(out, "  {} {}", paint(BAD, "cannot judge:"), format::plain(problem))?;
        }
        for found in findings {
            let label = match found.refusal == Refusal::NoProgress && !found.fails(check) {
                true => paint(WARN, format!("warning: {}:", found.code())),
                false => paint(BAD, format!("{}:", found.code())),
            };
            writeln!(out, "  {label} {}", found.headline)?;
            found.table(out, "    ")?;
        }
        for warning in &session.warnings {
            let label = paint(WARN, format!("warning: {}:", warning.code));
            writeln!(out, "  {label} {}", format::plain(&warning.message))?;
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
    let allowed = |most: u64| if most > 0 { format!(" ({most} allowed)") } else { String::new() };
    let stalls = match (check.stalls, check.max_stalls) {
        (0, None) => String::new(),
        (stalls, most) => format!(", and {}{}", count(stalls, "stall"), allowed(most.unwrap_or(0))),
    };
    let failure = check.sessions.iter().find_map(|session| session.failures.first());
    let failure = failure.map(|it| format!("{}; ", format::plain(&it.message))).unwrap_or_default();
    format!(
        "{failure}{}{} among {} in {}{stalls}",
        count(check.loops, "planning loop"),
        allowed(check.max_loops),
        count(check.plan_updates, "plan update"),
        count(check.sessions.len() as u64, "session")
    )
}

pub(super) fn name(session: &SessionCheck) -> String {
    let agent = session.agent.as_ref().map(|agent| format!(" ({})", format::short(agent, 40)));
    format!("Session {}{}", format::short(&session.session, 60), agent.unwrap_or_default())
}

/// The session that was judged when none was named, so that an old one is not taken for today's.
pub fn chosen(session: &SessionCheck, now: Time) -> String {
    let (age, at) =
        (format::age(now - session.started_at), format::day_and_time(session.started_at));
    format!("{}, the latest of this workspace, started {age} ({at})", name(session))
}

/// A loop or a stall, worded the same for every format.
pub(super) struct Finding {
    pub refusal: Refusal,
    pub headline: String,
    pub headers: [&'static str; 7],
    pub rows: Vec<[String; 7]>,
    /// A line about the rows that are left out.
    pub more: Option<String>,
}

/// The loops of a session, and then its stalls.
pub(super) fn findings(session: &SessionCheck) -> impl Iterator<Item = Finding> {
    let loops = session.loops.iter().map(|it| {
        let what = format!(
            "{} without execution (max {}) at step {}",
            count(it.found.updates.into(), "plan update"),
            session.max_plan_updates,
            it.found.step,
        );
        let calls = it.steps.iter().map(|update| (update.update, &update.call));
        Finding::new(Refusal::PlanningLoop, what, it.took, ["update", "plan"], calls)
    });
    let stalls = session.stalls.iter().map(|it| {
        let calls = count(it.found.repeats.into(), if it.found.of_turns { "turn" } else { "call" });
        let what =
            format!("a stall of {calls} that brought nothing new, from step {}", it.found.step);
        let calls = (1..it.found.repeats + 1).zip(&it.steps);
        Finding::new(Refusal::NoProgress, what, it.took, ["repeat", "call"], calls)
    });
    loops.chain(stalls)
}

impl Finding {
    fn new<'a>(
        refusal: Refusal,
        what: String,
        took: Took,
        [first, last]: [&'static str; 2],
        calls: impl ExactSizeIterator<Item = (u32, &'a Call)>,
    ) -> Self {
        let mut headline = format!("{what}. They took {}", format::duration(took.seconds));
        headline.extend(took.tokens.map(|tokens| format!(" and {}", count(tokens, "token"))));
        headline.extend(took.cost_usd.map(|cost| format!(" ({})", format::dollars(Some(cost)))));
        let cells = |(number, call): (u32, &Call)| {
            [
                number.to_string(),
                call.step.to_string(),
                format::time_of_day(call.at),
                format::duration(call.seconds),
                format::maybe(call.tokens),
                format::word(call.verdict),
                format::short(
                    if call.summary.is_empty() { &call.tool } else { &call.summary },
                    160,
                ),
            ]
        };
        let more = calls.len().checked_sub(ROWS_SHOWN).filter(|&more| more > 0);
        Self {
            refusal,
            headline,
            headers: [first, "step", "at", "took", "tokens", "verdict", last],
            rows: calls.take(ROWS_SHOWN).map(cells).collect(),
            more: more.map(|more| format!("and {more} more, which `gov log` lists")),
        }
    }

    pub fn code(&self) -> String {
        format::code(self.refusal)
    }

    /// There are more of its sort than the check allows.
    pub fn fails(&self, check: &Check) -> bool {
        match self.refusal {
            Refusal::NoProgress => check.has_too_many_stalls(),
            _ => check.has_too_many_loops(),
        }
    }

    fn table(&self, out: &mut dyn Write, indent: &str) -> io::Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let mut table = Table::new(">><>><<", &self.headers);
        self.rows.iter().for_each(|row| table.row(row.clone()));
        table.write(out, indent)?;
        self.more.iter().try_for_each(|more| writeln!(out, "{indent}{more}"))
    }

    /// The headline and the table, without colour.
    pub fn described(&self) -> String {
        let mut table = Vec::new();
        // Writing to memory cannot fail.
        let _ = self.table(&mut table, "");
        let table = String::from_utf8_lossy(&table);
        format!("{}\n{}", self.headline, anstream::adapter::strip_str(&table)).trim_end().into()
    }
}
