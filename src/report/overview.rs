//! `gov status --all` and `gov watch` as text: two lines a session.

use std::io::{self, Write};
use std::path::Path;

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::format::{self, BAD, BOLD, DIM, GOOD, WARN, paint};
use crate::overview::{Row, State};
use crate::receipt::Receipts;
use crate::rule::record::Record;
use crate::rule::step::Time;
use crate::rule::turns;

pub const NOBODY: &str =
    "No session is alive, or has ended in the last day. `gov install` governs new ones.";

pub fn text(out: &mut dyn Write, rows: &[Row], now: Time, width: usize) -> io::Result<()> {
    if rows.is_empty() {
        return writeln!(out, "{NOBODY}");
    }
    let mut lines = rows.iter().flat_map(|row| lines(row, now, width));
    lines.try_for_each(|line| writeln!(out, "{}", line.trim_end()))
}

/// Each is `width` columns wide, where that is 40 or more.
pub fn lines(row: &Row, now: Time, width: usize) -> [String; 2] {
    let style = match row.state {
        State::Waiting => WARN.bold(),
        State::Stuck => BAD,
        State::Idle => GOOD,
        State::Working => AnsiColor::Blue.on_default(),
        State::Ended => DIM,
    };
    let state = format!("{:<7} {:>3}", format::word(row.state), short_age(now - row.since));
    let cost = format!("{:>8}", format::dollars(row.cost_usd));
    let rest = width.saturating_sub(state.len() + cost.len() + 2);
    let place = fit(&place(row), place(row).width().min(rest * 3 / 5));
    let title =
        fit(row.title.as_deref().unwrap_or_default(), rest.saturating_sub(place.width() + 2));
    let id = fit(&row.session[..row.session.floor_char_boundary(8)], state.len());
    let detail =
        fit(row.detail.as_deref().unwrap_or_default(), width.saturating_sub(id.width() + 2));
    [
        format!("{}  {}  {title}{cost}", paint(style, state), paint(BOLD, place)),
        format!("{}  {detail}", paint(DIM, id)),
    ]
}

/// "claude app (fix-login)".
pub fn place(row: &Row) -> String {
    let folder = row.workspace.as_deref().and_then(|path| Path::new(path).file_name()?.to_str());
    let branch =
        row.branch.as_ref().filter(|it| Some(it.as_str()) != folder).map(|it| format!("({it})"));
    let parts = [row.agent.as_deref(), folder, branch.as_deref()];
    Vec::from_iter(parts.into_iter().flatten()).join(" ")
}

/// What a notification says of a session.
pub fn news(row: &Row) -> String {
    let detail = row.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
    format::short(&format!("{} is {}{detail}", place(row), format::word(row.state)), 200)
}

/// One line a turn, the latest first.
pub fn turns(records: &[Record]) -> Vec<String> {
    let receipts = Receipts::of(records);
    let line = |turn: &turns::Turn| {
        let receipt = receipts.turn(turn.number);
        let end = match turn.end.map(|(_, cause)| cause) {
            Some(turns::Cause::Interrupted) => Some("interrupted".to_owned()),
            Some(turns::Cause::Died) => Some("cut short".to_owned()),
            _ => None,
        };
        let facts = match receipt.files {
            0 => [vec![format!("turn {} changed no file", turn.number)], receipt.facts()].concat(),
            _ => vec![receipt.line()],
        };
        let at = records.get(turn.records.start).map(|record| format::time_of_day(record.at));
        format!("{}  {}", at.unwrap_or_default(), [facts, Vec::from_iter(end)].concat().join(" · "))
    };
    turns::list(records).iter().rev().map(line).collect()
}

/// A line of a patch, in its colour.
pub fn patch_line(line: &str, width: usize) -> String {
    let style = match line.as_bytes() {
        [b'd', b'i', b'f', b'f', ..] | [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => BOLD,
        [b'+', ..] => AnsiColor::Green.on_default(),
        [b'-', ..] => AnsiColor::Red.on_default(),
        [b'@', ..] => AnsiColor::Cyan.on_default(),
        _ => Style::new(),
    };
    paint(style, fit(&line.replace('\t', "    "), width))
}

/// Untrusted text in exactly `width` columns.
pub fn fit(untrusted: &str, width: usize) -> String {
    let mut text = format::plain(untrusted);
    if text.width() > width {
        let mut used = 0;
        text.retain(|c| {
            used += c.width().unwrap_or_default();
            used < width
        });
        text.extend((width > 0).then_some('…'));
    }
    let padding = " ".repeat(width.saturating_sub(text.width()));
    text + &padding
}

fn short_age(age: chrono::TimeDelta) -> String {
    match age.num_seconds().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", (seconds / 86_400).min(99)),
    }
}
