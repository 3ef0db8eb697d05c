//! `gov sessions` as text: one line a session.

use std::io::{self, Write};

use super::format::{self, BAD, DIM, UNKNOWN, WARN, paint};
use super::stats::flagged;
use super::table::Table;
use crate::receipt::TestState;
use crate::stats::entries::SessionEntry;
use crate::stats::flag_names;

/// `more` counts the sessions that a limit leaves out.
pub fn text(out: &mut dyn Write, sessions: &[SessionEntry], more: usize) -> io::Result<()> {
    if sessions.is_empty() && more == 0 {
        return writeln!(out, "No sessions. --history lists those of every workspace.");
    }
    let headers = [
        "session", "started", "agent", "branch", "title", "files", "tests", "time", "cost",
        "loops", "stalls", "resume",
    ];
    let mut table = Table::new("<<<<<><>>>><", &headers);
    let name =
        |name: &Option<String>, most| format::short(name.as_deref().unwrap_or(UNKNOWN), most);
    for it in sessions {
        table.row([
            format::id(&it.session),
            format::day_and_time(it.started_at),
            name(&it.agent, 12),
            branches(&it.branches),
            name(&it.title, 40),
            format::number(it.files_changed.into()),
            tests(it),
            format::duration(it.working_seconds),
            format::at_least(format::dollars(it.cost_usd), it.cost_partial),
            flagged(it.loops),
            flagged(it.stalls),
            paint(DIM, name(&it.resume, 200)),
        ]);
    }
    table.write(out, "")?;
    if more > 0 {
        let hint = format!("and {} more: raise --limit", format::number(more as u64));
        writeln!(out, "{}", paint(DIM, hint))?;
    }
    Ok(())
}

/// The latest, and how many more there were: "fix-login +1".
pub(super) fn branches(names: &[String]) -> String {
    match names {
        [] => UNKNOWN.into(),
        [only] => format::short(only, 24),
        [earlier @ .., latest] => format!("{} +{}", format::short(latest, 24), earlier.len()),
    }
}

/// Their state, and then the flags.
fn tests(entry: &SessionEntry) -> String {
    let state = match entry.tests.as_ref().map(|tests| tests.state) {
        None => UNKNOWN.into(),
        Some(state @ TestState::Failed) => paint(BAD, state.name()),
        Some(state) => state.name().into(),
    };
    match entry.flags.is_empty() {
        true => state,
        false => format!("{state} {}", paint(WARN, flag_names(&entry.flags))),
    }
}
