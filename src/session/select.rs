//! Chooses the stored session that a command means.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::exit::BadInput;
use crate::ledger::{Ledger, Listed, Store, StoreError};
use crate::rule::record::Entry;
use crate::rule::step::Time;
use crate::storage;

/// A stored session, read whole.
pub struct Stored {
    pub path: PathBuf,
    pub ledger: Ledger,
}

impl Stored {
    fn read(path: PathBuf) -> Result<Self, StoreError> {
        Ok(Self { ledger: Ledger::read(&path)?, path })
    }

    pub fn id(&self) -> &str {
        &self.ledger.header.session
    }

    /// The folder of what it keeps beside its ledger.
    pub fn folder(&self) -> PathBuf {
        Store::folder_beside(&self.path)
    }

    /// When it last began a turn or a phase. Reverting it, or looking at it, does not move this.
    pub fn active_at(&self) -> Time {
        let begins = |entry: &Entry| {
            matches!(entry, Entry::Prompt { .. } | Entry::TurnStart { .. } | Entry::Phase { .. })
        };
        let latest = self.ledger.records.iter().rfind(|record| begins(&record.entry));
        latest.map_or(self.ledger.header.started_at, |record| record.at)
    }
}

/// The session whose id starts with `prefix`.
pub fn named(store: &Store, prefix: &str) -> anyhow::Result<Stored> {
    store.find(prefix).and_then(|listed| Stored::read(listed.path)).map_err(BadInput::wrap)
}

/// The session that `id` names, or else the latest of `workspace`.
pub fn one(store: &Store, id: Option<&str>, workspace: &Path) -> anyhow::Result<Stored> {
    match id {
        Some(id) => named(store, id),
        None => {
            let latest = latest_first(store, |listed| listed.ran_in(workspace))?.next();
            let latest = latest.unwrap_or_else(|| Err(StoreError::NoSessionHere(workspace.into())));
            latest.map_err(BadInput::wrap)
        }
    }
}

/// The sessions that `fit`, by [`Stored::active_at`]. Each is read only when it may be the next.
/// A ledger that cannot be read is an error, at the latest place that it could have.
pub fn latest_first(
    store: &Store,
    fit: impl Fn(&Listed) -> bool,
) -> Result<impl Iterator<Item = Result<Stored, StoreError>>, StoreError> {
    let (sessions, unreadable) = store.list()?;
    let paths = sessions.into_iter().filter(fit).map(|listed| listed.path);
    let paths = paths.chain(unreadable.into_iter().map(|(path, _)| path));
    // Until it is read, a session stands at the last time at which it can have been active.
    let mut queue = BTreeMap::from_iter(paths.map(|path| ((written_by(&path), path), None)));
    Ok(std::iter::from_fn(move || {
        loop {
            match queue.pop_last()? {
                (_, Some(stored)) => return Some(Ok(stored)),
                ((_, path), None) => match Stored::read(path.clone()) {
                    Ok(stored) => queue.insert((stored.active_at(), path), Some(stored)),
                    Err(error) => return Some(Err(error)),
                },
            };
        }
    }))
}

/// A time after the last write to a file, whose own stamp comes from a coarser clock.
fn written_by(path: &Path) -> Time {
    let modified = storage::modified(path);
    modified.map_or(Time::MAX_UTC, |at| Time::from(at) + chrono::Duration::milliseconds(20))
}
