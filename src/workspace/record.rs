//! The stored forms of a timeline: `timeline.json`, `turns/N.json` and `reverts/N.json`.
//!
//! Times are in nanoseconds since 1970. Fields with a default are missing from older records.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::folder::FolderId;
use super::tree::{Change, RelPath};
use crate::storage::OsText;

/// Format 1 was a single checkpoint: see `legacy.rs`.
pub const FORMAT: u32 = 2;

/// `timeline.json`. It stays small, since every call that writes reads it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Index {
    pub store: RelPath,
    /// The number of the next span.
    pub next: u32,
    /// In the order in which they ended.
    pub spans: Vec<SpanRow>,
    /// At most one for each workspace.
    pub open: Vec<OpenSpan>,
    pub restores: Vec<RestoreRow>,
    /// The number of the first span after the first approval.
    pub approved: Option<u32>,
    /// The spans up to this number start from a checkpoint that was asked for.
    pub asked_until: Option<u32>,
    /// How many restores there were at the latest approval.
    pub earlier: u32,
    /// How many restores an earlier release made.
    pub legacy: u32,
    /// How many restores the model has been told of.
    pub told: u32,
    /// The person has been told that a workspace is not scanned.
    pub has_said_unscanned: bool,
}

/// A workspace, with what it can be recognised by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Root {
    pub path: OsText,
    pub id: Option<FolderId>,
    /// Those that it was at.
    pub commits: Vec<String>,
}

/// The time from one snapshot to the next. A turn has several if it goes on after it seemed to be over, or
/// works in several workspaces.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SpanRow {
    pub number: u32,
    pub turn: u32,
    pub root: Root,
    /// When its last call ended.
    pub ended: i64,
    pub changed_files: bool,
    /// A command ran with no snapshot before it.
    pub is_partial: bool,
    pub is_expired: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenSpan {
    pub number: u32,
    pub turn: u32,
    pub root: Root,
    /// Its folder, from the top of the store.
    pub folder: RelPath,
    pub excluded: Vec<OsText>,
    pub opened: i64,
}

/// One undo, revert or redo. Its number is its place in the list, from 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RestoreRow {
    pub kind: RestoreKind,
    pub at: Option<i64>,
    pub is_finished: bool,
    /// Whether it takes the changes of `spans` back, or makes them again.
    pub takes_back: bool,
    pub spans: Vec<u32>,
    /// Only these paths and what is below them, unless there are none. They are as [`Part::shown`] gives them.
    pub only: Vec<OsText>,
    /// The restore that it took back as a whole.
    pub reverses: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RestoreKind {
    /// Of a session or a turn.
    Revert,
    Redo,
    /// No restore, but a phase that was still in place when an earlier release replaced its checkpoint.
    Phase,
}

/// `turns/N.json`: what a span did. The workspace comes first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub parts: Vec<Part>,
}

/// What was done in one workspace, or outside of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    /// `None` for what is outside, whose paths start at `/`.
    pub root: Option<Root>,
    pub effects: Effects,
}

impl Part {
    /// From the top of the workspace if it is in it, else in full.
    pub fn shown(&self, path: &RelPath) -> PathBuf {
        shown(self.root.is_none(), path)
    }

    /// Whether it is ignored or outside, so that its contents are never shown.
    pub fn is_private(&self, path: &RelPath) -> bool {
        self.root.is_none() || self.effects.ignored.binary_search(path).is_ok()
    }
}

pub fn shown(is_outside: bool, path: &RelPath) -> PathBuf {
    Path::new(if is_outside { "/" } else { "" }).join(path.path())
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitRef {
    /// As `refs/heads/main`. Every stash entry is `refs/stash`.
    pub name: String,
    pub commit: String,
}

/// What a turn did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Effects {
    /// Those that can be taken back, sorted by path.
    pub changes: Vec<Change>,
    /// The paths among `changes` that git ignores, sorted.
    pub ignored: Vec<RelPath>,
    /// Changes to what is left out, which are not meant to be taken back.
    pub left_out: Vec<Change>,
    /// Changes that should be taken back, and cannot be.
    pub lost: Vec<Change>,
    /// What changed meanwhile, though none of its calls can have done it.
    pub others: Vec<Change>,
    /// The paths among `changes` that someone else may have changed too.
    pub contested: Vec<Contested>,
    /// Nested repositories whose history changed.
    pub committed_in: Vec<RelPath>,
    /// The commits at the start and at the end, if they differ.
    pub moved_head: Option<(Option<String>, Option<String>)>,
    /// The branch at the end.
    pub branch: Option<String>,
    pub pulled: Option<Pulled>,
    /// Whether it changed git's index.
    pub staged: bool,
    /// Refs from the start whose commit is no longer reached by that name.
    pub lost_refs: Vec<GitRef>,
    /// Some of the ignored folders, in which no change is seen unless a call names it.
    pub ignored_folders: Vec<RelPath>,
    /// Sorted by path, and none inside another. `None` in a record from before this was worked out.
    pub(super) foreign: Option<Vec<Foreign>>,
    /// The deletion of all that the snapshot holds at or below the paths in `foreign`.
    pub(super) displaced: Vec<Change>,
}

impl Effects {
    /// Whether there is anything to restore or to move back.
    pub fn changed_files(&self) -> bool {
        !self.changes.is_empty() || self.moved_in().next().is_some()
    }

    /// What the turn brought in from an ignored path or from outside.
    pub fn moved_in(&self) -> impl Iterator<Item = &Foreign> {
        self.foreign.iter().flatten()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contested {
    pub path: RelPath,
    /// The other session, if it was one.
    pub session: Option<String>,
}

/// What came with commits that the turn did not make.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pulled {
    /// The commit and the branch at the start.
    pub commit: String,
    pub branch: Option<String>,
    /// The paths that only those commits changed, sorted.
    pub paths: Vec<RelPath>,
    /// Where the turn changed such a path further: its own part of the change. Sorted by path.
    pub further: Vec<Change>,
}

/// A file or folder that the turn put at `path`, and cannot be shown to have created.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Foreign {
    pub path: RelPath,
    pub inode: u64,
    /// Where it was at the start, if that is known.
    pub was: Option<RelPath>,
    /// Whether it goes there even if it is not in the way.
    pub move_back: bool,
}

impl fmt::Display for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path)?;
        self.was.iter().try_for_each(|was| write!(f, " (was {was})"))
    }
}

/// A rename in two steps, since `from` may have to be free before the folder of `to` can be made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    pub from: RelPath,
    pub via: RelPath,
    pub to: RelPath,
    pub inode: u64,
}

/// `reverts/N.json`: what a restore does. The store holds the contents on both sides of each change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Journal {
    pub parts: Vec<JournalPart>,
    /// The name under which it writes each file.
    pub temp_name: RelPath,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JournalPart {
    pub root: Option<Root>,
    pub changes: Vec<Change>,
    pub moves: Vec<Move>,
}

impl Journal {
    /// Each file that it changes, by the path that is shown.
    pub fn files(&self) -> impl Iterator<Item = (PathBuf, &Change)> {
        self.parts.iter().flat_map(|part| {
            let listed = super::tree::changes_to_list(&part.changes).into_iter();
            let changed = listed.filter(|change| change.old != change.new);
            changed.map(|change| (shown(part.root.is_none(), &change.path), change))
        })
    }
}
