//! One session, whichever host governs it.

mod faults;
mod life;
mod overview;
mod phase;
