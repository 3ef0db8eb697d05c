//! Counts of tokens, and what they cost.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::Serialize;

use super::prices::Cost;
use crate::rule::record::Usage;

/// The four kinds do not overlap, and add up to `total`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    /// The part of `output` that was reasoning. Null unless every reply recorded it.
    pub reasoning: Option<u64>,
    pub total: u64,
}

impl Default for Tokens {
    fn default() -> Self {
        Self::new([0; 4], Some(0))
    }
}

impl Tokens {
    fn new(kinds: [u64; 4], reasoning: Option<u64>) -> Self {
        let [input, cache_read, cache_write, output] = kinds;
        let total = kinds.into_iter().fold(0, u64::saturating_add);
        Self { input, cache_read, cache_write, output, reasoning, total }
    }

    pub fn kinds(&self) -> [u64; 4] {
        [self.input, self.cache_read, self.cache_write, self.output]
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        let (ours, theirs) = (self.kinds(), other.kinds());
        let reasoning = self.reasoning.zip(other.reasoning).map(|(a, b)| a.saturating_add(b));
        *self = Self::new(std::array::from_fn(|at| ours[at].saturating_add(theirs[at])), reasoning);
    }
}

/// The tokens of some replies, or of parts of them, and their cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PricedTokens {
    pub tokens: Tokens,
    /// The cost of those tokens that have a price.
    dollars: f64,
    priced: bool,
    /// Some of the tokens have no price, or only one that is too low.
    pub unpriced: bool,
    /// Some count is missing or too low.
    pub partial: bool,
}

impl PricedTokens {
    pub fn of(usage: &Usage, cost: Option<Cost>) -> Self {
        let reasoning = usage.reasoning.or((usage.output == 0).then_some(0));
        let tokens = Tokens::new(
            [usage.input, usage.cache_read, usage.cache_write, usage.output],
            reasoning.map(|reasoning| reasoning.min(usage.output)),
        );
        let any = tokens.total > 0;
        Self {
            tokens,
            dollars: cost.map_or(0.0, |cost| cost.dollars.iter().sum()),
            priced: any && cost.is_some(),
            unpriced: any && cost.is_none_or(|cost| cost.is_too_low),
            partial: usage.partial,
        }
    }

    /// One of `parts` even parts. The first ones take the remainders, so that the parts add up.
    pub fn part(&self, index: usize, parts: usize) -> Self {
        if parts == 1 {
            return *self;
        }
        let (index, parts) = (index as u64, parts as u64);
        let cut = |whole: u64| whole / parts + u64::from(index < whole % parts);
        let tokens = Tokens::new(self.tokens.kinds().map(cut), self.tokens.reasoning.map(cut));
        Self { tokens, dollars: self.dollars / parts as f64, ..*self }
    }

    /// The cost of what has a price; `None` if nothing has. Rounded, to hide the noise of adding floats.
    pub fn cost(&self) -> Option<f64> {
        (self.priced || !self.unpriced).then(|| (self.dollars * 1e10).round() / 1e10)
    }
}

impl AddAssign for PricedTokens {
    fn add_assign(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.dollars += other.dollars;
        self.priced |= other.priced;
        self.unpriced |= other.unpriced;
        self.partial |= other.partial;
    }
}
