//! `gov report`: one HTML file that needs nothing else. Everything but paging and sorting works without scripts.

mod chart;
mod long_table;
mod money;
mod overview;
mod page;
mod parts;
mod session;
mod timeline;
mod trend;

pub use overview::{SessionSummary, overview};
pub use session::session;
