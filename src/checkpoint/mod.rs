//! Checkpoints: what the workspace held before a phase, what the phase changed, and how to revert it.
//!
//! Contents go into a store under `GOV_DIR/checkpoints` that the sessions of a workspace share. A
//! session's own folder holds `checkpoint.json` and, until the phase ends, the snapshot from its start.

mod apply;
mod baseline;
mod folder;
mod ignores;
mod patch;
mod plan;
mod revert;
mod scan;
mod scope;
mod snapshot;
mod store;
#[cfg(test)]
mod tests;
mod tree;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

pub use self::baseline::{Baseline, changed_since};
pub use self::revert::Restored;
use self::scan::{ScanMode, scan};
use self::scope::STORES;
pub use self::scope::Scope;
use self::snapshot::Snapshot;
use self::store::Store;
pub use self::tree::{Change, LeftOutReason, Node, RelPath, changes_to_list};
use crate::git::{self, Repository};
use crate::storage::{self, OsText};

const FORMAT: u32 = 1;
const RECORD: &str = "checkpoint.json";
const SNAPSHOT: &str = "checkpoint.snapshot";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Record {
    /// In nanoseconds since 1970.
    taken_at: i64,
    root: OsText,
    #[serde(rename = "spared")]
    excluded: Vec<OsText>,
    store: RelPath,
    /// The commit at the start.
    head: Option<String>,
    /// A hash of what was staged at the start.
    staged: Option<tree::Digest>,
    effects: Option<Effects>,
    journal: Option<Journal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    #[serde(rename = "back")]
    Revert,
    /// Undoes a revert.
    #[serde(rename = "forth")]
    Undo,
}

/// The latest revert or undo.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Journal {
    direction: Direction,
    finished: bool,
    changes: Vec<Change>,
}

/// What a phase did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effects {
    /// The changes that can be reverted, sorted by path.
    pub changes: Vec<Change>,
    /// Changes to paths that the checkpoint leaves out, which cannot be reverted.
    pub left_out: Vec<Change>,
    /// Nested repositories whose history changed.
    pub committed_in: Vec<RelPath>,
    /// The commits at the start and at the end, if they differ.
    pub moved_head: Option<(Option<String>, Option<String>)>,
    /// Whether the phase changed git's index.
    pub staged: bool,
}

/// What a new checkpoint holds, and what it does not.
pub struct Coverage {
    pub files: usize,
    pub left_out: Vec<(LeftOutReason, RelPath)>,
}

pub struct Checkpoint {
    gov_dir: PathBuf,
    folder: PathBuf,
    record: Record,
}

impl Checkpoint {
    /// Takes a checkpoint for the session that owns `folder`, replacing any earlier one.
    pub fn take(scope: &Scope, folder: &Path) -> anyhow::Result<(Self, Coverage)> {
        let mut store = Store::open(&scope.store_folder())?;
        let (snapshot, (head, staged)) = std::thread::scope(|threads| {
            let git = threads.spawn(|| git_state(&scope.root));
            let snapshot = scan(scope, ScanMode::Start(&store), &scope.latest())?;
            store.commit()?;
            snapshot.save(&folder.join(SNAPSHOT))?;
            anyhow::Ok((snapshot, git.join().unwrap_or_default()))
        })?;
        scope.set_latest(&folder.join(SNAPSHOT));
        let record = Record {
            taken_at: snapshot.started,
            root: OsText::of(&scope.root),
            excluded: scope.excluded.iter().map(OsText::of).collect(),
            store: scope.store_name(),
            head,
            staged,
            effects: None,
            journal: None,
        };
        let checkpoint = Self { gov_dir: scope.gov_dir.clone(), folder: folder.to_owned(), record };
        checkpoint.save()?;
        let mut coverage = Coverage { files: 0, left_out: Vec::new() };
        for entry in snapshot.entries {
            match entry.node {
                Node::LeftOut(why) => coverage.left_out.push((why, entry.path)),
                Node::Folder { .. } => {}
                _ => coverage.files += usize::from(entry.path.git_folder().is_none()),
            }
        }
        Ok((checkpoint, coverage))
    }

    pub fn open(gov_dir: &Path, folder: &Path) -> anyhow::Result<Option<Self>> {
        let record = storage::load(&folder.join(RECORD), FORMAT)?;
        Ok(record.map(|record| Self {
            gov_dir: gov_dir.to_owned(),
            folder: folder.to_owned(),
            record,
        }))
    }

    pub fn taken_at(&self) -> i64 {
        self.record.taken_at
    }

    pub fn root(&self) -> &Path {
        self.record.root.path()
    }

    /// Whether the end of the phase was recorded. If not, it still runs, or `gov` was killed.
    pub fn is_finished(&self) -> bool {
        self.record.effects.is_some()
    }

    /// Records what the phase did, unless that is recorded already.
    pub fn finish(&mut self) -> anyhow::Result<Effects> {
        // The store stays locked until the record is saved, or a prune could delete the new contents.
        let _store = Store::open(&self.store_folder())?;
        let effects = self.effects()?;
        if !self.is_finished() {
            self.record.effects = Some(effects.clone());
            self.save()?;
            let _ = fs::remove_file(self.folder.join(SNAPSHOT));
        }
        Ok(effects)
    }

    /// What the phase did, or has done so far.
    pub fn effects(&self) -> anyhow::Result<Effects> {
        if let Some(effects) = &self.record.effects {
            return Ok(effects.clone());
        }
        let before = self.snapshot()?;
        let excluded = self.record.excluded.iter().map(|path| path.path().to_owned()).collect();
        let scope = Scope { root: self.root().to_owned(), excluded, gov_dir: self.gov_dir.clone() };
        let mut store = Store::open(&self.store_folder())?;
        let after = scan(&scope, ScanMode::Finish(&store), &before)?;
        store.commit()?;

        let (start, (end, staged)) = (self.record.head.clone(), git_state(&scope.root));
        let mut effects = Effects {
            changes: Vec::new(),
            left_out: Vec::new(),
            committed_in: Vec::new(),
            moved_head: (start != end).then_some((start, end)),
            staged: staged != self.record.staged,
        };
        // A nested `.git` is reverted only if it was created or deleted as a whole.
        let mut whole = HashSet::default();
        for change in before.changes(&after) {
            if change.path.name() == b".git" && change.old.is_folder() != change.new.is_folder() {
                whole.insert(change.path.clone());
            }
            match change.path.git_folder().filter(|git| !whole.contains(git)) {
                Some(git) if change.path.is_git_history() => {
                    effects.committed_in.push(git.parent())
                }
                Some(_) => {}
                None if change.old.is_stored() || change.new.is_stored() => {
                    effects.changes.push(change)
                }
                None => effects.left_out.push(change),
            }
        }
        effects.committed_in.dedup();
        Ok(effects)
    }

    fn snapshot(&self) -> anyhow::Result<Snapshot> {
        let file = self.folder.join(SNAPSHOT);
        Snapshot::load(&file)?.with_context(|| format!("{} is missing", file.display()))
    }

    fn store_folder(&self) -> PathBuf {
        self.gov_dir.join(STORES).join(self.record.store.path())
    }

    fn save(&self) -> anyhow::Result<()> {
        storage::save(&self.folder.join(RECORD), FORMAT, &self.record)
    }

    /// The contents that a diff, a revert or an undo may ask for.
    fn needed_digests(&self) -> anyhow::Result<Vec<tree::Digest>> {
        let Some(effects) = &self.record.effects else {
            return Ok(self.snapshot()?.entries.iter().filter_map(|e| e.node.digest()).collect());
        };
        let journal = self.record.journal.iter().flat_map(|journal| &journal.changes);
        let nodes = effects.changes.iter().chain(journal).flat_map(|c| [&c.old, &c.new]);
        Ok(nodes.filter_map(Node::digest).collect())
    }
}

/// The commit, and a hash of what is staged.
fn git_state(root: &Path) -> (Option<String>, Option<tree::Digest>) {
    let staged = Repository::at(root).and_then(|repository| repository.staged());
    (git::head(root), staged.map(|listing| blake3::hash(&listing).into()))
}

/// Deletes the stored contents that no session needs any more. Returns the number of bytes freed.
///
/// `sessions` lists the folders of the sessions that remain. It is called with a store locked, so
/// that a checkpoint that is being taken is not missed.
pub fn prune_stores(
    gov_dir: &Path,
    sessions: impl Fn() -> anyhow::Result<Vec<PathBuf>>,
) -> anyhow::Result<u64> {
    let Ok(stores) = fs::read_dir(gov_dir.join(STORES)) else { return Ok(0) };
    let mut freed = 0;
    for folder in stores.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()) {
        let store = Store::open_exclusive(&folder)?;
        let mut needed = HashSet::default();
        for session in sessions()? {
            let checkpoint = Checkpoint::open(gov_dir, &session)?;
            if let Some(checkpoint) = checkpoint.filter(|found| found.store_folder() == folder) {
                needed.extend(checkpoint.needed_digests()?);
            }
        }
        freed +=
            store.retain(&needed).with_context(|| format!("cannot prune {}", folder.display()))?;
    }
    Ok(freed)
}
