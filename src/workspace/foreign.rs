//! Tells what a turn created from what it only moved: something ignored, or from outside the workspace.
//! The snapshot has no copy of the latter, so a revert must not delete it.
//!
//! A rename keeps a file's inode and birth time. A move between file systems keeps its modification time.

use std::io;

use foldhash::{HashMap, HashSet};

use super::folder::{Cursor, Metadata};
use super::record::Foreign;
use super::snapshot::Entry;
use super::tree::{Node, RelPath};

/// What is known of the workspace at the start of the turn.
pub struct Start<'a> {
    time: i64,
    /// The inodes of what a revert can restore, if they can be compared with today's.
    pub inodes: Option<HashSet<u64>>,
    contents: HashSet<&'a [u8]>,
    /// What the snapshot left out, and is no longer at its path.
    pub gone: Vec<&'a Entry>,
}

struct Arrival<'a> {
    path: &'a RelPath,
    node: &'a Node,
    /// The snapshot holds something else at this path.
    replaces: bool,
    meta: Metadata,
    born: Option<i64>,
}

impl<'a> Start<'a> {
    pub fn new(time: i64) -> Self {
        Self { time, inodes: None, contents: HashSet::default(), gone: Vec::new() }
    }

    pub fn add_contents(&mut self, nodes: impl Iterator<Item = &'a Node>) {
        self.contents.extend(nodes.filter_map(contents));
    }

    /// `paths` are sorted. Each is new, or has another inode than the entry that it replaces.
    pub fn find_foreign<'b>(
        &self,
        cursor: &mut Cursor,
        paths: impl Iterator<Item = (&'b RelPath, &'b Node, bool)>,
    ) -> io::Result<Vec<Foreign>> {
        let (mut arrivals, mut names) = (Vec::new(), HashMap::<u64, u64>::default());
        for (path, node, replaces) in paths {
            let Some((folder, meta)) = cursor.lstat(path)? else { continue };
            arrivals.push(Arrival { path, node, replaces, meta, born: folder.born(path.name()) });
            *names.entry(meta.stat.inode).or_default() += 1;
        }
        let mut gone: HashMap<_, _> = self.gone.iter().map(|it| (it.stat.inode, *it)).collect();
        let mut origin = |new: &Arrival| {
            let old = *gone.get(&new.meta.stat.inode)?;
            is_same(old, self.time, new.path, &new.meta, new.born)
                .then(|| gone.remove(&old.stat.inode))?
        };
        let origins: Vec<_> = arrivals.iter().map(&mut origin).collect();
        // An editor that saves by renaming gives a moved file a new inode, but leaves it its name.
        let missing: HashSet<_> = gone.values().map(|entry| entry.path.name()).collect();

        let mut found = Vec::<Foreign>::new();
        for (new, was) in arrivals.iter().zip(origins) {
            if found.last().is_some_and(|last| new.path.starts_with(&last.path)) {
                continue;
            }
            let inode = new.meta.stat.inode;
            if was.is_some() || self.is_foreign(new, names[&inode], &missing) {
                let was = was.map(|entry| entry.path.clone());
                let kept_name = was.as_ref().is_some_and(|was| was.name() == new.path.name());
                let move_back = kept_name || was.is_some() && new.meta.kind.is_dir();
                found.push(Foreign { path: new.path.clone(), inode, was, move_back });
            }
        }
        Ok(found)
    }

    /// `names` is the number of arrivals with its inode.
    fn is_foreign(&self, new: &Arrival, names: u64, missing: &HashSet<&[u8]>) -> bool {
        let (stat, is_folder) = (new.meta.stat, new.meta.kind.is_dir());
        let is_copy = contents(new.node).is_some_and(|it| self.contents.contains(it));
        let has_old_contents = stat.modified <= self.time;
        if !new.born.map_or(has_old_contents, |born| born <= self.time) {
            let is_namesake = !new.replaces && missing.contains(new.path.name());
            return new.node.is_stored()
                && !is_copy
                && (has_old_contents && !is_folder || is_namesake);
        }
        // A rename sets the change time. Without one, the file system has only numbered its inodes anew.
        let never_moved = new.replaces && stat.changed <= self.time;
        let is_held = self.inodes.as_ref().is_some_and(|inodes| inodes.contains(&stat.inode))
            || is_copy && (self.inodes.is_none() || new.born.is_none());
        let has_other_name = !is_folder && new.meta.links > names;
        !(never_moved || is_held || has_other_name)
    }
}

fn contents(node: &Node) -> Option<&[u8]> {
    match node {
        Node::File { digest, .. } => Some(&digest.0),
        Node::Link(target) => Some(target.0.as_encoded_bytes()),
        Node::Absent | Node::Folder { .. } | Node::LeftOut(_) => None,
    }
}

/// Whether what is at `path` is `old`, which a scan saw at `start`. Inodes are used again after a deletion.
pub fn is_same(old: &Entry, start: i64, path: &RelPath, now: &Metadata, born: Option<i64>) -> bool {
    let is_alike = || old.stat.modified == now.stat.modified || old.path.name() == path.name();
    old.stat.inode == now.stat.inode && born.map_or_else(is_alike, |born| born <= start)
}

/// Whether `path` is one of `foreign`, or inside one.
pub fn covers(foreign: &[Foreign], path: &RelPath) -> bool {
    let before = &foreign[..foreign.partition_point(|found| found.path <= *path)];
    before.last().is_some_and(|found| path.starts_with(&found.path))
}
