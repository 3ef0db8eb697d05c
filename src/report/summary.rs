//! The few lines that end `gov run`, and the one line of `gov status`.

use super::format::{self, count, duration};
use crate::config::Settings;
use crate::ledger::Ledger;
use crate::receipt::Receipts;
use crate::rule::record::Outcome;
use crate::stats::Aggregator;
use crate::stats::session::Status;

/// Lines for [`crate::text::tell`]: no colour, and no line feed at the end.
pub fn summary(ledger: &Ledger, settings: &Settings) -> String {
    let stats = Aggregator::new(settings, chrono::Utc::now()).breakdown(ledger, false).stats();
    let (figures, seconds) = (&stats.figures, stats.figures.seconds);
    let mut lines = vec![format!(
        "session {} {} after {}",
        format::id(&stats.session),
        format::word(stats.outcome),
        duration(seconds.wall)
    )];
    if stats.governed {
        let kinds = format::step_kinds(&figures.steps);
        let kinds = if kinds.is_empty() { kinds } else { format!(" ({kinds})") };
        let stalls = match stats.stalls.len() as u64 {
            0 => String::new(),
            stalls => format!(", {}", count(stalls, "stall")),
        };
        lines.push(format!(
            "{}{kinds}, {}{stalls}, {}",
            count(figures.steps.total(), "step"),
            count(stats.loops.len() as u64, "planning loop"),
            count(figures.cycles, "cycle")
        ));
    }
    if figures.planning_share.is_some() {
        lines.push(format!(
            "planning {} ({}), gathering {}, execution {}",
            duration(seconds.planning),
            format::percent(figures.planning_share),
            duration(seconds.gathering),
            duration(seconds.execution)
        ));
    }
    if let Some(tokens) = &figures.tokens {
        let cost = figures.cost_usd.map_or("cost unknown".into(), |_| format::cost(figures));
        let kinds = format::token_kinds(tokens);
        lines.push(format!("{} tokens, {cost}: {kinds}", format::tokens(figures)));
    }
    let unread =
        if figures.tokens.is_some() { "some tokens are unknown" } else { "tokens unknown" };
    lines.extend(stats.token_gaps.iter().map(|gap| format!("{unread}: {}", format::plain(gap))));
    lines.extend(stats.gaps.iter().map(|gap| format::plain(gap)));
    lines.extend(receipt(ledger).filter(|_| settings.receipt));
    lines.join("\n     ")
}

/// That of the only turn that changed files, or else of the session.
fn receipt(ledger: &Ledger) -> Option<String> {
    let receipts = Receipts::of(&ledger.records);
    let (session, latest) = (receipts.session(), receipts.latest()?);
    let is_all = (latest.files, latest.lines, &latest.tests)
        == (session.files, session.lines, &session.tests);
    let (receipt, command) = if is_all { (latest, "undo") } else { (session, "revert") };
    // Lines are known only from snapshots.
    let way_back = receipt.lines.map(|_| format!(" · `gov {command}` takes it back"));
    Some(format::plain(&receipt.line()) + &way_back.unwrap_or_default())
}

pub fn status(status: &Status) -> String {
    // The first plan of any run is all of its actions so far.
    let heavy = status.planning_heavy && status.budget.plan_iterations > 1;
    let advice = match (status.should_execute, heavy) {
        _ if status.outcome != Outcome::Running => "",
        (true, true) => ", planning heavy, should execute",
        (true, false) => ", should execute",
        (false, _) => "",
    };
    format!(
        "session {} {}{}: {} phase, {} of {} left, {}{advice}",
        format::id(&status.session),
        format::word(status.outcome),
        if status.governed { "" } else { " (not governed)" },
        status.phase.name(),
        status.updates_left,
        count(status.budget.max_plan_updates.into(), "plan update"),
        count(status.budget.executions, "execution"),
    )
}
