//! Renders the figures from `stats`: one file or folder a format.

pub mod check;
pub mod csv;
mod format;
pub mod github;
pub mod html;
pub mod json;
pub mod junit;
pub mod log;
pub mod otlp;
pub mod overview;
pub mod sessions;
pub mod stats;
mod summary;
mod table;
pub mod why;

pub use format::plain;
pub use summary::{status, summary};
