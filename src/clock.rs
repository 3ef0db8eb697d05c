//! The current time, and new ids. Tests fix both, so that they can compare whole outputs.

use std::hash::{BuildHasher, RandomState};

use chrono::{DateTime, Utc};

/// The time in `GOV_TEST_TIME`, at which the clock stands still.
pub fn fixed() -> Option<DateTime<Utc>> {
    std::env::var("GOV_TEST_TIME").ok()?.parse().ok()
}

pub fn now() -> DateTime<Utc> {
    fixed().unwrap_or_else(Utc::now)
}

pub fn random_id() -> String {
    format!("{:016x}", RandomState::new().hash_one((std::process::id(), Utc::now())))
}

/// The id of a session that `gov run` starts: `GOV_TEST_SESSION`, or a random one.
pub fn session_id() -> String {
    std::env::var("GOV_TEST_SESSION").unwrap_or_else(|_| random_id())
}
