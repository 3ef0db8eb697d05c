//! Planning, and running waves.

pub fn run() {}
