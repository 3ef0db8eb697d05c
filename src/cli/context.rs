//! What every command works with: the store, the workspace, its settings and the time.

use std::path::PathBuf;

use crate::clock;
use crate::config::Settings;
use crate::exit::BadInput;
use crate::ledger::{Store, StoreError, origin};
use crate::rule::step::Time;
use crate::stats::Aggregator;

/// Each part is looked up when it is asked for, so that a command fails only for want of what it uses.
pub struct Context {
    /// When the command began.
    pub now: Time,
    store: Option<Store>,
    settings: std::sync::OnceLock<Settings>,
}

impl Context {
    pub fn new() -> Self {
        Self { now: clock::now(), store: Store::locate().ok(), settings: Default::default() }
    }

    pub fn store(&self) -> Result<&Store, StoreError> {
        self.store.as_ref().ok_or(StoreError::NoHome)
    }

    pub fn workspace(&self) -> std::io::Result<PathBuf> {
        origin::workspace()
    }

    pub fn settings(&self) -> anyhow::Result<&Settings> {
        if let Some(settings) = self.settings.get() {
            return Ok(settings);
        }
        let settings = Settings::load(&self.workspace()?).map_err(BadInput::wrap)?;
        Ok(self.settings.get_or_init(|| settings))
    }

    /// Adds up sessions, at the prices of the settings.
    pub fn aggregator(&self) -> anyhow::Result<Aggregator> {
        Aggregator::try_new(self.settings()?, self.now).map_err(BadInput::wrap)
    }
}
