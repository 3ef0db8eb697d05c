//! Recognises a session's workspace, which may have been renamed, or replaced by another folder.

use std::path::{Path, PathBuf};

use anyhow::bail;

use super::Checkpoint;
use super::folder::{Cursor, Folder, FolderId, OnDenied};
use super::foreign::is_same;
use super::record::Summary;
use super::snapshot::{Entry, Snapshot};
use super::store;
use super::tree::{Node, RelPath};
use crate::git;
use crate::storage::OsText;

/// How many files are compared at most.
const SAMPLE: usize = 200;

impl Summary {
    /// Whether it was taken in `folder`, under that name or another.
    pub fn was_taken_in(&self, folder: &Path) -> bool {
        self.root_id.is_some_and(|id| id.is(folder))
    }
}

impl Checkpoint {
    /// Makes sure that [`Self::root`] is the workspace. If it was renamed, `current` must be in it.
    pub fn locate(&mut self, current: &Path) -> anyhow::Result<()> {
        let root = self.root().to_owned();
        let found = match self.record.root_id {
            Some(id) => {
                let mut folders = [&*root].into_iter().chain(current.ancestors());
                // A restored backup or a later CI job has other inodes at the same path.
                let restored =
                    || (self.has_commit(&root) || self.has_changes(&root)).then_some(&*root);
                folders.find(|folder| id.is(folder)).or_else(restored)
            }
            None if root.is_dir() => Some(&*root),
            None => current.ancestors().find(|folder| self.has_changes(folder)),
        };
        let Some(found) = found else {
            let fate = if root.exists() { "is another folder now" } else { "is gone" };
            bail!(
                "nothing was touched: the session's workspace {} {fate}, and {} cannot be shown to be it. \
                 If it was renamed, run this in it",
                root.display(),
                current.display()
            );
        };
        if self.record.root_id.is_some_and(|id| !id.is(found)) && self.is_finished() {
            self.record.root_id = FolderId::of(found);
        }
        self.set_root(found);
        Ok(())
    }

    pub(super) fn set_root(&mut self, root: &Path) {
        let old = std::mem::replace(&mut self.record.root, OsText::of(root));
        for path in &mut self.record.excluded {
            if let Ok(inside) = path.path().strip_prefix(old.path()) {
                *path =
                    OsText::of(root.components().chain(inside.components()).collect::<PathBuf>());
            }
        }
    }

    fn has_commit(&self, folder: &Path) -> bool {
        let moved = self.record.effects.as_ref().and_then(|effects| effects.moved_head.as_ref());
        let head = git::head(folder);
        head.is_some() && (head == self.record.head || moved.is_some_and(|(_, end)| *end == head))
    }

    /// Whether `folder` holds the files that the phase, or the latest revert, left.
    fn has_changes(&self, folder: &Path) -> bool {
        let journal = self.record.journal.as_ref().map(|journal| &journal.changes);
        let changes = journal.or(self.record.effects.as_ref().map(|effects| &effects.changes));
        let files = changes.into_iter().flatten().filter(|change| change.new.digest().is_some());
        let mut files = files.take(SAMPLE).peekable();
        let Ok(root) = Folder::root(folder) else { return false };
        let mut cursor = Cursor::new(&root);
        files.peek().is_some() && files.all(|it| has_contents(&mut cursor, &it.path, &it.new))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    /// The very files, as after a rename.
    Inodes,
    /// Files with the same contents, as in a copy.
    Contents,
}

/// Whether `folder` holds most of the files of a stored listing.
pub fn has_listed_files(folder: &Path, listing: &Path, likeness: Likeness) -> bool {
    let (Ok(Some(then)), Ok(root)) = (Snapshot::load(listing), Folder::root(folder)) else {
        return false;
    };
    let files: Vec<_> = then.entries.iter().filter(|entry| entry.node.digest().is_some()).collect();
    let sample = files.iter().step_by(files.len() / SAMPLE + 1);
    let mut cursor = Cursor::new(&root);
    let mut is_there = |entry: &Entry| match likeness {
        Likeness::Contents => has_contents(&mut cursor, &entry.path, &entry.node),
        Likeness::Inodes => {
            cursor.lstat(&entry.path).ok().flatten().is_some_and(|(parent, meta)| {
                is_same(entry, then.started, &entry.path, &meta, parent.born(entry.path.name()))
            })
        }
    };
    sample.clone().filter(|entry| is_there(entry)).count() * 2 > sample.count()
}

fn has_contents(cursor: &mut Cursor, path: &RelPath, node: &Node) -> bool {
    let mut digest = || {
        let (folder, meta) = cursor.lstat(path).ok()?.filter(|(_, meta)| meta.kind.is_file())?;
        let mut file = folder.file(path.name(), &meta, OnDenied::Fail).ok()?;
        store::digest_of(&mut file).ok()
    };
    digest() == node.digest()
}
