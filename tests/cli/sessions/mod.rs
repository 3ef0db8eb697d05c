//! One session, whichever host governs it.

mod faults;
mod formats;
mod life;
mod overview;
mod phase;
