//! Checkpoints: what the workspace held before a phase, what the phase changed, and the way back.
//!
//! Contents go into a store under `GOV_DIR/checkpoints` that the sessions of a workspace share. A
//! session's own folder holds `checkpoint.json` and, until the phase ends, the snapshot that began it.

mod apply;
mod folder;
mod ignores;
mod patch;
mod revert;
mod scan;
mod snapshot;
mod store;
mod survey;
#[cfg(test)]
mod tests;
mod tree;
mod watch;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

pub use self::revert::{Direction, Restored};
use self::scan::{Purpose, scan};
use self::snapshot::Snapshot;
use self::store::Store;
pub use self::tree::{Change, Node, Place, Why, outline, some_of};
pub use self::watch::{Watch, changed_since};
use crate::git::Repository;
use crate::storage::{self, OsText};

const FORMAT: u32 = 1;
const RECORD: &str = "checkpoint.json";
const SNAPSHOT: &str = "checkpoint.snapshot";
const STORES: &str = "checkpoints";

/// What checkpoints and comparisons cover.
#[derive(Clone, Debug)]
pub struct Scope {
    /// The workspace, with no symbolic link in its path.
    pub root: PathBuf,
    /// Paths that are passed over: `GOV_DIR`, an agent's own state, the run's own log.
    pub spared: Vec<PathBuf>,
    /// `GOV_DIR`.
    pub state: PathBuf,
}

impl Scope {
    fn spared_places(&self) -> Vec<Place> {
        let inside = self.spared.iter().filter_map(|path| path.strip_prefix(&self.root).ok());
        inside.filter_map(|path| Place::parse(path.as_os_str().as_encoded_bytes())).collect()
    }

    fn store_name(&self) -> Place {
        let hash = blake3::hash(self.root.as_os_str().as_encoded_bytes());
        Place::default().join(hash.to_hex()[..16].as_bytes())
    }

    fn store_folder(&self) -> PathBuf {
        self.state.join(STORES).join(self.store_name().path())
    }

    /// The latest snapshot that any session took here. It is only a cache of hashes, so it may be missing.
    fn latest(&self) -> Snapshot {
        Snapshot::load(&self.store_folder().join("latest")).ok().flatten().unwrap_or_default()
    }

    fn remember(&self, snapshot: &Path) {
        let latest = self.store_folder().join("latest");
        let _ = storage::create_folder(&self.store_folder());
        let _ = fs::remove_file(&latest);
        if fs::hard_link(snapshot, &latest).is_err() && !latest.exists() {
            let _ = fs::copy(snapshot, &latest);
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Record {
    /// In nanoseconds since 1970.
    taken_at: i64,
    root: OsText,
    spared: Vec<OsText>,
    store: Place,
    /// The commit at the start.
    head: Option<String>,
    /// A hash of what was staged at the start.
    staged: Option<tree::Digest>,
    effects: Option<Effects>,
    journal: Option<revert::Journal>,
}

/// What a phase did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effects {
    /// What a revert takes back, in the order of the paths.
    pub changes: Vec<Change>,
    /// What it cannot: changes to paths that the checkpoint leaves out.
    pub left_out: Vec<Change>,
    /// Nested repositories whose history moved.
    pub committed_in: Vec<Place>,
    /// The commits at the start and at the end, if they differ.
    pub moved_head: Option<(Option<String>, Option<String>)>,
    /// Whether the phase changed git's index.
    pub staged: bool,
}

/// What a new checkpoint holds, and what it does not.
pub struct Coverage {
    pub files: usize,
    pub left_out: Vec<(Why, Place)>,
}

pub struct Checkpoint {
    state: PathBuf,
    folder: PathBuf,
    record: Record,
}

impl Checkpoint {
    /// Takes a checkpoint for the session whose folder this is, in place of any earlier one.
    pub fn take(scope: &Scope, folder: &Path) -> anyhow::Result<(Self, Coverage)> {
        let mut store = Store::open(&scope.store_folder())?;
        let (snapshot, (head, staged)) = std::thread::scope(|threads| {
            let git = threads.spawn(|| git_state(&scope.root));
            let snapshot = scan(scope, Purpose::Keep(&store), &scope.latest())?;
            store.commit()?;
            snapshot.save(&folder.join(SNAPSHOT))?;
            anyhow::Ok((snapshot, git.join().unwrap_or_default()))
        })?;
        scope.remember(&folder.join(SNAPSHOT));
        let record = Record {
            taken_at: snapshot.started,
            root: OsText::of(&scope.root),
            spared: scope.spared.iter().map(OsText::of).collect(),
            store: scope.store_name(),
            head,
            staged,
            effects: None,
            journal: None,
        };
        let checkpoint = Self { state: scope.state.clone(), folder: folder.to_owned(), record };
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

    pub fn open(state: &Path, folder: &Path) -> anyhow::Result<Option<Self>> {
        let record = storage::load(&folder.join(RECORD), FORMAT)?;
        Ok(record.map(|record| Self { state: state.to_owned(), folder: folder.to_owned(), record }))
    }

    pub fn taken_at(&self) -> i64 {
        self.record.taken_at
    }

    pub fn root(&self) -> &Path {
        self.record.root.path()
    }

    /// Whether the end of the phase was recorded. If not, it still runs, or `gov` was killed.
    pub fn is_concluded(&self) -> bool {
        self.record.effects.is_some()
    }

    /// Records what the phase did, unless that is done.
    pub fn conclude(&mut self) -> anyhow::Result<Effects> {
        // Held until the record is saved: before that, a prune would not know the new contents.
        let _store = Store::open(&self.store_folder())?;
        let effects = self.effects()?;
        if !self.is_concluded() {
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
        let spared = self.record.spared.iter().map(|path| path.path().to_owned()).collect();
        let scope = Scope { root: self.root().to_owned(), spared, state: self.state.clone() };
        let mut store = Store::open(&self.store_folder())?;
        let after = scan(&scope, Purpose::Conclude(&store), &before)?;
        store.commit()?;

        let (start, (end, staged)) = (self.record.head.clone(), git_state(&scope.root));
        let mut effects = Effects {
            changes: Vec::new(),
            left_out: Vec::new(),
            committed_in: Vec::new(),
            moved_head: (start != end).then_some((start, end)),
            staged: staged != self.record.staged,
        };
        // A nested `.git` is put back only if it was deleted, and taken away only if it is new.
        let mut whole = HashSet::default();
        for change in before.changes(&after) {
            if change.path.name() == b".git" && change.old.is_folder() != change.new.is_folder() {
                whole.insert(change.path.clone());
            }
            match change.path.git_folder().filter(|git| !whole.contains(git)) {
                Some(git) if watch::is_history(&change.path) => {
                    effects.committed_in.push(git.parent())
                }
                Some(_) => {}
                None if change.old.is_kept() || change.new.is_kept() => {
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
        self.state.join(STORES).join(self.record.store.path())
    }

    fn save(&self) -> anyhow::Result<()> {
        storage::save(&self.folder.join(RECORD), FORMAT, &self.record)
    }

    /// The contents that a diff, a revert or an undo may ask for.
    fn needs(&self) -> anyhow::Result<Vec<tree::Digest>> {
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
    let Some(repository) = Repository::at(root) else { return (None, None) };
    (repository.head(), repository.staged().map(|listing| blake3::hash(&listing).into()))
}

/// Drops the stored contents that no session needs any more, and tells how many bytes that freed.
///
/// `sessions` lists the folders of the sessions that remain. It is called with a store locked, so
/// that a checkpoint that is being taken is not missed.
pub fn drop_unneeded(
    state: &Path,
    sessions: impl Fn() -> anyhow::Result<Vec<PathBuf>>,
) -> anyhow::Result<u64> {
    let Ok(stores) = fs::read_dir(state.join(STORES)) else { return Ok(0) };
    let mut freed = 0;
    for folder in stores.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()) {
        let store = Store::open_alone(&folder)?;
        let mut needed = HashSet::default();
        for session in sessions()? {
            let checkpoint = Checkpoint::open(state, &session)?;
            if let Some(checkpoint) = checkpoint.filter(|found| found.store_folder() == folder) {
                needed.extend(checkpoint.needs()?);
            }
        }
        freed +=
            store.retain(&needed).with_context(|| format!("cannot prune {}", folder.display()))?;
    }
    Ok(freed)
}
