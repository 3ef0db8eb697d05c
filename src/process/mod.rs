//! Child processes: their environment, signals and terminal, and the shims on their `PATH`.

pub mod child;
pub mod environment;
mod group;
pub mod lookup;
pub mod shim;
mod signals;
pub mod stop;
pub mod table;
pub mod terminal;
pub mod watchdog;

pub use child::{Ended, end_all};
pub use group::{ChildGroup, Waited};
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
pub use signals::prepare_child;
pub use signals::{Signals, die_by, suffer};
