//! The kinds of step, which the shell classifier and the rule both use.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a step does. The order is that of doubt: where kinds mix, the greatest wins.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Changes nothing.
    #[default]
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
