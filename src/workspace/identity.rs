//! Recognises a session's workspace, which may have been renamed, or replaced by another folder.

use std::path::{Path, PathBuf};

use anyhow::bail;

use super::folder::{Cursor, Folder, FolderId, OnDenied};
use super::foreign::is_same;
use super::listing::Listing;
use super::record::Root;
use super::snapshot::Entry;
use super::store;
use super::tree::{Change, Node, RelPath};
use crate::git;
use crate::storage::OsText;

/// How many files are compared at most.
const SAMPLE: usize = 200;

impl Root {
    pub fn of(path: &Path) -> Self {
        let commits = Vec::from_iter(git::head(path));
        Self { path: OsText::of(path), id: FolderId::of(path), commits }
    }

    /// Whether it was `folder`, under that name or another.
    pub fn is(&self, folder: &Path) -> bool {
        self.path.path() == folder || self.id.is_some_and(|id| id.is(folder))
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.path == other.path || self.id.is_some() && self.id == other.id
    }

    /// Where the workspace is now. If it was renamed, `current` must be in it. `changes` were made in it.
    pub fn locate(&self, current: &Path, changes: &[Change]) -> anyhow::Result<PathBuf> {
        let root = self.path.path();
        let found = match self.id {
            Some(id) => {
                let mut folders = [root].into_iter().chain(current.ancestors());
                // A restored backup or a later CI job has other inodes at the same path.
                let is_restored = || {
                    git::head(root).is_some_and(|head| self.commits.contains(&head))
                        || has_changes(root, changes)
                        || root.read_dir().is_ok_and(|mut entries| entries.next().is_none())
                };
                folders.find(|folder| id.is(folder)).or_else(|| is_restored().then_some(root))
            }
            None if root.is_dir() => Some(root),
            None => current.ancestors().find(|folder| has_changes(folder, changes)),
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
        Ok(found.to_owned())
    }
}

/// Whether `folder` holds the files that `changes` left, or those from before.
fn has_changes(folder: &Path, changes: &[Change]) -> bool {
    let Ok(root) = Folder::root(folder) else { return false };
    let has_side = |side: fn(&Change) -> &Node| {
        let files = changes.iter().filter(|change| side(change).digest().is_some());
        let (mut files, mut cursor) = (files.take(SAMPLE).peekable(), Cursor::new(&root));
        files.peek().is_some() && files.all(|it| has_contents(&mut cursor, &it.path, side(it)))
    };
    has_side(|change| &change.new) || has_side(|change| &change.old)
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
    let (Ok(Listing { snapshot: then, .. }), Ok(root)) =
        (Listing::load(listing), Folder::root(folder))
    else {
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
