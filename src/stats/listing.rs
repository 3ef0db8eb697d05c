//! What `gov stats --json` prints for many sessions. The fields are a contract.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::groups::{By, Group};
use super::session::Stats;
use super::sums::{Figures, Sums};
use super::why::Why;
use super::{SCHEMA, prices};

/// A selection of sessions.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Listing {
    pub schema: u32,
    /// In order of start.
    pub sessions: Vec<Stats>,
    pub totals: Totals,
    pub by: Option<By>,
    /// Empty without `--by`.
    pub groups: Vec<Group>,
    /// The source and date of the built-in price table.
    pub prices: &'static str,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Totals {
    pub sessions: u64,
    pub loops: u64,
    pub stalls: u64,
    #[serde(flatten)]
    pub figures: Figures,
    /// The models whose tokens are left out of `cost_usd`.
    pub unpriced_models: Vec<Option<String>>,
    /// With `--why`.
    #[serde(flatten)]
    pub why: Option<Why>,
    /// Some replies were served at a tier that has no price.
    #[serde(skip)]
    pub lacks_tier: bool,
    #[serde(skip)]
    pub sums: Sums,
}

impl Listing {
    pub fn new(sessions: Vec<Stats>, by: Option<By>, groups: Vec<Group>) -> Self {
        Self {
            schema: SCHEMA,
            totals: Totals::of(&sessions),
            sessions,
            by,
            groups,
            prices: prices::source(),
        }
    }
}

impl Totals {
    pub fn of<'a>(sessions: impl IntoIterator<Item = &'a Stats>) -> Self {
        let (mut count, mut sums, mut unpriced) = (0, Sums::default(), BTreeSet::new());
        let (mut whys, mut lacks_tier) = (Vec::new(), false);
        for session in sessions {
            whys.extend(session.why.as_deref());
            lacks_tier |= session.models.iter().any(|used| used.cost_partial);
            count += 1;
            sums += &session.sums;
            let models = session.models.iter().filter(|used| used.cost_usd.is_none());
            unpriced.extend(models.map(|used| &used.model));
        }
        Self {
            sessions: count,
            loops: sums.loops,
            stalls: sums.stalls,
            figures: sums.figures(),
            unpriced_models: unpriced.into_iter().cloned().collect(),
            why: (!whys.is_empty()).then(|| Why::total(whys)),
            lacks_tier,
            sums,
        }
    }
}
