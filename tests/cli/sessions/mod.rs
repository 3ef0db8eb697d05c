//! One session, whichever host governs it.
