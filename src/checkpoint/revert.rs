//! Takes a phase back, or takes that back, with a journal that is written before any file is touched.

use std::io;

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::store::Store;
use super::survey::survey;
use super::tree::{Change, Place, some_of};
use super::{Checkpoint, apply};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// To how things were before the phase.
    Back,
    /// To how they were before the revert.
    Forth,
}

/// The latest revert or undo.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Journal {
    pub direction: Direction,
    pub finished: bool,
    pub changes: Vec<Change>,
}

pub struct Restored {
    pub changes: Vec<Change>,
    /// Paths that had been edited since, and were overwritten by force.
    pub overwritten: Vec<Place>,
    /// Folders that the phase created, and that now hold something else.
    pub staying: Vec<Place>,
}

impl Checkpoint {
    /// The direction of the latest revert or undo, and whether it ran to its end.
    pub fn latest_restore(&self) -> Option<(Direction, bool)> {
        self.record.journal.as_ref().map(|journal| (journal.direction, journal.finished))
    }

    /// Returns `None` if the workspace has been taken in that direction already.
    pub fn restore(
        &mut self,
        direction: Direction,
        force: bool,
    ) -> anyhow::Result<Option<Restored>> {
        let (wanted, resuming): (Vec<Change>, _) = match &self.record.journal {
            None if direction == Direction::Forth => return Ok(None),
            None => (self.conclude()?.changes.iter().map(Change::reversed).collect(), false),
            Some(last) if last.direction != direction => {
                (last.changes.iter().map(Change::reversed).collect(), !last.finished)
            }
            Some(last) if last.finished => return Ok(None),
            Some(last) => (last.changes.clone(), true),
        };
        let root = self.record.root.path();
        let root = Folder::root(root).with_context(|| format!("cannot open {}", root.display()))?;
        let mut store = Store::open(&self.store_folder())?;
        let survey = survey(&root, &store, &wanted, resuming)?;
        if !survey.conflicts.is_empty() && !force {
            let (since, command) = match direction {
                Direction::Back => ("the phase ended", "gov revert --force"),
                Direction::Forth => ("the revert", "gov revert --undo --force"),
            };
            bail!(
                "nothing was touched, because these have changed since {since}: {}\n\
                 `{command}` overwrites them, and can itself be taken back",
                some_of(&survey.conflicts, 20)
            );
        }
        store.commit()?;
        for change in &survey.changes {
            if let Some(digest) = change.new.digest() {
                let whole = store.get(&digest, &mut io::sink());
                whole.with_context(|| {
                    format!("nothing was touched: cannot restore {}", change.path)
                })?;
            }
        }
        let mut journal = Journal { direction, finished: false, changes: survey.changes };
        self.record.journal = Some(journal.clone());
        self.save()?;
        let staying = apply::apply(&root, &store, &journal.changes).context(
            "stopped halfway, with nothing lost. Run `gov revert` or `gov revert --undo` once this is mended",
        )?;
        journal.finished = true;
        self.record.journal = Some(journal.clone());
        self.save()?;
        journal
            .changes
            .retain(|change| change.old != change.new && !staying.contains(&change.path));
        Ok(Some(Restored { changes: journal.changes, overwritten: survey.conflicts, staying }))
    }
}
