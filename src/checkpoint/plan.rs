//! Plans a revert without changing the workspace: the changes to make, and the conflicts with later edits.

use std::collections::BTreeMap;

use anyhow::Context;
use rustix::fs::FileType;

use super::apply::TEMP_NAME;
use super::folder::{Folder, OnDenied};
use super::store::Store;
use super::tree::{Change, LeftOutReason, Node, RelPath};

pub struct Plan {
    /// From the current state to the wanted one. When resuming, from the state before the first attempt.
    pub changes: Vec<Change>,
    /// The paths that are neither as expected nor as wanted. `changes` would overwrite them.
    pub conflicts: Vec<RelPath>,
}

impl Plan {
    /// Looks at every path of `wanted`, and copies what is there into the store, so that nothing can be lost.
    /// `resuming` says that some of the changes may be made already, or half made.
    pub fn new(
        root: &Folder,
        store: &Store,
        wanted: &[Change],
        resuming: bool,
    ) -> anyhow::Result<Self> {
        let mut planner =
            Planner { root, store, changes: BTreeMap::new(), conflicts: Vec::new(), resuming };
        for change in wanted {
            planner.add_wanted(change).with_context(|| format!("cannot read {}", change.path))?;
        }
        for change in planner.changes.values().cloned().collect::<Vec<_>>() {
            planner
                .remove_obstacles(&change)
                .with_context(|| format!("cannot read {}", change.path))?;
        }
        let Planner { changes, mut conflicts, .. } = planner;
        conflicts.sort();
        conflicts.dedup();
        Ok(Self { changes: changes.into_values().collect(), conflicts })
    }
}

struct Planner<'a> {
    root: &'a Folder,
    store: &'a Store,
    changes: BTreeMap<RelPath, Change>,
    conflicts: Vec<RelPath>,
    resuming: bool,
}

impl Planner<'_> {
    fn read_node(&self, path: &RelPath) -> anyhow::Result<Node> {
        let Some(folder) = self.root.descend(&path.parent())? else { return Ok(Node::Absent) };
        let Some(meta) = folder.lstat(path.name())? else { return Ok(Node::Absent) };
        Ok(match meta.kind {
            FileType::Directory => Node::Folder { mode: meta.mode },
            FileType::Symlink => Node::Link(folder.link(path.name())?),
            FileType::RegularFile => {
                let mut file = folder.file(path.name(), &meta, OnDenied::Chmod)?;
                Node::File { mode: meta.mode, digest: self.store.put(&mut file, meta.stat.size)? }
            }
            _ => Node::LeftOut(LeftOutReason::Special),
        })
    }

    fn add(&mut self, path: &RelPath, old: Node, new: Node) {
        self.changes.insert(path.clone(), Change { path: path.clone(), old, new });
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
        if self.resuming && (now == *new || half_made) {
            self.add(path, old.clone(), new.clone());
        } else if now != *new {
            if now != *old {
                self.conflicts.push(path.clone());
            }
            self.add(path, now, new.clone());
        }
        Ok(())
    }

    fn remove_obstacles(&mut self, change: &Change) -> anyhow::Result<()> {
        for path in change.path.ancestors() {
            if self.changes.contains_key(&path) {
                continue;
            }
            match self.read_node(&path)? {
                // The revert makes it writable for a while, so the journal must record its mode.
                Node::Folder { mode } if mode & 0o700 != 0o700 => {
                    self.add(&path, Node::Folder { mode }, Node::Folder { mode });
                }
                now if !now.is_folder() && change.new.is_stored() => {
                    self.conflicts.push(path.clone());
                    self.add(&path, now, Node::Folder { mode: 0o755 });
                }
                _ => {}
            }
        }
        if change.new.is_stored() && !change.new.is_folder() {
            self.empty_folder(&change.path)?;
        }
        Ok(())
    }

    /// Plans to empty a folder that a file is to replace.
    fn empty_folder(&mut self, path: &RelPath) -> anyhow::Result<()> {
        let Some(folder) = self.root.descend(path)? else { return Ok(()) };
        for name in folder.names()?.iter().filter(|name| *name != TEMP_NAME) {
            let path = path.join(name);
            if self.changes.get(&path).is_none_or(|change| change.new != Node::Absent) {
                self.conflicts.push(path.clone());
                self.add(&path, self.read_node(&path)?, Node::Absent);
            }
            self.empty_folder(&path)?;
        }
        Ok(())
    }
}
