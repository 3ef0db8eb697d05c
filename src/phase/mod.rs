//! Two-phase runs: gather read-only, approve, execute, verify, revert.
