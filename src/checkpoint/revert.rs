//! Reverts a phase, or undoes the revert. A journal is written first, so either can resume after a crash.

use std::io;

use anyhow::{Context, bail};

use super::folder::Folder;
use super::plan::Plan;
use super::store::Store;
use super::tree::{Change, RelPath};
use super::{Checkpoint, Direction, Journal, apply};
use crate::text;

pub struct Restored {
    pub changes: Vec<Change>,
    /// Paths that had been edited since, and were overwritten by force.
    pub overwritten: Vec<RelPath>,
    /// Folders that the phase created, and that stay because they now hold other files.
    pub kept_folders: Vec<RelPath>,
}

impl Checkpoint {
    /// The direction of the latest revert or undo, and whether it ran to its end.
    pub fn latest_restore(&self) -> Option<(Direction, bool)> {
        self.record.journal.as_ref().map(|journal| (journal.direction, journal.finished))
    }

    /// Returns `None` if the workspace is in that state already.
    pub fn restore(
        &mut self,
        direction: Direction,
        force: bool,
    ) -> anyhow::Result<Option<Restored>> {
        let (wanted, resuming): (Vec<Change>, _) = match &self.record.journal {
            None if direction == Direction::Undo => return Ok(None),
            None => (self.finish()?.changes.iter().map(Change::reversed).collect(), false),
            Some(last) if last.direction != direction => {
                (last.changes.iter().map(Change::reversed).collect(), !last.finished)
            }
            Some(last) if last.finished => return Ok(None),
            Some(last) => (last.changes.clone(), true),
        };
        let root = self.record.root.path();
        let root = Folder::root(root).with_context(|| format!("cannot open {}", root.display()))?;
        let mut store = Store::open(&self.store_folder())?;
        let plan = Plan::new(&root, &store, &wanted, resuming)?;
        if !plan.conflicts.is_empty() && !force {
            let (since, command) = match direction {
                Direction::Revert => ("the phase ended", "gov revert --force"),
                Direction::Undo => ("the revert", "gov revert --undo --force"),
            };
            bail!(
                "nothing was touched, because these have changed since {since}: {}\n\
                 `{command}` overwrites them, and can itself be taken back",
                text::short_list(&plan.conflicts, 20)
            );
        }
        store.commit()?;
        for Change { path, new, .. } in &plan.changes {
            let intact = new.digest().map(|digest| store.get(&digest, &mut io::sink())).transpose();
            intact.with_context(|| format!("nothing was touched: cannot restore {path}"))?;
        }
        let mut journal = Journal { direction, finished: false, changes: plan.changes };
        self.record.journal = Some(journal.clone());
        self.save()?;
        let kept_folders = apply::apply(&root, &store, &journal.changes).context(
            "stopped halfway, with nothing lost. Run `gov revert` or `gov revert --undo` once this is mended",
        )?;
        journal.finished = true;
        self.record.journal = Some(journal.clone());
        self.save()?;
        let mut changes = journal.changes;
        changes.retain(|change| change.old != change.new && !kept_folders.contains(&change.path));
        Ok(Some(Restored { changes, overwritten: plan.conflicts, kept_folders }))
    }
}
