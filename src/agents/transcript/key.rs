//! The keys of prompts and replies. The archive stores them, so the parts of a key must never change.

use std::cell::Cell;
use std::hash::{BuildHasher, Hash};

use crate::rule::step::{Parts, fingerprint};

thread_local! {
    static IS_FORMAT_1: Cell<bool> = const { Cell::new(false) };
}

pub fn key_of(parts: impl Parts + Hash) -> u64 {
    match IS_FORMAT_1.get() {
        true => foldhash::quality::FixedState::default().hash_one(parts),
        false => fingerprint(parts),
    }
}

/// Reads a transcript with the keys that format 1 of the archive holds, to migrate those.
pub fn as_in_format_1<T>(read: impl FnOnce() -> T) -> T {
    IS_FORMAT_1.set(true);
    let result = read();
    IS_FORMAT_1.set(false);
    result
}
