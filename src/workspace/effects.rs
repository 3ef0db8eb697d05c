//! Works out what a phase did, from the snapshot at its start and a scan of the workspace.

use std::path::Path;

use foldhash::HashSet;

use super::Checkpoint;
use super::folder::{Cursor, Folder, FolderId};
use super::foreign::{self, Start};
use super::record::{Effects, GitRef};
use super::scan::{ScanMode, scan};
use super::scope::Scope;
use super::snapshot::{Entry, Snapshot};
use super::store::Store;
use super::tree::{Change, Digest, LeftOutReason, Node, RelPath};
use crate::git::{self, Repository};

#[derive(Default)]
pub struct GitState {
    pub head: Option<String>,
    /// A hash of what is staged.
    pub staged: Option<Digest>,
    pub refs: Vec<GitRef>,
}

impl GitState {
    pub fn of(root: &Path) -> Self {
        let Some(repository) = Repository::at(root) else { return Self::default() };
        let refs = repository.saved_commits().into_iter();
        Self {
            head: git::head(root),
            staged: repository.staged().map(|listing| blake3::hash(&listing).into()),
            refs: refs.map(|(name, commit)| GitRef { name, commit }).collect(),
        }
    }
}

impl Checkpoint {
    pub(super) fn scan_effects(&self) -> anyhow::Result<Effects> {
        let before = self.snapshot()?;
        let excluded = self.record.excluded.iter().map(|path| path.path().to_owned()).collect();
        let scope = Scope { root: self.root().to_owned(), excluded, gov_dir: self.gov_dir.clone() };
        let mut store = Store::open(&self.store_folder())?;
        let mut after = scan(&scope, ScanMode::Finish(&store), &before)?;
        store.commit()?;
        if self.record.root_id.is_none() {
            // A snapshot of that age does not list the workspace's own `.git`.
            after.entries.retain(|entry| entry.path.bytes() != b".git");
        }
        let ids = self.record.root_id.zip(FolderId::of(self.root()));
        let same_inodes = ids.is_some_and(|(then, now)| then.inode == now.inode);
        let root = Folder::root(self.root())?;
        let mut effects = compare(&root, &before, &after, same_inodes)?;

        // If the phase moved `.git`, a revert moves it back, so it is compared where it is now.
        let moved_git = effects
            .moved_in()
            .find(|found| found.was.as_ref().is_some_and(|was| was.bytes() == b".git"));
        let top = self.root().join(moved_git.map(|it| it.path.parent()).unwrap_or_default().path());
        let (start, end) = (self.record.head.clone(), GitState::of(&top));
        effects.moved_head = (start != end.head).then_some((start, end.head));
        effects.staged = end.staged != self.record.staged;
        effects.lost_refs = lost_refs(&top, &self.record.refs, &end.refs);
        Ok(effects)
    }
}

fn compare(
    root: &Folder,
    before: &Snapshot,
    after: &Snapshot,
    same_inodes: bool,
) -> anyhow::Result<Effects> {
    let (index, changes) = (before.index(), before.changes(after));
    let (mut effects, mut cursor) = (Effects::default(), Cursor::new(root));

    // A nested `.git` is reverted only if it was created, deleted or replaced as a whole.
    let is_whole =
        |it: &&Change| it.path.name() == b".git" && it.old.is_folder() != it.new.is_folder();
    let mut whole: HashSet<_> = changes.iter().filter(is_whole).map(|it| it.path.clone()).collect();
    let mut arrivals = Vec::new();
    for entry @ Entry { path, node, stat } in &after.entries {
        let old = index.get(path);
        let other_inode = same_inodes && old.is_some_and(|old| old.stat.inode != stat.inode);
        if node.is_folder() && path.name() == b".git" {
            let born = cursor.parent(path)?.and_then(|folder| folder.born(path.name()));
            if other_inode || same_inodes && born.is_some_and(|born| born > before.started) {
                whole.insert(path.clone());
            }
        }
        if *node == Node::LeftOut(LeftOutReason::Ignored)
            && path.name() != b".git"
            && cursor.lstat(path)?.is_some_and(|(_, meta)| meta.kind.is_dir())
        {
            effects.ignored_folders.push(path.clone());
        }
        let replaces = |old: &&Entry| {
            // A file from another file system may be given the inode of the one that it replaces.
            let is_old = same_inodes && stat.modified <= before.started && !node.is_folder();
            (other_inode || is_old)
                && old.node.is_stored()
                && (node.is_folder() || old.node != *node)
        };
        if old.is_none_or(replaces) {
            arrivals.push((entry, old.is_some()));
        }
    }
    let is_reverted = |path: &RelPath| path.git_folder().is_none_or(|git| whole.contains(&git));
    for change in changes {
        if !is_reverted(&change.path) {
            let git = change.path.git_folder().filter(|_| change.path.is_git_history());
            effects.committed_in.extend(git.map(|git| git.parent()));
        } else if change.old.is_stored() || change.new.is_stored() {
            effects.changes.push(change);
        } else {
            effects.left_out.push(change);
        }
    }
    effects.committed_in.dedup();

    arrivals.retain(|(entry, _)| is_reverted(&entry.path));
    let stored = || before.entries.iter().filter(|entry| entry.node.is_stored());
    let mut start = Start::new(before.started);
    if !arrivals.is_empty() {
        let restorable = || stored().filter(|entry| is_reverted(&entry.path));
        start.inodes = same_inodes.then(|| restorable().map(|entry| entry.stat.inode).collect());
        start.add_contents(restorable().map(|entry| &entry.node));
        let gone = effects.left_out.iter().filter(|change| change.new == Node::Absent);
        start.gone = gone.filter_map(|change| index.get(&change.path).copied()).collect();
    }
    let arrivals = arrivals.iter().map(|(entry, replaces)| (&entry.path, &entry.node, *replaces));
    let foreign = start.find_foreign(&mut cursor, arrivals)?;

    let displaced = stored().filter(|entry| foreign::covers(&foreign, &entry.path));
    let deletion = |entry: &Entry| Change {
        path: entry.path.clone(),
        old: entry.node.clone(),
        new: Node::Absent,
    };
    effects.displaced = displaced.map(deletion).collect();
    let moved: HashSet<_> = foreign.iter().filter_map(|found| found.was.as_ref()).collect();
    effects.left_out.retain(|change| match change.new {
        Node::Absent => !moved.contains(&change.path),
        _ => !foreign::covers(&foreign, &change.path),
    });
    effects.ignored_folders.retain(|path| !foreign::covers(&foreign, path));
    effects.foreign = Some(foreign);
    Ok(effects)
}

fn lost_refs(root: &Path, start: &[GitRef], end: &[GitRef]) -> Vec<GitRef> {
    let Some(repository) = Repository::at(root) else { return Vec::new() };
    let kept: HashSet<_> = end.iter().map(|it| (&it.name, &it.commit)).collect();
    let advanced = |old: &GitRef| {
        let now = end.iter().find(|now| now.name == old.name && now.name != git::STASH);
        now.is_some_and(|now| repository.is_ancestor(&old.commit, &now.commit))
    };
    let lost = start.iter().filter(|old| !kept.contains(&(&old.name, &old.commit)));
    lost.filter(|old| !advanced(old)).cloned().collect()
}
