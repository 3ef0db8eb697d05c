//! Time, tokens and cost, folded from a session's records.
//!
//! [`Books`] charges every millisecond and token to a step or to none. Everything else adds those charges up.

mod books;
pub mod check;
mod clock;
mod fold;
pub mod groups;
pub mod listing;
pub mod prices;
mod rows;
pub mod session;
pub mod tally;
#[cfg(test)]
mod tests;
mod tokens;

pub use books::{Books, Line, Verdict};
pub use rows::Row;
pub use tokens::Tokens;

use crate::config::Settings;
use crate::ledger::Ledger;
use crate::rule::step::Time;
use prices::Prices;

/// The version of the JSON that `gov` prints. Fields are added within a version, never changed or removed.
pub const SCHEMA: u32 = 1;

/// What the fold needs from outside the records.
pub struct Accountant {
    prices: Prices,
    /// Where the time of a running session ends.
    now: Time,
}

impl Accountant {
    pub fn new(settings: &Settings, now: Time) -> Self {
        Self { prices: Prices::new(&settings.prices), now }
    }

    /// `replayed` is whether the records come from a transcript.
    pub fn books<'a>(&self, ledger: &'a Ledger, replayed: bool) -> Books<'a> {
        fold::fold(ledger, replayed, &self.prices, self.now)
    }
}
