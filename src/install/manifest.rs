//! `installed.json` in `GOV_DIR`: what installs have created, and so what an uninstall may remove once it is empty.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::ledger::Store;
use crate::storage;

/// Format 1 also listed the agents that had hooks, which their own files tell better.
const FORMAT: u32 = 2;

/// This is a stored format.
#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    /// See [`crate::agents::install::Edits::created`].
    pub created: BTreeSet<String>,
}

impl Manifest {
    pub fn path(store: &Store) -> PathBuf {
        store.root().join("installed.json")
    }

    pub fn load(store: &Store) -> anyhow::Result<Self> {
        Ok(storage::load(&Self::path(store), FORMAT)?.unwrap_or_default())
    }

    pub fn save(&self, store: &Store) -> anyhow::Result<()> {
        storage::save(&Self::path(store), FORMAT, self)
    }
}
