//! The record of a session: one append-only JSON Lines file.

pub mod origin;
mod read;
pub mod record;
mod redact;
mod store;
mod write;

pub use read::{Damage, Error, Ledger};
pub use redact::summarise;
pub use store::{Error as StoreError, Listed, Store};
pub use write::Writer;
