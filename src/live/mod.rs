//! A running session: its socket server, and the handler that judges and records each request.

mod clock;
mod handler;
pub mod installed;
mod monitor;
mod recorder;
mod server;
mod session;
mod steering;
mod steps;

pub use recorder::Recorder;
pub use session::{Session, Setup};
