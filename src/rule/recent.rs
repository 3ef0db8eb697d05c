//! A set of hashes that forgets the oldest, so that the governor's memory does not grow with a session.

use std::collections::VecDeque;

const CAPACITY: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Recent(VecDeque<u64>);

impl Recent {
    /// From different hashes, the oldest first.
    pub fn of(mut hashes: Vec<u64>) -> Self {
        hashes.drain(..hashes.len().saturating_sub(CAPACITY));
        Self(hashes.into())
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.0.iter().copied()
    }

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
