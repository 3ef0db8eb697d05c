//! A change to a file, as far as a command or a tool call shows it.

/// One file that a call changes. `path` is as the call wrote it, so it may be relative.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileChange {
    pub path: String,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    /// The whole file is written; the new text, where the call shows it.
    Whole(Option<String>),
    /// `old` becomes `new`. An append has an empty `old`.
    Edit { old: String, new: String },
    /// A part changes, in a way that the call does not show.
    Partial,
    /// The file is removed or moved away.
    Delete,
}

impl Change {
    pub fn append(text: Option<String>) -> Self {
        text.map_or(Self::Partial, |new| Self::Edit { old: String::new(), new })
    }
}
