//! Drives the real binary in temporary folders. No agent is needed.
#![allow(clippy::unwrap_used)]

mod accounting;
mod architecture;
mod classify;
mod conversation;
mod installed;
mod judging;
mod manual;
mod phases;
mod playbooks;
mod read_only;
mod receipts;
mod reports;
mod runs;
mod sandbox;
mod secrets;
mod sessions;
mod transcripts;
mod undo;
mod upkeep;
