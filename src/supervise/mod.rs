//! A live session: the child process, its signals, and the socket through which its steps are judged.

mod child;
pub mod client;
mod clock;
mod crew;
mod desk;
mod lookout;
pub mod lookup;
pub mod processes;
pub mod protocol;
mod screen;
mod server;
mod session;
pub mod shim;
mod signals;
mod site;
mod stop;
pub mod watchdog;

pub use child::{Ended, end_all};
pub use crew::{Crew, News};
pub use session::{Session, Setup};
pub use signals::{Signals, die_by, suffer};
