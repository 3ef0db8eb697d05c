//! Classifies a shell command by what it can do.
//!
//! `syntax` parses the text, and `walk` visits every part that may run. `expand` turns words into
//! arguments, `program` looks each program up in `table`, and `classification` combines the results.

mod arg;
mod change;
mod classification;
mod escapes;
mod expand;
mod options;
mod patch;
mod program;
mod programs;
pub mod syntax;
pub mod table;
mod value;
mod variables;
mod waits;
mod walk;
mod walker;

pub use change::{Change, FileChange};
pub use patch::patch_changes;
pub use walk::classify;
pub use walker::{OwnBinary, Rules};

#[cfg(test)]
mod tests;
