//! The record of a session: one append-only JSON Lines file.

pub mod record;
