//! The stored form of a checkpoint, `checkpoint.json`. Fields with a default are missing from older records.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::folder::FolderId;
use super::tree::{Change, Digest, RelPath};
use crate::storage::OsText;

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// In nanoseconds since 1970, as is `finished_at`.
    pub taken_at: i64,
    #[serde(default)]
    pub finished_at: Option<i64>,
    pub root: OsText,
    #[serde(default)]
    pub root_id: Option<FolderId>,
    #[serde(rename = "spared")]
    pub excluded: Vec<OsText>,
    pub store: RelPath,
    /// The commit at the start.
    pub head: Option<String>,
    /// A hash of what was staged at the start.
    pub staged: Option<Digest>,
    /// The branches, tags and stash entries at the start.
    #[serde(default)]
    pub refs: Vec<GitRef>,
    pub effects: Option<Effects>,
    /// The latest revert or undo. Earlier ones are in the session's history.
    pub journal: Option<Journal>,
    /// How many entries of that history belong to earlier checkpoints.
    #[serde(default)]
    pub earlier: u32,
}

/// The part of a record that tells where and when its phase ran.
#[derive(Deserialize)]
pub struct Summary {
    pub taken_at: i64,
    #[serde(default)]
    pub finished_at: Option<i64>,
    pub root: OsText,
    #[serde(default)]
    pub(super) root_id: Option<FolderId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitRef {
    /// As `refs/heads/main`. Every stash entry is `refs/stash`.
    pub name: String,
    pub commit: String,
}

/// What a phase did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Effects {
    /// The changes to what the checkpoint holds, sorted by path.
    pub changes: Vec<Change>,
    /// Changes to paths that the checkpoint leaves out, which cannot be reverted.
    pub left_out: Vec<Change>,
    /// Nested repositories whose history changed.
    pub committed_in: Vec<RelPath>,
    /// The commits at the start and at the end, if they differ.
    pub moved_head: Option<(Option<String>, Option<String>)>,
    /// Whether the phase changed git's index.
    pub staged: bool,
    /// Refs from the start whose commit is no longer reached by that name.
    #[serde(default)]
    pub lost_refs: Vec<GitRef>,
    /// The ignored folders, in which no change is seen.
    #[serde(default)]
    pub ignored_folders: Vec<RelPath>,
    /// Sorted by path, and none inside another. `None` in a record from before this was worked out.
    #[serde(default)]
    pub(super) foreign: Option<Vec<Foreign>>,
    /// The deletion of all that the checkpoint holds at or below the paths in `foreign`.
    #[serde(default)]
    pub(super) displaced: Vec<Change>,
}

impl Effects {
    /// Whether a revert has anything to restore or to move back.
    pub fn changed_files(&self) -> bool {
        !self.changes.is_empty() || self.moved_in().next().is_some()
    }

    /// What the phase brought in from an ignored path or from outside.
    pub fn moved_in(&self) -> impl Iterator<Item = &Foreign> {
        self.foreign.iter().flatten()
    }
}

/// A file or folder that the phase put at `path`, and cannot be shown to have created.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    #[serde(rename = "back")]
    Revert,
    /// Undoes a revert.
    #[serde(rename = "forth")]
    Undo,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    #[default]
    Whole,
    /// Only some paths.
    Paths,
    /// An undo of a numbered entry of the history.
    Entry,
    /// Not a revert, but a phase that was still in place when its checkpoint was replaced.
    Phase,
}

/// One revert or undo. The store holds the contents on both sides of each change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Journal {
    pub direction: Direction,
    pub finished: bool,
    pub changes: Vec<Change>,
    #[serde(default)]
    pub moves: Vec<Move>,
    #[serde(default)]
    pub extent: Extent,
    /// Its place in the session's history, from 1.
    #[serde(default = "first")]
    pub number: u32,
    /// In nanoseconds since 1970.
    #[serde(default)]
    pub at: Option<i64>,
}

fn first() -> u32 {
    1
}
