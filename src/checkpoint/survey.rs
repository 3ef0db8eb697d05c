//! The first half of a revert, which changes nothing: what is there now, and what stands in the way.

use std::collections::BTreeMap;

use anyhow::Context;
use rustix::fs::FileType;

use super::apply::SCRATCH;
use super::folder::{Folder, Locked};
use super::store::Store;
use super::tree::{Change, Node, Place, Why};

pub struct Survey {
    /// From what is there, or was before an attempt that was cut short, to what is wanted.
    pub changes: Vec<Change>,
    /// The paths that are neither as expected nor as wanted. `changes` would overwrite them.
    pub conflicts: Vec<Place>,
}

/// Looks at every path of `wanted`, and copies what is there into the store, so that nothing can be lost.
/// `resuming` says that some of the changes may be made already, or half made.
pub fn survey(
    root: &Folder,
    store: &Store,
    wanted: &[Change],
    resuming: bool,
) -> anyhow::Result<Survey> {
    let mut surveyor =
        Surveyor { root, store, changes: BTreeMap::new(), conflicts: Vec::new(), resuming };
    for change in wanted {
        surveyor.consider(change).with_context(|| format!("cannot read {}", change.path))?;
    }
    for change in surveyor.changes.values().cloned().collect::<Vec<_>>() {
        surveyor.make_room(&change).with_context(|| format!("cannot read {}", change.path))?;
    }
    let Surveyor { changes, mut conflicts, .. } = surveyor;
    conflicts.sort();
    conflicts.dedup();
    Ok(Survey { changes: changes.into_values().collect(), conflicts })
}

struct Surveyor<'a> {
    root: &'a Folder,
    store: &'a Store,
    changes: BTreeMap<Place, Change>,
    conflicts: Vec<Place>,
    resuming: bool,
}

impl Surveyor<'_> {
    fn look(&self, path: &Place) -> anyhow::Result<Node> {
        let Some(folder) = self.root.descend(&path.parent())? else { return Ok(Node::Absent) };
        let Some(found) = folder.find(path.name())? else { return Ok(Node::Absent) };
        Ok(match found.kind {
            FileType::Directory => Node::Folder { mode: found.mode },
            FileType::Symlink => Node::Link(folder.link(path.name())?),
            FileType::RegularFile => {
                let mut file = folder.file(path.name(), &found, Locked::Open)?;
                Node::File {
                    mode: found.mode,
                    digest: self.store.put(&mut file, found.stamp.size)?,
                }
            }
            _ => Node::LeftOut(Why::Special),
        })
    }

    fn plan(&mut self, path: &Place, old: Node, new: Node) {
        self.changes.insert(path.clone(), Change { path: path.clone(), old, new });
    }

    fn consider(&mut self, Change { path, old, new }: &Change) -> anyhow::Result<()> {
        // A socket or pipe cannot be made again.
        let new = if new.is_kept() { new } else { &Node::Absent };
        let now = self.look(path)?;
        let half_made = match now {
            Node::Absent => old.is_folder() != new.is_folder(),
            Node::Folder { .. } => old.is_folder() || new.is_folder(),
            _ => false,
        };
        if self.resuming && (now == *new || half_made) {
            self.plan(path, old.clone(), new.clone());
        } else if now != *new {
            if now != *old {
                self.conflicts.push(path.clone());
            }
            self.plan(path, now, new.clone());
        }
        Ok(())
    }

    fn make_room(&mut self, change: &Change) -> anyhow::Result<()> {
        for path in change.path.ancestors() {
            if self.changes.contains_key(&path) {
                continue;
            }
            match self.look(&path)? {
                // It is opened for the time of the revert, and the journal has to remember its mode.
                Node::Folder { mode } if mode & 0o700 != 0o700 => {
                    self.plan(&path, Node::Folder { mode }, Node::Folder { mode });
                }
                now if !now.is_folder() && change.new.is_kept() => {
                    self.conflicts.push(path.clone());
                    self.plan(&path, now, Node::Folder { mode: 0o755 });
                }
                _ => {}
            }
        }
        if change.new.is_kept() && !change.new.is_folder() {
            self.clear(&change.path)?;
        }
        Ok(())
    }

    /// Plans to remove all that is in a folder whose place a file needs.
    fn clear(&mut self, path: &Place) -> anyhow::Result<()> {
        let Some(folder) = self.root.descend(path)? else { return Ok(()) };
        for name in folder.names()?.iter().filter(|name| *name != SCRATCH) {
            let path = path.join(name);
            if self.changes.get(&path).is_none_or(|change| change.new != Node::Absent) {
                self.conflicts.push(path.clone());
                self.plan(&path, self.look(&path)?, Node::Absent);
            }
            self.clear(&path)?;
        }
        Ok(())
    }
}
