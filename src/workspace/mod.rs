//! Checkpoints: what the workspace held before a phase, what the phase changed, and how to revert it.
//!
//! Contents go into a store under `GOV_DIR/checkpoints` that the sessions of a workspace share. A
//! session's own folder holds `checkpoint.json`, the snapshot from the phase's start, and past reverts.

mod apply;
mod baseline;
mod changed;
mod effects;
mod folder;
mod foreign;
mod history;
mod identity;
mod ignores;
mod patch;
mod pattern;
mod plan;
mod record;
mod revert;
mod scan;
mod scope;
mod snapshot;
mod store;
#[cfg(test)]
mod tests;
mod tree;

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use foldhash::HashSet;

pub use self::baseline::{Baseline, changed_since};
#[allow(unused_imports)]
pub use self::changed::{ChangeKind, ChangedFile, TurnChanges};
use self::effects::GitState;
use self::folder::FolderId;
pub use self::folder::created;
pub use self::identity::{Likeness, has_listed_files};
pub use self::patch::Binary;
pub use self::plan::Plan;
pub use self::record::{Direction, Effects, Extent, GitRef, Journal, Summary};
use self::record::{FORMAT, Record};
pub use self::revert::{Request, Restored};
use self::scan::{ScanMode, scan};
use self::scope::STORES;
pub use self::scope::Scope;
use self::snapshot::Snapshot;
use self::store::Store;
pub use self::tree::{Change, LeftOutReason, Node, RelPath, changes_to_list};
use crate::storage::{self, OsText};

const RECORD: &str = "checkpoint.json";
const SNAPSHOT: &str = "checkpoint.snapshot";

/// What a new checkpoint holds, and what it does not.
pub struct Coverage {
    pub files: usize,
    pub left_out: Vec<(LeftOutReason, RelPath)>,
    /// The number of entries in the session's history.
    pub earlier: u32,
}

pub struct Checkpoint {
    gov_dir: PathBuf,
    folder: PathBuf,
    record: Record,
    /// The hash of the record's file when it was last read or written.
    saved: Option<blake3::Hash>,
}

impl Checkpoint {
    /// Takes a checkpoint for the session that owns `folder`. An earlier one goes into its history.
    pub fn take(scope: &Scope, folder: &Path) -> anyhow::Result<(Self, Coverage)> {
        let _lock = lock(folder)?;
        let previous = Self::open(&scope.gov_dir, folder)?;
        let earlier = previous.as_ref().map_or(Ok(0), Self::retire)?;
        // The history needs the old store, even if the workspace has another path now.
        let store_name = previous.map_or_else(|| scope.store_name(), |old| old.record.store);
        let mut store = Store::open(&scope.gov_dir.join(STORES).join(store_name.path()))?;
        let (snapshot, git) = std::thread::scope(|threads| {
            let git = threads.spawn(|| GitState::of(&scope.root));
            let snapshot = scan(scope, ScanMode::Start(&store), &scope.latest())?;
            store.commit()?;
            snapshot.save(&folder.join(SNAPSHOT))?;
            anyhow::Ok((snapshot, git.join().unwrap_or_default()))
        })?;
        scope.set_latest(&folder.join(SNAPSHOT));
        let record = Record {
            taken_at: snapshot.started,
            finished_at: None,
            root: OsText::of(&scope.root),
            root_id: FolderId::of(&scope.root),
            excluded: scope.excluded.iter().map(OsText::of).collect(),
            store: store_name,
            head: git.head,
            staged: git.staged,
            refs: git.refs,
            effects: None,
            journal: None,
            earlier,
        };
        let (gov_dir, folder) = (scope.gov_dir.clone(), folder.to_owned());
        let mut checkpoint = Self { gov_dir, folder, record, saved: None };
        checkpoint.save()?;
        snapshot.wait_for_next_tick();
        let mut coverage = Coverage { files: 0, left_out: Vec::new(), earlier };
        for entry in snapshot.entries.into_iter().filter(|entry| entry.path.bytes() != b".git") {
            match entry.node {
                Node::LeftOut(why) => coverage.left_out.push((why, entry.path)),
                Node::Folder { .. } => {}
                _ => coverage.files += usize::from(entry.path.git_folder().is_none()),
            }
        }
        Ok((checkpoint, coverage))
    }

    pub fn open(gov_dir: &Path, folder: &Path) -> anyhow::Result<Option<Self>> {
        let file = folder.join(RECORD);
        let Some(bytes) = storage::read(&file)? else { return Ok(None) };
        Ok(Some(Self {
            gov_dir: gov_dir.to_owned(),
            folder: folder.to_owned(),
            record: storage::parse(&file, FORMAT, &bytes)?,
            saved: Some(blake3::hash(&bytes)),
        }))
    }

    /// Much quicker than [`Self::open`] after a large phase.
    pub fn summary(folder: &Path) -> anyhow::Result<Option<Summary>> {
        storage::load(&folder.join(RECORD), FORMAT)
    }

    pub fn taken_at(&self) -> i64 {
        self.record.taken_at
    }

    pub fn finished_at(&self) -> Option<i64> {
        self.record.finished_at
    }

    pub fn root(&self) -> &Path {
        self.record.root.path()
    }

    /// The folder of its session.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether the end of the phase was recorded. If not, it still runs, or `gov` was killed.
    pub fn is_finished(&self) -> bool {
        self.record.effects.is_some()
    }

    /// Records what the phase has done. Each further call extends the phase to the present.
    pub fn finish(&mut self) -> anyhow::Result<Effects> {
        let _lock = self.lock()?;
        let is_halfway = matches!(self.latest_restore(), Some((_, false)));
        if !self.is_finished() || self.folder.join(SNAPSHOT).exists() && !is_halfway {
            self.extend()?;
        }
        self.effects()
    }

    fn extend(&mut self) -> anyhow::Result<()> {
        // The store stays locked until the record is saved, or a prune could delete the new contents.
        let _store = Store::open(&self.store_folder())?;
        let effects = self.scan_effects()?;
        if let Some(journal) = &self.record.journal {
            if self.is_reverted() && effects.changes.is_empty() {
                return Ok(());
            }
            self.archive(journal)?;
        }
        // An overlay file system gives a folder a new birth time when it is first written to.
        let now = FolderId::of(self.root());
        if now.zip(self.record.root_id).is_some_and(|(now, then)| now.inode == then.inode) {
            self.record.root_id = now;
        }
        (self.record.effects, self.record.journal) = (Some(effects), None);
        self.record.finished_at = Some(snapshot::now());
        self.save()
    }

    /// Gives up extending a finished phase, so that only the contents of what it changed need be kept.
    pub fn close(&self) {
        if self.is_finished() {
            let _ = fs::remove_file(self.folder.join(SNAPSHOT));
        }
    }

    /// What the phase did, or has done so far.
    pub fn effects(&self) -> anyhow::Result<Effects> {
        self.record.effects.clone().map_or_else(|| self.scan_effects(), Ok)
    }

    fn snapshot(&self) -> anyhow::Result<Snapshot> {
        let file = self.folder.join(SNAPSHOT);
        Snapshot::load(&file)?.with_context(|| format!("{} is missing", file.display()))
    }

    fn store_folder(&self) -> PathBuf {
        self.gov_dir.join(STORES).join(self.record.store.path())
    }

    /// Keeps other processes from changing the record, and reads it again if one has.
    fn lock(&mut self) -> anyhow::Result<File> {
        let (lock, file) = (lock(&self.folder)?, self.folder.join(RECORD));
        if let Some(bytes) = storage::read(&file)?
            && let hash = Some(blake3::hash(&bytes))
            && hash != self.saved
        {
            let root = self.root().to_owned();
            (self.record, self.saved) = (storage::parse(&file, FORMAT, &bytes)?, hash);
            self.set_root(&root);
        }
        Ok(lock)
    }

    fn save(&mut self) -> anyhow::Result<()> {
        let bytes = storage::encode(FORMAT, &self.record)?;
        storage::replace(&self.folder.join(RECORD), &bytes)?;
        self.saved = Some(blake3::hash(&bytes));
        Ok(())
    }

    /// The contents that a diff, a revert or an undo may ask for.
    fn needed_digests(&self) -> anyhow::Result<Vec<tree::Digest>> {
        let (history, start) = (self.history()?, Snapshot::load(&self.folder.join(SNAPSHOT))?);
        let effects = self.record.effects.iter();
        let changes = effects.flat_map(|effects| effects.changes.iter().chain(&effects.displaced));
        let changes = changes.chain(history.iter().flat_map(|journal| &journal.changes));
        let at_start = start.iter().flat_map(|start| &start.entries).map(|entry| &entry.node);
        let nodes = changes.flat_map(|change| [&change.old, &change.new]).chain(at_start);
        Ok(nodes.filter_map(Node::digest).collect())
    }
}

fn lock(folder: &Path) -> anyhow::Result<File> {
    storage::create_folder(folder)?;
    let path = folder.join("checkpoint.lock");
    let file = File::options().create(true).append(true).mode(0o600).open(&path);
    let locked = file.and_then(|file| file.lock().map(|()| file));
    locked.with_context(|| format!("cannot lock {}", path.display()))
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
