//! `gov stats`, `gov log` and `gov status`, on ledgers with known times.

mod groups;
pub mod ledger;
mod live;
mod prices;
mod receipts;
mod stats;
mod time;
mod why;
