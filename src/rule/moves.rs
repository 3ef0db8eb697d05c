//! A call as the governor sees it.

use serde::{Deserialize, Serialize};

use super::plans::Planning;
use crate::kind::Kind;

/// A call, reduced to what the rule needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    Planning(Planning),
    Other(Work),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Work {
    Read,
    ReadPlan,
    /// Starts a subagent or asks a person. What comes back is always new.
    Delegate,
    /// Narration and the like, which is neither a finding nor part of a stall.
    Narrate,
    /// A command that does nothing, such as `true`.
    NoOp,
    Write,
    Run,
}

impl Work {
    pub fn kind(self) -> Kind {
        match self {
            Self::Write => Kind::Write,
            Self::Run => Kind::Run,
            _ => Kind::Read,
        }
    }
}

/// What tells the result of one call from that of another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// A hash of the tool and its input.
    pub call: u64,
    /// It sleeps or polls, whatever else it does.
    pub waits: bool,
    /// A file tool, whose failure changes nothing. `Some(true)` if it writes whole files.
    pub file_tool: Option<bool>,
}
