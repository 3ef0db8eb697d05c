//! The settings of a conversation that has loosened the files, for every later session of it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::{Changer, Settings};
use crate::ledger::Store;
use crate::storage;

const FORMAT: u32 = 1;

/// This is a stored format.
#[derive(Serialize, Deserialize)]
pub struct Kept {
    pub in_force: Settings,
    /// What the files said then.
    pub seen: Settings,
}

impl Kept {
    fn path(store: &Store, conversation: &str) -> PathBuf {
        let name = blake3::hash(conversation.as_bytes()).to_hex();
        store.root().join("loosened").join(format!("{}.json", &name[..32]))
    }

    pub fn load(store: &Store, conversation: &str) -> Option<Self> {
        storage::load(&Self::path(store, conversation), FORMAT).ok()?
    }

    /// Nothing is kept of a conversation for which all that the files say holds.
    pub fn save(&self, store: &Store, conversation: &str) {
        let path = Self::path(store, conversation);
        if self.in_force == self.seen {
            let _ = std::fs::remove_file(path);
        } else if let Err(error) = storage::save(&path, FORMAT, self) {
            tracing::warn!(%error, "a later session will take the loosened settings");
        }
    }

    /// What is in force now that a person may have changed the settings to `now`.
    pub fn under(&self, now: &Settings) -> Settings {
        self.in_force.after_change(&self.seen, now, Changer::Person)
    }
}
