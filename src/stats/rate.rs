//! One row of a price list.

use crate::config::Price;

pub const STANDARD: &str = "standard";

/// A price for one service tier, for prompts above a size.
#[derive(Clone, Debug)]
pub struct Rate {
    pub service: String,
    pub above: u64,
    pub price: Price,
}
