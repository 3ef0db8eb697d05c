//! What `gov watch` shows: the list, and beside or below it the chosen session's turns and diff.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;

use anstyle::Style;

use crate::ledger::Ledger;
use crate::overview::{Row, State};
use crate::process::signals;
use crate::report::overview::{self, fit};
use crate::rule::record::Entry;
use crate::rule::step::Time;
use crate::text;

const KEYS: &str = "j/k choose · space/b scroll · q quit";
/// From this many columns on there is room beside the list.
const WIDE: usize = 130;
const LARGEST_DIFF: u64 = 256 << 10;

#[derive(Default)]
pub struct View {
    chosen: Option<String>,
    /// The first row of the list that is shown, and the first line of the details.
    top: usize,
    scroll: usize,
    /// The session and the number of its records that `turns` was made from.
    turns_of: (String, usize),
    turns: Vec<String>,
    /// The session and the number of turn ends for which the diff was asked.
    diff_of: (String, usize),
    diff: Vec<String>,
    coming_diff: Option<mpsc::Receiver<Vec<String>>>,
}

impl View {
    /// The place of the chosen session. The choice stays with a session when the order changes.
    fn index(&self, rows: &[Row]) -> usize {
        rows.iter().position(|row| Some(&row.session) == self.chosen.as_ref()).unwrap_or_default()
    }

    pub fn chosen<'a>(&self, rows: &'a [Row]) -> Option<&'a Row> {
        rows.get(self.index(rows))
    }

    pub fn choose(&mut self, rows: &[Row], by: isize) {
        let index = self.index(rows).saturating_add_signed(by).min(rows.len().saturating_sub(1));
        (self.chosen, self.scroll) = (rows.get(index).map(|row| row.session.clone()), 0);
    }

    pub fn scroll(&mut self, by: isize) {
        self.scroll = self.scroll.saturating_add_signed(by).min(self.turns.len() + self.diff.len());
    }

    /// Brings the details up to the chosen session's ledger.
    pub fn follow(&mut self, ledger: &Ledger) {
        let id = &ledger.header.session;
        if (&self.turns_of.0, self.turns_of.1) != (id, ledger.records.len()) {
            self.turns_of = (id.clone(), ledger.records.len());
            self.turns = overview::turns(&ledger.records);
        }
        let ends = ledger
            .records
            .iter()
            .filter(|it| matches!(it.entry, Entry::Changes(_) | Entry::End { .. }));
        let wanted = (id.clone(), ends.count());
        if self.diff_of != wanted {
            if self.diff_of.0 != wanted.0 {
                self.diff.clear();
            }
            self.coming_diff = Some(ask_for_diff(id));
            self.diff_of = wanted;
        }
        if let Some(diff) = self.coming_diff.as_ref().and_then(|coming| coming.try_recv().ok()) {
            self.diff = diff;
        }
    }

    pub fn lines(
        &mut self,
        rows: &[Row],
        now: Time,
        (width, height): (usize, usize),
    ) -> Vec<String> {
        let (body, is_wide) = (height.saturating_sub(1), width >= WIDE);
        let list_width = if is_wide { width / 2 } else { width };
        let most = if is_wide { body / 2 } else { body / 3 }.max(1);
        let index = self.index(rows);
        self.top = self
            .top
            .min(rows.len().saturating_sub(most))
            .clamp((index + 1).saturating_sub(most), index);
        let shown = rows.iter().enumerate().skip(self.top).take(most);
        let mut list = Vec::from_iter(shown.flat_map(|(at, row)| {
            let [first, second] = overview::lines(row, now, list_width.saturating_sub(2));
            [format!("{} {first}", if at == index { '>' } else { ' ' }), format!("  {second}")]
        }));

        let mut lines = vec![heading(rows, width)];
        if rows.is_empty() {
            lines.push(fit(overview::NOBODY, width));
        } else if is_wide {
            list.resize(body, " ".repeat(list_width));
            let details =
                self.details(width - list_width - 3).chain(std::iter::repeat(String::new()));
            lines.extend(list.iter().zip(details).map(|(left, right)| format!("{left} │ {right}")));
        } else {
            let details = self.details(width).take(body);
            lines.extend(list.into_iter().chain(["─".repeat(width)]).chain(details));
        }
        lines.resize(height, String::new());
        lines
    }

    fn details(&self, width: usize) -> impl Iterator<Item = String> {
        let turns = self.turns.iter().map(String::as_str).chain([""]).map(|line| (line, false));
        let all = turns.chain(self.diff.iter().map(|line| (line.as_str(), true)));
        all.skip(self.scroll).map(move |(line, is_patch)| match is_patch {
            true => overview::patch_line(line, width),
            false => fit(line, width),
        })
    }
}

fn heading(rows: &[Row], width: usize) -> String {
    let count = |states: &[State]| rows.iter().filter(|row| states.contains(&row.state)).count();
    let (needy, working) = (count(&[State::Waiting, State::Stuck]), count(&[State::Working]));
    let left =
        format!("{needy} {} you, {working} working", if needy == 1 { "needs" } else { "need" });
    let style = Style::new().invert();
    let gap = width.saturating_sub(left.len() + 1);
    format!("{style}{}{style:#}", fit(&format!("{left}{KEYS:>gap$}"), width))
}

/// In a process of its own, since it may scan a large workspace, and says things on stderr.
fn ask_for_diff(session: &str) -> mpsc::Receiver<Vec<String>> {
    let (sender, receiver) = mpsc::channel();
    let mut command = Command::new(std::env::current_exe().unwrap_or_default());
    command
        .args(["diff", "--", session])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    std::thread::spawn(move || {
        let mut patch = Vec::new();
        if let Ok(mut child) = command.spawn() {
            let _ = child.stdout.take().map(|out| out.take(LARGEST_DIFF).read_to_end(&mut patch));
            let _ = child.wait();
        }
        let _ = sender.send(text::decode_lossy(&patch).lines().map(String::from).collect());
        signals::wake();
    });
    receiver
}
