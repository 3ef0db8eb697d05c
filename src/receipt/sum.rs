//! Adds the facts of some turns up to a receipt.

use std::collections::BTreeSet;
use std::path::Path;

use super::facts::{Fact, Run};
use super::{Flag, Receipt, TestState, Tests};
use crate::rule::record::Changes;
use crate::testing::{Edits, Outcome, paths};

#[derive(Default)]
pub struct Sum<'a> {
    last_run: Option<&'a Run<'a>>,
    /// Code has changed since `last_run`, or at all if there is none.
    is_untested: bool,
    edits: Edits,
    files: BTreeSet<&'a Path>,
    /// Files that a diff counts and does not name.
    more_files: u32,
    lines: (u32, u32),
    lacks_diff: bool,
    not_undoable: u32,
}

impl<'a> Sum<'a> {
    pub fn of(facts: &'a [(u32, Fact<'a>)]) -> Self {
        let mut sum = Self::default();
        facts.chunk_by(|a, b| a.0 == b.0).for_each(|turn| sum.add_turn(turn));
        sum
    }

    fn add_turn(&mut self, facts: &'a [(u32, Fact<'a>)]) {
        let (mut calls, mut named, mut diff) = (Edits::default(), Vec::new(), None);
        let (was_untested, mut has_run) = (self.is_untested, false);
        for (_, fact) in facts {
            match fact {
                Fact::Run(run) => {
                    (self.last_run, self.is_untested, has_run) = (Some(run), false, true)
                }
                Fact::Edit { edits, paths } => {
                    self.is_untested |= edits.code;
                    calls.add(*edits);
                    named.extend(*paths);
                }
                Fact::Diff(changes) => diff = Some(*changes),
                Fact::Restore => self.is_untested |= self.last_run.is_some(),
                Fact::Nothing => {}
            }
        }
        match diff {
            Some(changes) => {
                // The calls' edits may have been taken back, or have changed only ignored files.
                if !has_run && !changes.edits.code {
                    self.is_untested = was_untested;
                }
                self.add_diff(changes);
            }
            None => {
                // A test that is gone from one file may be in another that was written whole.
                if calls.writes_test_file {
                    (calls.tests, calls.deletes_test_file) = (calls.tests.max(0), false);
                }
                calls.deletes_test_file &= calls.tests <= 0;
                self.edits.add(calls);
                named.retain(|path| !paths::is_scratch(path, None));
                self.lacks_diff |= !named.is_empty();
                self.files.extend(named.into_iter().map(|path| path.as_path()));
            }
        }
    }

    fn add_diff(&mut self, changes: &'a Changes) {
        let tested_at = self.last_run.map(|run| run.ended_at);
        self.is_untested |= changes.code_changed_at > tested_at;
        self.edits.add(changes.edits);
        self.files.extend(changes.paths.iter().map(|path| path.as_path()));
        self.more_files =
            self.more_files.max(changes.files.saturating_sub(changes.paths.len() as u32));
        self.lines.0 = self.lines.0.saturating_add(changes.added);
        self.lines.1 = self.lines.1.saturating_add(changes.removed);
        self.not_undoable = self.not_undoable.saturating_add(changes.not_undoable);
    }

    fn tests(&self) -> Option<Tests> {
        let Some(run) = self.last_run else {
            let none = Tests { state: TestState::None, command: None, passed: None, failed: None };
            return self.is_untested.then_some(none);
        };
        let state = match run.result.map(|result| result.outcome) {
            _ if self.is_untested => TestState::Stale,
            Some(Outcome::Passed) => TestState::Passed,
            Some(Outcome::Failed) => TestState::Failed,
            Some(Outcome::Empty | Outcome::Unknown) | None => TestState::Unknown,
        };
        let (passed, failed) = run.result.map_or((None, None), |it| (it.passed, it.failed));
        Some(Tests { state, command: Some(run.command.to_owned()), passed, failed })
    }

    pub fn receipt(self) -> Receipt {
        let edits = self.edits;
        let flags = [
            (Flag::TestsRemoved, edits.tests < 0 || edits.deletes_test_file),
            (Flag::TestsSkipped, edits.skips > 0),
            (Flag::CiChanged, edits.ci),
            (Flag::SettingsChanged, edits.settings),
            (Flag::OutsideWorkspace, edits.outside),
            (Flag::NotUndoable, self.not_undoable > 0),
        ];
        let files = (self.files.len() as u32).saturating_add(self.more_files);
        Receipt {
            turn: None,
            tests: self.tests(),
            flags: flags
                .into_iter()
                .filter_map(|(flag, is_raised)| is_raised.then_some(flag))
                .collect(),
            files,
            lines: (files > 0 && !self.lacks_diff).then_some(self.lines),
            runner: self.last_run.and_then(|run| run.result?.runner.clone()),
            tests_removed: if edits.deletes_test_file {
                0
            } else {
                edits.tests.min(0).unsigned_abs()
            },
            tests_skipped: edits.skips.max(0).unsigned_abs(),
            not_undoable: self.not_undoable,
        }
    }
}
