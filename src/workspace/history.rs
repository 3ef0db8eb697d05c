//! Every revert and undo of a session, numbered from 1, so that any of them can be taken back.

use std::path::PathBuf;

use super::Checkpoint;
use super::record::{Direction, Extent, FORMAT, Journal};
use super::tree::Change;
use crate::storage;

impl Checkpoint {
    fn entry_file(&self, number: u32) -> PathBuf {
        self.folder.join(format!("reverts/{number}.json"))
    }

    /// The number of the latest entry, or 0.
    pub(super) fn latest_number(&self) -> u32 {
        let archived = (1..).take_while(|number| self.entry_file(*number).exists()).last();
        archived.max(self.record.journal.as_ref().map(|journal| journal.number)).unwrap_or(0)
    }

    pub(super) fn entry(&self, number: u32) -> anyhow::Result<Option<Journal>> {
        match &self.record.journal {
            Some(journal) if journal.number == number => Ok(Some(journal.clone())),
            _ => storage::load(&self.entry_file(number), FORMAT),
        }
    }

    /// Oldest first.
    pub fn history(&self) -> anyhow::Result<Vec<Journal>> {
        (1..=self.latest_number()).filter_map(|number| self.entry(number).transpose()).collect()
    }

    /// Must be called before a journal leaves the record.
    pub(super) fn archive(&self, journal: &Journal) -> anyhow::Result<()> {
        storage::save(&self.entry_file(journal.number), FORMAT, journal)
    }

    /// Archives what a new checkpoint would lose. Returns the number of entries.
    pub(super) fn retire(&self) -> anyhow::Result<u32> {
        self.record.journal.iter().try_for_each(|journal| self.archive(journal))?;
        let effects = self.record.effects.as_ref().filter(|_| !self.is_reverted());
        // A workspace that is gone, as in a later CI job, has no phase to take back.
        if let Some(wanted) = effects.and_then(|effects| self.reverting(effects).ok())
            && !wanted.changes.is_empty()
        {
            self.archive(&Journal {
                direction: Direction::Undo,
                finished: true,
                changes: wanted.changes.iter().map(Change::reversed).collect(),
                moves: Vec::new(),
                extent: Extent::Phase,
                number: self.latest_number() + 1,
                at: self.record.finished_at,
            })?;
        }
        Ok(self.latest_number())
    }
}
