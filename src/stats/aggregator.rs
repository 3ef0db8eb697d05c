//! Turns ledgers into breakdowns, each at the prices of its own workspace.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::prices::{BadList, Prices};
use super::{Breakdown, fold};
use crate::config::Settings;
use crate::history::worktrees::Project;
use crate::ledger::Ledger;
use crate::rule::record::Header;
use crate::rule::step::Time;

pub struct Aggregator {
    /// Those of the current workspace. They also hold for a session whose workspace is not on this machine.
    prices: Arc<Prices>,
    /// If set, such a session must be of this project for that.
    project: Option<Project>,
    by_workspace: Mutex<HashMap<String, Arc<Prices>>>,
    /// Where the time of a running session ends.
    now: Time,
}

impl Aggregator {
    pub fn try_new(settings: &Settings, now: Time) -> Result<Self, BadList> {
        Ok(Self::with(Prices::new(&settings.prices, settings.price_list.as_deref())?, now))
    }

    /// For where a price list that cannot be read must fail nothing: it is named, and left out.
    pub fn new(settings: &Settings, now: Time) -> Self {
        Self::with(usable_prices(settings), now)
    }

    fn with(prices: Prices, now: Time) -> Self {
        Self { prices: Arc::new(prices), project: None, by_workspace: Mutex::default(), now }
    }

    /// Keeps the current workspace's prices from the sessions of other projects, also where those are gone.
    pub fn within(self, workspace: &Path) -> Self {
        Self { project: Some(Project::of(workspace)), ..self }
    }

    /// `replayed` is whether the records come from a transcript.
    pub fn breakdown<'a>(&self, ledger: &'a Ledger, replayed: bool) -> Breakdown<'a> {
        fold::breakdown(ledger, replayed, self.prices_for(&ledger.header), self.now)
    }

    fn prices_for(&self, header: &Header) -> Arc<Prices> {
        let Some(workspace) = &header.workspace else { return Arc::clone(&self.prices) };
        let mut known = self.by_workspace.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(prices) = known.get(workspace) {
            return Arc::clone(prices);
        }
        let is_ours = || self.project.as_ref().is_none_or(|project| project.has(header));
        let prices = if !Path::new(workspace).exists() && is_ours() {
            Arc::clone(&self.prices)
        } else {
            let (settings, _) = Settings::load_valid(Path::new(workspace));
            // A price list takes long to read, and most workspaces have the same prices.
            let mut all = [&self.prices].into_iter().chain(known.values());
            let same = all.find(|prices| prices.are_of(&settings)).cloned();
            same.unwrap_or_else(|| Arc::new(usable_prices(&settings)))
        };
        known.insert(workspace.clone(), Arc::clone(&prices));
        prices
    }
}

fn usable_prices(settings: &Settings) -> Prices {
    Prices::new(&settings.prices, settings.price_list.as_deref()).unwrap_or_else(|error| {
        crate::text::tell(error);
        Prices::without_list(settings)
    })
}
