//! Copies of the paths that calls name, where the snapshot has none: ignored, large or outside ones.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use foldhash::HashMap;
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::copier::Allowance;
use super::folder::{Cursor, Folder, Metadata, OnDenied};
use super::snapshot::{self, Entry, StatInfo};
use super::store::Store;
use super::tree::{Change, LeftOutReason, Node, RelPath};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The snapshot leaves it out.
    Uncovered,
    /// There is nothing yet, and the snapshot may leave out what the call makes.
    New,
    /// Someone else has changed it since the snapshot, and no call had named it before.
    Edited,
    /// Someone else has changed it since a call named it.
    EditedAgain,
    /// Someone else had changed it before a command, which may or may not change it too.
    Seen,
}

/// A path as it was before a call.
#[derive(Serialize, Deserialize)]
pub struct Kept {
    pub is_outside: bool,
    pub path: RelPath,
    pub reason: Reason,
    /// In nanoseconds since 1970.
    at: i64,
    /// What is at and below `path`, sorted.
    pub entries: Vec<(RelPath, Node, StatInfo)>,
    /// `entries` has all of it.
    is_whole: bool,
}

impl Kept {
    pub fn seen(Entry { path, node, stat, .. }: Entry, at: i64) -> Self {
        let entries = vec![(path.clone(), node, stat)];
        Self { is_outside: false, path, reason: Reason::Seen, at, entries, is_whole: true }
    }
}

/// Reads paths below one folder, and copies their files into the store.
pub struct Reader<'a> {
    pub top: &'a Folder,
    pub is_outside: bool,
    pub store: &'a Store,
    pub allowance: &'a Allowance,
}

type Known<'a> = HashMap<&'a RelPath, (&'a Node, &'a StatInfo)>;

/// How a kept path has changed.
#[derive(Default)]
pub struct Difference {
    pub changes: Vec<Change>,
    /// The change time of each path that is still there.
    pub times: HashMap<RelPath, StatInfo>,
    /// What changed, and was not kept.
    pub lost: Vec<Change>,
}

impl Reader<'_> {
    pub fn keep(&self, path: &RelPath, reason: Reason) -> Kept {
        let (is_outside, at, entries) = (self.is_outside, snapshot::now(), Vec::new());
        let mut kept = Kept { is_outside, path: path.clone(), reason, at, entries, is_whole: true };
        self.read(&mut kept, path, &Known::default(), true);
        kept
    }

    /// Adds what is at `path`, and with `descend` also what is below it.
    fn read(&self, into: &mut Kept, path: &RelPath, known: &Known, descend: bool) {
        match Cursor::new(self.top).lstat(path) {
            Ok(Some((folder, meta))) => self.visit(into, folder, path, &meta, known, descend),
            Ok(None) => {}
            Err(_) => {
                let stat = StatInfo::default();
                into.entries.push((path.clone(), Node::LeftOut(LeftOutReason::Unreadable), stat));
            }
        }
    }

    fn visit(
        &self,
        into: &mut Kept,
        folder: &Folder,
        path: &RelPath,
        meta: &Metadata,
        known: &Known,
        descend: bool,
    ) {
        let same = known.get(path).filter(|(_, stat)| **stat == meta.stat);
        let node = same.map_or_else(|| self.node(folder, path, meta), |it| Ok(it.0.clone()));
        let node = node.unwrap_or(Node::LeftOut(LeftOutReason::Unreadable));
        let is_entered = descend && node.is_folder();
        into.entries.push((path.clone(), node, meta.stat));
        let mut enter = || {
            let folder = folder.folder(path.name(), meta, OnDenied::Fail)?;
            for name in folder.names()? {
                if self.allowance.is_spent() || into.entries.len() > 10_000 {
                    return Ok(false);
                } else if let Some(meta) = folder.lstat(&name)? {
                    self.visit(into, &folder, &path.join(&name), &meta, known, true);
                }
            }
            io::Result::Ok(true)
        };
        if is_entered && !enter().unwrap_or(false) {
            into.is_whole = false;
        }
    }

    fn node(&self, folder: &Folder, path: &RelPath, meta: &Metadata) -> io::Result<Node> {
        Ok(match meta.kind {
            // Nothing is ever written there.
            _ if !self.is_outside && path.path().starts_with(".git") => {
                Node::LeftOut(LeftOutReason::Ignored)
            }
            FileType::Directory => Node::Folder { mode: meta.mode },
            FileType::Symlink => Node::Link(folder.link(path.name())?),
            FileType::RegularFile if !self.allowance.take(meta.stat.size) => {
                Node::LeftOut(LeftOutReason::TooLarge)
            }
            FileType::RegularFile => {
                let mut file = folder.file(path.name(), meta, OnDenied::Fail)?;
                Node::File { mode: meta.mode, digest: self.store.put(&mut file, meta.stat.size)? }
            }
            _ => Node::LeftOut(LeftOutReason::Special),
        })
    }

    /// What `then` has, as it is now. New paths are found only if all of both could be listed.
    fn read_again(&self, then: &Kept) -> Kept {
        let settled = then.entries.iter().filter(|(.., stat)| stat.is_settled_at(then.at));
        let known: Known = settled.map(|(path, node, stat)| (path, (node, stat))).collect();
        let empty = || Kept { path: then.path.clone(), entries: Vec::new(), ..*then };
        let mut now = empty();
        if then.is_whole {
            self.read(&mut now, &then.path, &known, true);
        }
        if !now.is_whole {
            now = empty();
            let afresh = Reader { allowance: &Allowance::default(), ..*self };
            then.entries.iter().for_each(|(path, ..)| afresh.read(&mut now, path, &known, false));
        }
        now
    }

    pub fn compare(&self, then: &Kept) -> Difference {
        let now = self.read_again(then);
        let mut sides = BTreeMap::<&RelPath, [Option<(&Node, &StatInfo)>; 2]>::new();
        for (side, kept) in [then, &now].into_iter().enumerate() {
            for (path, node, stat) in &kept.entries {
                sides.entry(path).or_default()[side] = Some((node, stat));
            }
        }
        let mut found = Difference::default();
        for (path, [old, new]) in sides {
            let node = |side: Option<(&Node, _)>| side.map_or(Node::Absent, |it| it.0.clone());
            let change = Change { path: path.clone(), old: node(old), new: node(new) };
            let is_untouched = old.map(|it| it.1) == new.map(|it| it.1);
            found.times.extend(new.map(|(_, stat)| (path.clone(), *stat)));
            if *path == then.path && !then.is_whole && !is_untouched {
                let new = Node::LeftOut(LeftOutReason::TooLarge);
                let new = if change.new == Node::Absent { Node::Absent } else { new };
                found.lost.push(Change { new, ..change.clone() });
            }
            match (&change.old, &change.new) {
                (Node::LeftOut(_), _) | (_, Node::LeftOut(_)) if is_untouched => {}
                (Node::LeftOut(LeftOutReason::Special), _) => {}
                (Node::Absent, Node::LeftOut(LeftOutReason::Special)) => {}
                (Node::LeftOut(_), _) | (Node::Absent, Node::LeftOut(_)) => found.lost.push(change),
                (old, new) if old == new => {}
                _ => found.changes.push(change),
            }
        }
        // What is put back needs the folders above it.
        let mut cursor = Cursor::new(self.top);
        for path in then.path.ancestors().filter(|_| !then.entries.is_empty()) {
            if let Ok(None) = cursor.lstat(&path) {
                found.changes.push(Change {
                    path,
                    old: Node::Folder { mode: 0o755 },
                    new: Node::Absent,
                });
            }
        }
        found
    }
}

/// The highest folder above `path` that is missing, or else `path`.
pub fn first_missing(top: &Path, path: &RelPath) -> RelPath {
    let is_missing = |above: &RelPath| top.join(above.path()).symlink_metadata().is_err();
    path.ancestors().find(is_missing).unwrap_or_else(|| path.clone())
}
