//! Two-phase runs: gathering read-only, approval, checkpoints and the way back.

pub mod checkpoint;
mod git;
mod stored;
