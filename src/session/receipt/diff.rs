//! Reduces a turn's real diff to what the ledger keeps of it.

use std::path::{Path, PathBuf};

use crate::rule::record::Changes;
use crate::rule::step::Time;
use crate::testing::source::Comparison;
use crate::testing::{Edits, paths};
use crate::text;
use crate::workspace::{ChangedFile, TurnChanges};

/// These keep the record well within the longest line of a ledger.
const MOST_PATHS: usize = 200;
const LONGEST_PATH: usize = 1024;

pub fn summarise(diff: &TurnChanges, workspace: &Path) -> Changes {
    let is_reviewed = |file: &&ChangedFile| !paths::is_scratch(&file.path, Some(workspace));
    let files: Vec<&ChangedFile> = diff.files.iter().filter(is_reviewed).collect();
    let mut changes = Changes { turn: diff.turn, files: files.len() as u32, ..Changes::default() };
    let mut tests = Comparison::default();
    for file in &files {
        let edits = Edits::of_paths(std::slice::from_ref(&file.path), Some(workspace));
        changes.edits.add(edits);
        if edits.code {
            let at = changed_at(&workspace.join(&file.path));
            changes.code_changed_at = changes.code_changed_at.max(at);
        }
        let (added, removed) = diff.lines(file).unwrap_or_default();
        changes.added = changes.added.saturating_add(added);
        changes.removed = changes.removed.saturating_add(removed);
        changes.not_undoable += u32::from(!file.is_undoable);
        let contents = paths::may_hold_tests(&file.path).then(|| diff.contents(file));
        if let Some((old, new)) = contents.flatten() {
            tests.add(&file.path, &text::decode_lossy(&old), &text::decode_lossy(&new));
        }
    }
    let (removed, skipped) = tests.removed_and_skipped();
    (changes.edits.tests, changes.edits.skips) = (-(removed as i32), skipped as i32);
    changes.not_undoable = changes.not_undoable.max(diff.is_partial.into());
    let fits = |path: &&PathBuf| path.to_str().is_some_and(|path| path.len() <= LONGEST_PATH);
    changes.paths =
        files.iter().map(|file| &file.path).filter(fits).take(MOST_PATHS).cloned().collect();
    changes
}

/// When a file was last written or moved. For one that is gone, when the folder changed that held it.
fn changed_at(path: &Path) -> Option<Time> {
    use std::os::unix::fs::MetadataExt;
    let file = path.ancestors().find_map(|path| path.symlink_metadata().ok())?;
    // Ledgers keep milliseconds.
    Time::from_timestamp_millis(file.ctime() * 1000 + file.ctime_nsec() / 1_000_000)
}
