//! Two-phase runs: gathering read-only, approval, execution from a checkpoint, and the way back.
//!
//! [`start`] and [`resume`] take any [`Work`] through the phases. [`CommandWork`] is the work of `gov run`.

mod approval;
pub mod auto;
pub mod checkpoint;
mod command;
pub mod confine;
mod execute;
pub mod find;
mod flow;
mod gather;
mod git;
mod resume;
mod scope;
mod state;
mod stored;
pub mod undo;
mod wording;
mod work;

pub use command::CommandWork;
pub use flow::{Approve, Concluded, Mode, Options, start};
pub use resume::{Paused, resume};
pub use state::Job;
pub use work::{Gathered, Order, Round, Work};
