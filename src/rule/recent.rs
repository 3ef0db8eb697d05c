//! A set of hashes that forgets the oldest, so that the governor's memory does not grow with a session.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

const CAPACITY: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recent(VecDeque<u64>);

impl Recent {
    pub fn contains(&self, hash: u64) -> bool {
        let (older, newer) = self.0.as_slices();
        newer.contains(&hash) || older.contains(&hash)
    }

    /// Whether the hash was new.
    pub fn insert(&mut self, hash: u64) -> bool {
        if self.contains(hash) {
            return false;
        }
        if self.0.len() == CAPACITY {
            self.0.pop_front();
        }
        self.0.push_back(hash);
        true
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
