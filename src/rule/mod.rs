//! The rule: events go in, verdicts and records come out. Nothing here does I/O or reads a clock.

pub mod classify;
pub mod event;
mod governor;
pub mod judge;
mod mcp;
pub mod messages;
pub mod plan_files;
pub mod record;
pub mod step;
