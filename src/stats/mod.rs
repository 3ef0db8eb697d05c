//! Time, tokens and cost, folded from a session's records.
//!
//! A [`Breakdown`] assigns every millisecond and token to a step or to none. The other modules add those up.

mod aggregator;
mod breakdown;
pub mod check;
mod clock;
pub mod context;
pub mod entries;
pub mod findings;
mod fold;
pub mod groups;
pub mod listing;
mod litellm;
pub mod prices;
mod rate;
mod rows;
pub mod session;
pub mod sums;
#[cfg(test)]
mod tests;
mod tokens;
pub mod why;

pub use aggregator::Aggregator;
pub use breakdown::{Breakdown, TimedStep};
pub use rows::{Row, flag_names};
pub use tokens::Tokens;

/// The version of the JSON that `gov` prints. Fields are added within a version, never changed or removed.
pub const SCHEMA: u32 = 1;
