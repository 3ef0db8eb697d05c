//! Drives the real binary in temporary folders. No agent is needed.
#![allow(clippy::unwrap_used)]

mod accounting;
mod architecture;
mod classify;
mod installed;
mod manual;
mod phases;
mod playbooks;
mod reports;
mod runs;
mod sandbox;
mod secrets;
mod transcripts;
mod upkeep;
