//! The rule: events go in, verdicts and records come out. Nothing here does I/O or reads a clock.

mod budget;
pub mod classify;
pub mod command;
pub mod event;
pub mod governor;
pub mod judge;
pub mod mcp;
pub mod messages;
mod moves;
pub mod plan_files;
mod plans;
pub mod read_only;
mod recent;
pub mod record;
pub mod result;
mod stall;
pub mod step;
pub mod summary;
pub mod turns;
