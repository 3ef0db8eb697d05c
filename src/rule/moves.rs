//! A call as the governor sees it.

use super::plans::Planning;
use crate::kind::Kind;

/// A call, reduced to what the rule needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    Planning(Planning),
    Other(Work),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Read,
    ReadPlan,
    /// Starts a subagent.
    Delegate,
    /// Narration and the like, which is no finding, and part of a stall only if it fails.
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// A hash of the tool and its input.
    pub call: u64,
    /// It sleeps or polls, whatever else it does.
    pub waits: bool,
    /// A file tool, whose failure changes nothing. `Some(true)` if it writes whole files.
    pub file_tool: Option<bool>,
    /// A hash of the files that it is known to change, if there are any.
    pub files: Option<u64>,
    /// It changes a part of one of them.
    pub edits: bool,
    /// Its work goes on in the background.
    pub starts_job: bool,
}
