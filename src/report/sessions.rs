//! `gov sessions` as text: one line a session.

use std::io::{self, Write};

use super::format::{self, DIM, UNKNOWN, paint};
use super::stats::flagged;
use super::table::Table;
use crate::stats::entries::SessionEntry;

/// `more` counts the sessions that a limit leaves out.
pub fn text(out: &mut dyn Write, sessions: &[SessionEntry], more: usize) -> io::Result<()> {
    if sessions.is_empty() && more == 0 {
        return writeln!(out, "No sessions. --history lists those of every workspace.");
    }
    let headers =
        ["session", "started", "agent", "title", "time", "cost", "loops", "stalls", "resume"];
    let mut table = Table::new("<<<<>>>><", &headers);
    let name =
        |name: &Option<String>, most| format::short(name.as_deref().unwrap_or(UNKNOWN), most);
    for it in sessions {
        table.row([
            format::id(&it.session),
            format::day_and_time(it.started_at),
            name(&it.agent, 12),
            name(&it.title, 40),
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
