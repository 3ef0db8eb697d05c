//! The record of a session: one append-only JSON Lines file.

mod follow;
pub mod life;
pub mod origin;
mod read;
mod store;
mod write;

pub use follow::Follower;
pub use read::{Damage, Ledger};
pub use store::{Error as StoreError, Listed, Store};
pub use write::Writer;
