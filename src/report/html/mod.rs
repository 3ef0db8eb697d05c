//! `gov report`: one HTML file that needs nothing else. Everything but paging and sorting works without scripts.

mod attention;
mod branches;
mod chart;
mod long_table;
mod money;
mod overview;
mod page;
mod parts;
mod session;
mod timeline;
mod trend;
mod turns;

pub use overview::{SessionSummary, overview};
pub use session::session;
