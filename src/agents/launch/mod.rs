//! An agent's command line: finding the agent in it, reading its flags, and changing them for a phase.

pub mod args;
pub mod command;
pub mod phases;
pub mod running;
