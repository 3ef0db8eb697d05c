//! The wrapper, `gov run`: its socket and shims, and its flow from gathering through approval to execution.
//!
//! [`start`] and [`resume`] take any [`Work`] through the phases. [`CommandRunner`] is the work of `gov run`.

mod agent_folder;
mod approval;
pub mod auto;
mod command;
mod environment;
mod execute;
pub mod find;
mod flow;
mod gather;
mod handler;
mod host;
mod messages;
mod monitor;
mod no_effect;
mod prompts;
mod resume;
pub mod revert;
mod scope;
pub mod shim;
pub mod socket;
mod state;
mod steps;
mod verify;
pub mod watchdog;
mod work;

pub use command::CommandRunner;
pub use flow::{Approve, Finished, Mode, Options, start};
pub use host::{Run, Setup};
pub use messages::plan_among;
pub use resume::{Paused, resume};
pub use state::{Job, Stage, State};
pub use work::{ExecuteContext, GatherContext, Gathered, Work};
