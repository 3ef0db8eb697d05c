//! Time, tokens and cost, folded from a session's records.

pub mod source;
