//! A run's Unix socket, as its clients see it. The server is in `live`.

pub mod client;
pub mod protocol;
