//! A receipt in words.

use super::{Flag, Receipt, TestState, Tests};
use crate::text;

/// A command is cut to so many characters.
const LONGEST_COMMAND: usize = 40;

impl TestState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
            Self::Stale => "stale",
            Self::None => "none",
        }
    }
}

impl Flag {
    pub fn name(self) -> &'static str {
        match self {
            Self::TestsRemoved => "tests_removed",
            Self::TestsSkipped => "tests_skipped",
            Self::CiChanged => "ci_changed",
            Self::SettingsChanged => "settings_changed",
            Self::OutsideWorkspace => "outside_workspace",
            Self::NotUndoable => "not_undoable",
        }
    }
}

impl Receipt {
    /// "turn 3 changed 4 files (+52 -7) · pytest failed: 1 of 31 · 1 test removed", or as much as there is to say.
    pub fn line(&self) -> String {
        let parts = self.change().into_iter().chain(self.facts());
        parts.collect::<Vec<_>>().join(" · ")
    }

    /// "4 files · tests failed", for a status line.
    pub fn brief(&self) -> String {
        let files = (self.files > 0).then(|| text::count(self.files, "file"));
        let tests = self.tests.as_ref().map(|tests| match tests.state {
            TestState::None => "no test ran".to_owned(),
            state => format!("tests {}", state.name()),
        });
        files.into_iter().chain(tests).collect::<Vec<_>>().join(" · ")
    }

    /// How the tests stand, and then each flag.
    pub fn facts(&self) -> Vec<String> {
        let tests = self.tests.as_ref().map(|tests| self.describe_tests(tests));
        tests.into_iter().chain(self.flags.iter().map(|flag| self.describe_flag(*flag))).collect()
    }

    fn change(&self) -> Option<String> {
        let turn = self.turn.map(|turn| format!("turn {turn} ")).unwrap_or_default();
        let files = text::count(self.files, "file");
        (self.files > 0).then(|| match self.lines {
            Some((0, 0)) => format!("{turn}changed {files}"),
            Some((added, removed)) => format!("{turn}changed {files} (+{added} -{removed})"),
            None => format!("{turn}changed at least {files}"),
        })
    }

    fn describe_tests(&self, tests: &Tests) -> String {
        let command = tests.command.as_deref().unwrap_or_default();
        let command = format!("`{}`", text::line(&text::shorten(command, LONGEST_COMMAND)));
        let name = self.runner.as_deref().map_or(command, |runner| text::line(runner).into());
        match (tests.state, tests.passed, tests.failed) {
            (TestState::Passed, Some(passed), _) => {
                format!("{name} passed: {}", text::count(passed, "test"))
            }
            (TestState::Passed, ..) => format!("{name} passed"),
            (TestState::Failed, Some(passed), Some(failed)) => {
                format!("{name} failed: {failed} of {}", passed.saturating_add(failed))
            }
            (TestState::Failed, ..) => format!("{name} failed"),
            (TestState::Unknown, ..) => format!("result of {name} unknown"),
            (TestState::Stale, ..) => "code changed after the last test run".into(),
            (TestState::None, ..) => "no test ran".into(),
        }
    }

    fn describe_flag(&self, flag: Flag) -> String {
        match flag {
            Flag::TestsRemoved if self.tests_removed == 0 => "tests removed".into(),
            Flag::TestsRemoved => text::count(self.tests_removed, "test") + " removed",
            Flag::TestsSkipped => text::count(self.tests_skipped, "test") + " skipped",
            Flag::CiChanged => "CI changed".into(),
            Flag::SettingsChanged => "settings changed".into(),
            Flag::OutsideWorkspace => "wrote outside the workspace".into(),
            Flag::NotUndoable => text::count(self.not_undoable, "change") + " cannot be undone",
        }
    }
}
