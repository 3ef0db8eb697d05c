//! A run's Unix socket.

pub mod client;
pub mod protocol;
pub(super) mod server;
