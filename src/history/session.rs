//! One loaded session.

use std::path::PathBuf;

use crate::ledger::Ledger;
use crate::rule::event::Action;
use crate::rule::record::{Step, StepNumber, Usage};
use crate::rule::step::Time;
use crate::rule::summary;

/// One session, already cut to the window that was asked for.
#[derive(Clone, Debug, Default)]
pub struct Session {
    pub ledger: Ledger,
    /// It comes from a transcript, so it was not governed.
    pub replayed: bool,
    /// The ledger, or the transcript of the main conversation.
    pub path: PathBuf,
    /// The replies that the window cut off at its start.
    pub earlier: Vec<(Time, Usage)>,
    /// What each step asked for, if it was replayed with no summary.
    pub(super) actions: Vec<Action>,
}

impl Session {
    /// The summary of a step that was replayed with none.
    pub fn late_summary(&self, step: StepNumber) -> Option<String> {
        self.actions.get((step as usize).checked_sub(1)?).map(summary::of)
    }

    /// The path of the file that a step read whole, if it did. It may not have been redacted.
    pub fn file_read<'a>(&'a self, step: &'a Step) -> Option<&'a str> {
        const READERS: [&str; 4] = ["read", "read_file", "view", "show_file"];
        let subject = match self.actions.get((step.step as usize).checked_sub(1)?) {
            Some(Action::Look { what, .. }) => what,
            _ => &step.summary,
        };
        // A part of a file is described as `PATH offset=10`.
        let is_whole = !subject.is_empty() && !subject.contains('=');
        let is_reader = READERS.iter().any(|name| step.tool.eq_ignore_ascii_case(name));
        (is_reader && is_whole).then_some(subject)
    }
}
