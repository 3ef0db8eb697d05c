//! Two-phase runs, checkpoints and reverts.
