//! Works out what changed between two snapshots, and what was only moved.

use foldhash::HashSet;

use super::folder::{Cursor, Folder};
use super::foreign::{self, Start};
use super::record::Effects;
use super::snapshot::{Entry, Snapshot};
use super::tree::{Change, LeftOutReason, Node, RelPath};

/// How many ignored folders are named.
const NAMED_FOLDERS: usize = 20;

pub fn compare(
    root: &Folder,
    before: &Snapshot,
    difference: &Snapshot,
    same_inodes: bool,
) -> anyhow::Result<Effects> {
    let changes = before.changes(difference);
    let (mut effects, mut cursor) = (Effects::default(), Cursor::new(root));

    // A nested `.git` is reverted only if it was created, deleted or replaced as a whole.
    let is_whole =
        |it: &&Change| it.path.name() == b".git" && it.old.is_folder() != it.new.is_folder();
    let mut whole: HashSet<_> = changes.iter().filter(is_whole).map(|it| it.path.clone()).collect();
    let mut arrivals = Vec::new();
    let present = || difference.entries.iter().filter(|entry| entry.node != Node::Absent);
    for entry @ Entry { path, node, stat, .. } in present() {
        let old = before.get(path);
        let other_inode = same_inodes && old.is_some_and(|old| old.stat.inode != stat.inode);
        if node.is_folder() && path.name() == b".git" {
            let born = cursor.parent(path)?.and_then(|folder| folder.born(path.name()));
            if other_inode || same_inodes && born.is_some_and(|born| born > before.started) {
                whole.insert(path.clone());
            }
        }
        let replaces = |old: &&Entry| {
            // A file from another file system may be given the inode of the one that it replaces.
            let is_old = same_inodes && stat.modified <= before.started && !node.is_folder();
            (other_inode || is_old)
                && old.node.is_stored()
                && (node.is_folder() || old.node != *node)
        };
        if old.as_ref().is_none_or(replaces) {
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
        start.gone = gone.filter_map(|change| before.get(&change.path)).collect();
    }
    let arrivals = arrivals.iter().map(|(entry, replaces)| (&entry.path, &entry.node, *replaces));
    let foreign = start.find_foreign(&mut cursor, arrivals)?;

    let displaced = foreign.iter().flat_map(|found| before.within(&found.path));
    let displaced = displaced.filter(|entry| entry.node.is_stored());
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
    let is_ignored = |entry: &&Entry| entry.node == Node::LeftOut(LeftOutReason::Ignored);
    let unchanged = before.entries.iter().filter(is_ignored);
    let unchanged = unchanged.filter(|entry| difference.get(&entry.path).is_none());
    let ignored = unchanged.chain(present().filter(is_ignored)).map(|entry| &entry.path);
    let folders = ignored.filter(|path| {
        path.name() != b".git"
            && !foreign::covers(&foreign, path)
            && matches!(cursor.lstat(path), Ok(Some((_, meta))) if meta.kind.is_dir())
    });
    effects.ignored_folders = folders.take(NAMED_FOLDERS).cloned().collect();
    effects.foreign = Some(foreign);
    Ok(effects)
}
