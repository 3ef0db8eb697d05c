//! Sorting shell commands.

pub fn run() {}
