//! What some changes to files mean for a reviewer.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{paths, source};
use crate::shell::{Change, FileChange};

/// The edits of one call, or the diff of one turn. This is a stored format, as part of a ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Edits {
    /// Code changed. Of a call that runs tests: after it ran them.
    #[serde(skip_serializing_if = "is_default")]
    pub code: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub ci: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub settings: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub outside: bool,
    /// How many more tests there are than before, or fewer.
    #[serde(skip_serializing_if = "is_default")]
    pub tests: i32,
    /// The same of marks that skip tests.
    #[serde(skip_serializing_if = "is_default")]
    pub skips: i32,
    /// A file of tests is deleted or written whole, and the call does not show what it held.
    #[serde(skip_serializing_if = "is_default")]
    pub deletes_test_file: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub writes_test_file: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        is_default(self)
    }

    pub fn add(&mut self, other: Self) {
        self.code |= other.code;
        self.ci |= other.ci;
        self.settings |= other.settings;
        self.outside |= other.outside;
        self.tests = self.tests.saturating_add(other.tests);
        self.skips = self.skips.saturating_add(other.skips);
        self.deletes_test_file |= other.deletes_test_file;
        self.writes_test_file |= other.writes_test_file;
    }

    /// `changed` are given from the top of the workspace if they are in it.
    pub fn of_paths(changed: &[PathBuf], workspace: Option<&Path>) -> Self {
        let mut edits = Self::default();
        for path in changed.iter().filter(|path| !paths::is_scratch(path, workspace)) {
            let (ci, settings) = (paths::is_ci(path), paths::is_settings(path));
            edits.code |= paths::is_code(path) && !settings;
            edits.ci |= ci;
            edits.settings |= settings;
            edits.outside |= workspace.is_some() && paths::is_outside(path);
        }
        edits
    }

    /// For a file tool. `changed` are the paths of `files`, as [`Self::of_paths`] takes them.
    pub fn of_files(files: &[FileChange], changed: &[PathBuf], workspace: Option<&Path>) -> Self {
        let mut edits = Self::of_paths(changed, workspace);
        for FileChange { path, change } in files {
            let path = Path::new(path);
            match change {
                _ if !edits.code || !paths::may_hold_tests(path) => {}
                Change::Edit { old, new } => {
                    let (old, new) = (source::count(path, old), source::count(path, new));
                    edits.tests = edits.tests.saturating_add(new.tests - old.tests);
                    edits.skips = edits.skips.saturating_add(source::added_skips(old, new));
                }
                Change::Whole(_) => edits.writes_test_file = true,
                Change::Delete => edits.deletes_test_file |= paths::is_test(path),
                Change::Partial => {}
            }
        }
        edits
    }
}
