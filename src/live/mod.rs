//! A running session: its socket server, and the handler that judges and records each request.

mod clock;
mod handler;
mod monitor;
mod recorder;
mod server;
mod session;

pub use recorder::Recorder;
pub use session::{Session, Setup};
