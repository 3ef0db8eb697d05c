//! Plans a revert without changing the workspace: the changes to make, and the conflicts with later edits.

use std::collections::BTreeMap;

use anyhow::Context;
use foldhash::{HashMap, HashSet};
use rustix::fs::FileType;

use super::folder::{Cursor, Folder, OnDenied};
use super::record::{Foreign, Move};
use super::snapshot::StatInfo;
use super::store::Store;
use super::tree::{Change, LeftOutReason, Node, RelPath};

#[derive(Default)]
pub struct Wanted {
    /// Sorted by path. They take no account of what is to be moved.
    pub changes: Vec<Change>,
    pub foreign: Vec<Foreign>,
    /// Those of an earlier journal.
    pub moves: Vec<Move>,
    /// Some of the changes may be made already, or half made.
    pub resuming: bool,
    /// A file is written under this name and then renamed, so none is ever half written.
    pub temp_name: RelPath,
}

#[derive(Default)]
pub struct Plan {
    /// From the current state to the wanted one. When resuming, from the state before the first attempt.
    pub changes: Vec<Change>,
    pub moves: Vec<Move>,
    /// What the turn did not create, and stays where it is.
    pub staying: Vec<Foreign>,
    /// The paths that are neither as expected nor as wanted. `changes` would overwrite them.
    pub conflicts: Vec<RelPath>,
    /// The files whose contents were copied into the store, as they were then.
    pub(super) copied: HashMap<RelPath, StatInfo>,
}

impl Plan {
    /// Looks at every wanted path, and copies what is there into the store, so that nothing can be lost.
    pub(super) fn new(root: &Folder, store: &Store, wanted: &Wanted) -> anyhow::Result<Self> {
        let mut planner = Planner {
            cursor: Cursor::new(root),
            store,
            wanted,
            plan: Self::default(),
            changes: BTreeMap::new(),
            vacated: HashSet::default(),
            checked: HashSet::default(),
        };
        let unreadable = |path: &RelPath| format!("cannot read {path}");
        let device = root.metadata()?.device;
        for (number, found) in wanted.foreign.iter().enumerate() {
            let via = format!(".gov-moving-{number}-{}", found.inode);
            let via = RelPath::default().join(via.as_bytes());
            planner.add_move(found, via, device).with_context(|| unreadable(&found.path))?;
        }
        for Move { from, via, to, inode } in wanted.moves.iter().cloned() {
            let found = Foreign { path: from, inode, was: Some(to), move_back: true };
            planner.add_move(&found, via, device).with_context(|| unreadable(&found.path))?;
        }
        for change in &wanted.changes {
            planner.add_wanted(change).with_context(|| unreadable(&change.path))?;
        }
        for Change { path, new, .. } in planner.changes.values().cloned().collect::<Vec<_>>() {
            planner.prepare_ancestors(&path, new.is_stored()).with_context(|| unreadable(&path))?;
            if new.is_stored() && !new.is_folder() {
                planner.empty_folder(&path).with_context(|| unreadable(&path))?;
            }
        }
        for Move { from, to, .. } in planner.plan.moves.clone() {
            planner.prepare_ancestors(&from, false).with_context(|| unreadable(&from))?;
            planner.prepare_ancestors(&to, true).with_context(|| unreadable(&to))?;
        }
        let Planner { mut plan, changes, .. } = planner;
        plan.changes = changes.into_values().collect();
        plan.conflicts.sort();
        plan.conflicts.dedup();
        Ok(plan)
    }
}

struct Planner<'a> {
    cursor: Cursor<'a>,
    store: &'a Store,
    wanted: &'a Wanted,
    plan: Plan,
    changes: BTreeMap<RelPath, Change>,
    /// The paths that the moves free before any change is made.
    vacated: HashSet<RelPath>,
    /// The ancestors that have been seen to be folders.
    checked: HashSet<RelPath>,
}

impl Planner<'_> {
    fn is_vacated(&self, path: &RelPath) -> bool {
        !self.vacated.is_empty()
            && (self.vacated.contains(path)
                || path.ancestors().any(|it| self.vacated.contains(&it)))
    }

    fn read_node(&mut self, path: &RelPath) -> anyhow::Result<Node> {
        if self.is_vacated(path) {
            return Ok(Node::Absent);
        }
        let Some((folder, meta)) = self.cursor.lstat(path)? else { return Ok(Node::Absent) };
        Ok(match meta.kind {
            FileType::Directory => Node::Folder { mode: meta.mode },
            FileType::Symlink => Node::Link(folder.link(path.name())?),
            FileType::RegularFile => {
                let mut file = folder.file(path.name(), &meta, OnDenied::Chmod)?;
                self.plan.copied.insert(path.clone(), meta.stat);
                Node::File { mode: meta.mode, digest: self.store.put(&mut file, meta.stat.size)? }
            }
            _ => Node::LeftOut(LeftOutReason::Special),
        })
    }

    fn add(&mut self, path: &RelPath, old: Node, new: Node) {
        self.changes.insert(path.clone(), Change { path: path.clone(), old, new });
    }

    fn wanted_at(&self, path: &RelPath) -> Option<&Node> {
        let at = self.wanted.changes.binary_search_by(|change| change.path.cmp(path)).ok()?;
        Some(&self.wanted.changes[at].new)
    }

    /// The path, at or above `path`, at which the wanted tree has no room for it.
    fn blocked_at(&self, path: &RelPath) -> Option<RelPath> {
        let is_file = |node: &Node| node.is_stored() && !node.is_folder();
        let above = path.ancestors().find(|above| self.wanted_at(above).is_some_and(is_file));
        above.or_else(|| self.wanted_at(path).is_some_and(Node::is_stored).then(|| path.clone()))
    }

    fn is_free(&mut self, path: &RelPath) -> anyhow::Result<bool> {
        let loses_folder = path.ancestors().any(|it| self.wanted_at(&it) == Some(&Node::Absent));
        let is_taken = self.plan.moves.iter().any(|other| other.to == *path);
        if loses_folder || is_taken || self.blocked_at(path).is_some() {
            return Ok(false);
        }
        Ok(self.wanted_at(path).is_some()
            || self.is_vacated(path)
            || self.cursor.lstat(path)?.is_none())
    }

    /// Moves `found` back if it should and can go there, and else aside if it is in the way.
    fn add_move(&mut self, found: &Foreign, via: RelPath, device: u64) -> anyhow::Result<()> {
        let Foreign { path, inode, was, move_back } = found;
        let is_done = was.as_ref().filter(|_| self.wanted.resuming);
        let places = [path, &via].into_iter().chain(is_done);
        let Some((place, meta)) = self.cursor.find_inode(places, *inode)? else {
            if self.blocked_at(path).is_none() && self.cursor.lstat(path)?.is_some() {
                self.plan.staying.push(found.clone());
            }
            return Ok(());
        };
        let blocked = self.blocked_at(path).or_else(|| (*place == via).then(|| path.clone()));
        let mut to = None;
        if let Some(was) = was.as_ref().filter(|_| *move_back || blocked.is_some())
            && (place == was || self.is_free(was)?)
        {
            to = Some(was.clone());
        } else if let Some(blocked) = blocked {
            let mut number = 0;
            while to.is_none() {
                number += 1;
                let name = &path.name()[..path.name().len().min(200)];
                let end = if number == 1 { ".kept".into() } else { format!(".kept{number}") };
                let aside = blocked.parent().join(&[name, end.as_bytes()].concat());
                let is_taken = self.plan.moves.iter().any(|other| other.to == aside);
                let is_used =
                    self.wanted_at(&aside).is_some() || self.cursor.lstat(&aside)?.is_some();
                to = (!is_taken && !is_used).then_some(aside);
            }
        }
        // Nothing can be renamed out of a file system that is mounted in the workspace.
        match to.filter(|_| meta.device == device) {
            Some(to) => {
                self.vacated.insert(place.clone());
                self.plan.moves.push(Move { from: path.clone(), via, to, inode: *inode });
            }
            None => self.plan.staying.push(found.clone()),
        }
        Ok(())
    }

    fn add_wanted(&mut self, Change { path, old, new }: &Change) -> anyhow::Result<()> {
        // A socket or pipe cannot be recreated.
        let new = if new.is_stored() { new } else { &Node::Absent };
        let now = self.read_node(path)?;
        let half_made = match now {
            Node::Absent => old.is_folder() != new.is_folder(),
            Node::Folder { .. } => old.is_folder() || new.is_folder(),
            _ => false,
        };
        if self.wanted.resuming && (now == *new || half_made) {
            self.add(path, old.clone(), new.clone());
        } else if now != *new {
            if now != *old {
                self.plan.conflicts.push(path.clone());
            }
            self.add(path, now, new.clone());
        }
        Ok(())
    }

    /// `needed` says that they must be folders.
    fn prepare_ancestors(&mut self, path: &RelPath, needed: bool) -> anyhow::Result<()> {
        for path in path.ancestors() {
            if self.checked.contains(&path) || self.changes.contains_key(&path) {
                continue;
            }
            match self.read_node(&path)? {
                // The revert makes it writable for a while, so the journal must record its mode.
                Node::Folder { mode } if mode & 0o700 != 0o700 => {
                    self.add(&path, Node::Folder { mode }, Node::Folder { mode });
                }
                Node::Folder { .. } => drop(self.checked.insert(path)),
                now if needed => {
                    self.plan.conflicts.push(path.clone());
                    self.add(&path, now, Node::Folder { mode: 0o755 });
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Plans to empty a folder that a file is to replace.
    fn empty_folder(&mut self, path: &RelPath) -> anyhow::Result<()> {
        if self.plan.copied.contains_key(path) || self.is_vacated(path) {
            return Ok(());
        }
        let names = match self.cursor.lstat(path)? {
            Some((parent, meta)) if meta.kind.is_dir() => {
                parent.folder(path.name(), &meta, OnDenied::Chmod)?.names()?
            }
            _ => return Ok(()),
        };
        let temp_name = self.wanted.temp_name.bytes();
        for name in names.iter().filter(|name| *name != temp_name) {
            let path = path.join(name);
            let is_planned = self.changes.get(&path).is_some_and(|it| it.new == Node::Absent);
            if !is_planned && !self.is_vacated(&path) {
                self.plan.conflicts.push(path.clone());
                let now = self.read_node(&path)?;
                self.add(&path, now, Node::Absent);
            }
            self.empty_folder(&path)?;
        }
        Ok(())
    }
}
