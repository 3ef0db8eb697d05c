//! The small types that describe a step: its time, its phase, and the status of a plan's item.

mod fingerprint;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::fingerprint::{Parts, fingerprint};

pub type Time = chrono::DateTime<chrono::Utc>;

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

/// What happens to a plan update that passes the limit, or to a repeat in a stall.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum OnLoop {
    /// Refuse it, and stop the agent at the fifth refusal in a row
    #[default]
    Refuse,
    /// Stop the agent at the first refusal
    Stop,
    /// Refuse nothing, and only record it
    Report,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[default]
    Allowed,
    Refused,
    /// Refused, and the agent was stopped.
    Stopped,
}

/// How far an item of a plan has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    #[default]
    Pending,
    InProgress,
    Done,
}
