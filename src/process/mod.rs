//! Child processes: their signals and their terminal.

pub mod child;
mod group;
pub mod lookup;
pub mod signals;
pub mod stop;
pub mod table;
pub mod terminal;

pub use child::{Ended, end_all};
pub use group::{ChildGroup, Waited};
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
pub use signals::prepare_child;
pub use signals::{Signals, die_by, suffer};
