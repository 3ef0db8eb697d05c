//! Exit statuses, which are a contract, and the mark on an error that is the caller's mistake.

pub const OK: u8 = 0;
/// `check` found a loop; other commands could not do their job.
pub const FAILED: u8 = 1;
/// Bad usage or input; for `check`, also a session that cannot be judged.
pub const BAD_INPUT: u8 = 2;
/// `step` was refused.
pub const REFUSED: u8 = 3;
/// `--verify` or a playbook action failed, or no plan exists.
pub const VERIFY_FAILED: u8 = 120;
pub const LOOP_STOPPED: u8 = 121;
pub const NOT_APPROVED: u8 = 122;
pub const WORKSPACE_CHANGED: u8 = 123;
/// `run`, `approve` or `solve` itself failed, bad usage included.
pub const GOV_FAILED: u8 = 125;
pub const CANNOT_RUN: u8 = 126;
pub const NOT_FOUND: u8 = 127;

/// How `gov` ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Status(u8),
    /// By this signal, as its child did.
    Signal(i32),
}

impl Exit {
    pub const OK: Self = Self::Status(OK);
    /// The endings of a command that could not be started.
    pub const NEVER_RAN: [Self; 2] = [Self::Status(CANNOT_RUN), Self::Status(NOT_FOUND)];

    /// The status as a shell reports it.
    pub fn code(self) -> i32 {
        match self {
            Self::Status(status) => status.into(),
            Self::Signal(signal) => 128 + signal,
        }
    }
}

/// An error that the caller can cure by giving other input. It ends with [`BAD_INPUT`], not [`FAILED`].
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct BadInput(pub anyhow::Error);

impl BadInput {
    pub fn wrap(error: impl Into<anyhow::Error>) -> anyhow::Error {
        Self(error.into()).into()
    }
}
