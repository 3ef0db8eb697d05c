//! Whose lines these are: the thread, its current turn, and the copy of its parent that a fork opens with.

use super::{Reader, files};
use crate::agents::transcript::{Json, SuspectedCopy, Transcript};
use crate::rule::step::Time;

/// A fork or subagent, whose file may open with a copy of its parent's, dated anew or not.
pub struct Fork {
    pub parent: String,
    created_at: Time,
    /// The first line of its own, where Codex says so.
    first_ordinal: Option<u64>,
    /// Whether the current turn is the parent's, where the ids tell.
    in_copy: Option<bool>,
    has_parents_meta: bool,
    pub replies: Vec<(usize, u64)>,
}

impl Fork {
    pub fn suspected_copy(self, out: &Transcript) -> Option<SuspectedCopy> {
        // A copy is written in one go, and no model gives two replies in a second.
        let soon = self.created_at + chrono::Duration::seconds(1);
        let burst = out.moments.iter().take_while(|moment| moment.at < soon).count();
        let replies = self.replies.iter().filter(|(moments, _)| *moments <= burst).count();
        let guess = if self.has_parents_meta || replies > 1 { burst } else { 0 };
        let is_settled = self.first_ordinal.is_some() || self.in_copy.is_some();
        (!is_settled).then_some(SuspectedCopy { of: self.parent, replies: self.replies, guess })
    }
}

impl Reader {
    pub(super) fn meta(&mut self, meta: Json<'_>) {
        if std::mem::replace(&mut self.has_meta, true) {
            if let Some(fork) = &mut self.fork {
                fork.has_parents_meta |= !meta.get("id").is(&self.out.actors[0].id);
            }
            return;
        }
        self.out.folder = meta.get("cwd").string();
        self.out.branch = meta.get("git").get("branch").string();
        let parent = meta.get("forked_from_id").string().or_else(|| files::parent(meta));
        self.fork = parent.map(|parent| Fork {
            parent,
            created_at: meta.get("timestamp").time().unwrap_or(self.now),
            first_ordinal: meta.get("subagent_history_start_ordinal").number(),
            in_copy: None,
            has_parents_meta: false,
            replies: Vec::new(),
        });
    }

    pub(super) fn turn(&mut self, turn: Json<'_>) {
        self.model = turn.get("model").string().or(self.model.take());
        let mode =
            turn.get("collaboration_mode_kind").or(turn.get("collaboration_mode").get("mode"));
        if mode.exists() {
            self.plan_mode = mode.is("plan");
        }
        let (own, turn) = (self.out.actors[0].id.as_bytes(), turn.get("turn_id").word());
        if let (Some(fork), Some(own), Some(turn)) = (&mut self.fork, made_at(own), made_at(turn)) {
            // What stands before the first turn was not spent by this thread either.
            if fork.in_copy.is_none() {
                self.out.moments.clear();
                (self.calls, self.scripts, self.uncounted) = Default::default();
            }
            fork.in_copy = Some(turn < own && fork.in_copy != Some(false));
        }
    }

    pub(super) fn is_copy(&self, record: Json<'_>) -> bool {
        let Some(fork) = &self.fork else { return false };
        match fork.first_ordinal.zip(record.get("ordinal").number()) {
            Some((first, ordinal)) => ordinal < first,
            None => fork.in_copy.unwrap_or(self.now < fork.created_at),
        }
    }
}

/// The part of a version 7 UUID that orders it by the time at which it was made.
fn made_at(id: &[u8]) -> Option<&[u8]> {
    (id.len() == 36 && id[13..15] == *b"-7").then(|| &id[..13])
}
