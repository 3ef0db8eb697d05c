//! Tells what a call has to do with code and its tests: whether it runs them, how that went, and what it edits.
//!
//! A wrong "passed" is the fault that matters here. Whatever leaves a doubt gives [`Outcome::Unknown`].

mod command;
mod edits;
mod filters;
mod output;
pub mod paths;
mod programs;
mod result;
mod runners;
pub mod source;
mod template;

pub use command::TestCommand;
pub use edits::Edits;
pub use output::Output;
pub use programs::may_run_tests;
pub use result::{Outcome, TestResult};

#[cfg(test)]
mod tests;
