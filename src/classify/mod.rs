//! Sorts a shell command by what it can do.

use crate::step::{FileChange, Kind};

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

pub fn classify(_command: &str, _rules: &Rules) -> Sorted {
    let reason = "no program is known yet".to_owned();
    Sorted {
        kind: Kind::Run,
        reason,
        changes: Vec::new(),
        rest: Kind::Run,
        reads: Vec::new(),
        confinable: false,
    }
}
