//! `gov log` as text: one line a step.

use std::io::{self, Write};

use super::format::{self, BAD, BOLD, DIM, WARN, paint};
use crate::rule::event::Refusal;
use crate::rule::step::Verdict;
use crate::stats::{Breakdown, Row};

pub fn heading(out: &mut dyn Write, breakdown: &Breakdown<'_>) -> io::Result<()> {
    let header = &breakdown.ledger.header;
    let agent = breakdown.agent().or(header.program.as_deref());
    writeln!(
        out,
        "Session {} · {}{}",
        paint(BOLD, format::short(&header.session, 60)),
        format::day_and_time(header.started_at),
        agent.map(|agent| format!(" · {}", format::short(agent, 40))).unwrap_or_default()
    )?;
    writeln!(out, "{DIM} step  at           took     tokens  kind      verdict  what (why){DIM:#}")
}

pub fn step(out: &mut dyn Write, row: &Row<'_>) -> io::Result<()> {
    let verdict = match row.verdict {
        Verdict::Allowed if row.denied => paint(WARN, "denied "),
        Verdict::Allowed => "allowed".into(),
        Verdict::Refused => paint(BAD, "refused"),
        Verdict::Stopped => paint(BAD, "stopped"),
    };
    let found = row.stall.map(|_| Refusal::NoProgress);
    let found = found.or(row.over_limit.then_some(Refusal::PlanningLoop));
    let code = row.refusal.or(found).map(format::code);
    let failed = (row.failed == Some(true)).then(|| "failed".into());
    let old = (row.new == Some(false)).then(|| "nothing new".into());
    let update = row.plan_update.map(|update| format!("update {update}"));
    let reason = Some(format::plain(row.reason)).filter(|reason| !reason.is_empty());
    let why: Vec<String> = [code, update, failed, old, reason].into_iter().flatten().collect();
    let colon = if row.summary.is_empty() || row.tool.is_empty() { "" } else { ": " };
    writeln!(
        out,
        "{:>5}  {}  {:>7}  {:>9}  {}  {verdict}  {}{}{colon}{} {DIM}({}){DIM:#}",
        row.step,
        format::time_of_day(row.at),
        row.seconds.map_or(format::UNKNOWN.into(), format::duration),
        format::maybe(row.total_tokens),
        paint(format::colour(row.activity), format_args!("{:<8}", row.kind)),
        if row.subagent { "↳ " } else { "" },
        format::plain(row.tool),
        format::plain(row.summary),
        why.join(", "),
    )
}
