//! The words that every part of `gov` shares: kinds of step, activities, phases and file changes.

use std::fmt;
use std::hash::{BuildHasher, Hash};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Time = chrono::DateTime<chrono::Utc>;

/// What a step does. The order is that of doubt: where kinds mix, the greatest wins.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Changes nothing.
    Read,
    /// Only moves items of the plan forward.
    Progress,
    /// Changes what the plan says.
    Plan,
    /// Runs code with unknown effects.
    Run,
    /// Is known to change something.
    Write,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Progress => "progress",
            Self::Read => "read",
            Self::Write => "write",
            Self::Run => "run",
        }
    }

    pub fn activity(self) -> Activity {
        match self {
            Self::Plan | Self::Progress => Activity::Planning,
            Self::Read => Activity::Gathering,
            Self::Write | Self::Run => Activity::Execution,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Activity {
    Planning,
    Gathering,
    Execution,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Nothing may be changed.
    Gather,
    #[default]
    Execute,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gather => "gather",
            Self::Execute => "execute",
        }
    }
}

/// What happens to a plan update that passes the limit.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum OnLoop {
    /// Refuse it, and stop the agent at the fifth refusal in a row
    #[default]
    Refuse,
    /// Stop the agent at the first loop
    Stop,
    /// Refuse nothing, and only record the loop
    Report,
}

/// How far an item of a plan has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Status {
    #[default]
    Pending,
    InProgress,
    Done,
}

/// One file that a call changes. `path` is as the call spelt it, so it may be relative.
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

/// A 64-bit stand-in for a value that is only ever compared. It is never stored.
pub fn fingerprint(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
