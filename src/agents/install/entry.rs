//! Tells `gov`'s entries in a settings file from the user's. An entry is an object with a `command`.

use serde_json::Value;

use super::command::{INSTALLED, Invocation};
use crate::agents::files::parse_settings;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// Exactly as a release of `gov` wrote it. No other entry is ever replaced or removed.
    Exact(Invocation),
    /// The command is exactly `gov`'s, and the user has changed or added a field or a comment.
    Adjusted(Invocation),
    /// It starts `gov` by a command that the user wrote or changed.
    Rewritten(Option<Invocation>),
    /// It has nothing to do with `gov`.
    Foreign,
}

impl Entry {
    /// `forms` gives every entry that a release would have written in this place.
    pub fn of(text: &str, subcommand: &[&str], forms: impl Fn(&Invocation) -> Vec<Value>) -> Self {
        let entry = parse_settings(text);
        let command = entry["command"].as_str().unwrap_or_default();
        if !command.contains(&format!(" {} {INSTALLED}", subcommand.join(" "))) {
            return Self::Foreign;
        }
        let Some(invocation) = Invocation::guess(command) else { return Self::Rewritten(None) };
        let forms = forms(&invocation);
        if serde_json::from_str(text).is_ok_and(|uncommented| forms.contains(&uncommented)) {
            Self::Exact(invocation)
        } else if forms.iter().any(|form| form["command"] == command) {
            Self::Adjusted(invocation)
        } else {
            Self::Rewritten(Some(invocation))
        }
    }

    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Exact(_))
    }

    /// Whether it starts `gov`, in a way that is the user's.
    pub fn is_changed(&self) -> bool {
        matches!(self, Self::Adjusted(_) | Self::Rewritten(_))
    }

    pub fn invocation(&self) -> Option<&Invocation> {
        match self {
            Self::Exact(invocation) | Self::Adjusted(invocation) => Some(invocation),
            Self::Rewritten(invocation) => invocation.as_ref(),
            Self::Foreign => None,
        }
    }
}
