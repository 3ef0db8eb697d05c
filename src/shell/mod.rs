//! Sorts a shell command by what it can do.
//!
//! `syntax` parses the text, and `walk` visits all in it that may run. `expand` turns words into
//! arguments, `program` looks each program up in `table`, and `findings` adds the parts up.

mod arg;
mod change;
mod escapes;
mod expand;
mod findings;
mod options;
mod patch;
mod program;
mod programs;
mod syntax;
mod table;
mod variables;
mod walk;

pub use change::{Change, FileChange};
pub use patch::patch_changes;

use crate::kind::Kind;

/// What the user adds to the built-in table.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// `[commands]`: a program, or its first words, and the kind that it has.
    pub commands: Vec<(String, Kind)>,
    /// `--allow`: first words of commands that may run while the kernel keeps the workspace read-only.
    pub allow: Vec<String>,
}

/// What a command line does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sorted {
    /// `plan` and `progress` come only from [`Rules::commands`]: plan files are the judge's business.
    pub kind: Kind,
    /// One line that names the deciding part of the command.
    pub reason: String,
    /// The files that the text shows to be changed.
    pub changes: Vec<FileChange>,
    /// The kind that the command would have without `changes`.
    pub rest: Kind,
    /// The words that its reading parts take as files.
    pub reads: Vec<String>,
    /// Every part of kind `run` is a well-known test or check, or is named by [`Rules::allow`].
    pub confinable: bool,
}

pub fn classify(command: &str, rules: &Rules) -> Sorted {
    walk::sort(command, rules)
}

#[cfg(test)]
mod tests;
