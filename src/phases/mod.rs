//! Two-phase runs: gathering read-only, approval, execution from a checkpoint, and revert.
//!
//! [`start`] and [`resume`] take any [`Work`] through the phases. [`CommandRunner`] is the work of `gov run`.

mod agent_folder;
mod approval;
pub mod auto;
mod command;
mod execute;
pub mod find;
mod flow;
mod gather;
mod messages;
mod no_effect;
mod prompts;
mod resume;
pub mod revert;
mod scope;
mod state;
mod verify;
mod work;

pub use command::CommandRunner;
pub use flow::{Approve, Finished, Mode, Options, start};
pub use resume::{Paused, resume};
pub use state::{Job, Stage, State};
pub use work::{ExecuteContext, GatherContext, Gathered, Work};
