//! Two-phase runs: gathering read-only, approval, checkpoints and the way back.

pub mod checkpoint;
pub mod confine;
mod git;
mod stored;
