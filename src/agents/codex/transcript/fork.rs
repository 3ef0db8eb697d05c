//! Tells a fork's own records from the copy of its parent's that its file may start with.

use super::files;
use crate::agents::transcript::{SuspectedCopy, Transcript};
use crate::json::Json;
use crate::rule::step::Time;

/// A fork or subagent, whose file may open with a copy of its parent's, with new timestamps or the original ones.
pub struct Fork {
    pub parent: String,
    created_at: Time,
    /// The first line of its own, where Codex says so.
    first_ordinal: Option<u64>,
    /// Whether the current turn is the parent's, where the ids tell.
    in_copy: Option<bool>,
    pub has_parents_meta: bool,
    pub replies: Vec<(usize, u64)>,
}

impl Fork {
    /// From a `session_meta` record, if that names a parent.
    pub fn of(meta: Json<'_>, now: Time) -> Option<Self> {
        Some(Self {
            parent: meta.get("forked_from_id").string().or_else(|| files::parent(meta))?,
            created_at: meta.get("timestamp").time().unwrap_or(now),
            first_ordinal: meta.get("subagent_history_start_ordinal").number(),
            in_copy: None,
            has_parents_meta: false,
            replies: Vec::new(),
        })
    }

    /// A turn whose id is older than the fork's is the parent's. Returns true the first time that ids can tell.
    pub fn start_turn(&mut self, own_id: &str, turn_id: &[u8]) -> bool {
        let (Some(own), Some(turn)) = (made_at(own_id.as_bytes()), made_at(turn_id)) else {
            return false;
        };
        self.in_copy.replace(turn < own && self.in_copy != Some(false)).is_none()
    }

    pub fn is_copy(&self, record: Json<'_>, now: Time) -> bool {
        match self.first_ordinal.zip(record.get("ordinal").number()) {
            Some((first, ordinal)) => ordinal < first,
            None => self.in_copy.unwrap_or(now < self.created_at),
        }
    }

    pub fn suspected_copy(self, out: &Transcript) -> Option<SuspectedCopy> {
        // A copy is written in one go, and no model gives two replies in a second.
        let soon = self.created_at + chrono::Duration::seconds(1);
        let burst = out.entries.iter().take_while(|entry| entry.at < soon).count();
        let replies = self.replies.iter().filter(|(entries, _)| *entries <= burst).count();
        let guess = if self.has_parents_meta || replies > 1 { burst } else { 0 };
        let is_settled = self.first_ordinal.is_some() || self.in_copy.is_some();
        (!is_settled).then_some(SuspectedCopy { of: self.parent, replies: self.replies, guess })
    }
}

/// The part of a version 7 UUID that orders it by the time at which it was made.
fn made_at(id: &[u8]) -> Option<&[u8]> {
    (id.len() == 36 && id[13..15] == *b"-7").then(|| &id[..13])
}
