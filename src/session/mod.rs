//! A running session.

mod clock;
pub mod handler;
pub mod recorder;
mod steering;
mod steps;

pub use recorder::Recorder;
