//! Finds the stalls in which each reply looks like work: a circle of edits, one call over and over, and failures.

use std::collections::VecDeque;

use crate::rule::stall::MOST_STEPS;

pub const ROUNDS_PER_CIRCLE: usize = 4;
pub const SAME_CALLS_PER_STALL: u32 = 8;
pub const FAILURES_PER_STALL: u32 = 10;
const MOST_ROUNDS: usize = 64;

/// Replies in a row whose calls all have the same key.
#[derive(Debug, Default)]
pub struct Row {
    pub key: u64,
    pub steps: Vec<u32>,
    pub replies: u32,
    /// The current reply is among them.
    pub has_reply: bool,
}

impl Row {
    /// Adds a call, and returns the row's steps if it makes `limit` replies.
    pub fn add(&mut self, key: u64, step: u32, limit: u32) -> Option<Vec<u32>> {
        if self.key != key {
            *self = Self { key, ..Self::default() };
        }
        self.steps.extend((self.replies < limit && self.steps.len() < MOST_STEPS).then_some(step));
        if std::mem::replace(&mut self.has_reply, true) {
            return None;
        }
        self.replies = self.replies.saturating_add(1);
        (self.replies == limit).then(|| std::mem::take(&mut self.steps))
    }
}

/// An edit with its result, or a command with its result and the edit before it.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    pub key: u64,
    pub step: u32,
    pub call: u64,
    pub failed: bool,
}

#[derive(Debug, Default)]
pub struct Repeats {
    pub same: Row,
    pub failures: Row,
    /// The latest call that changed something.
    pub last_edit: u64,
    /// Since the latest execution that brought something never seen.
    pub rounds: VecDeque<Round>,
    /// The rounds of the current reply come after this step.
    pub reply_after: u32,
}

impl Repeats {
    /// Adds a round, unless its reply has had the same. If it closes a circle, returns the steps of that, each with its call.
    pub fn add_round(&mut self, round: Round) -> Option<Vec<(u32, u64)>> {
        let mut own_reply = self.rounds.iter().filter(|other| other.step > self.reply_after);
        if own_reply.any(|other| other.key == round.key) {
            return None;
        }
        if self.rounds.len() == MOST_ROUNDS {
            self.rounds.pop_front();
        }
        self.rounds.push_back(round);
        let is_same = |other: &&Round| other.key == round.key;
        (self.rounds.iter().filter(is_same).count() >= ROUNDS_PER_CIRCLE).then(|| {
            let circle = self.rounds.iter().skip_while(|other| !is_same(other));
            circle.map(|round| (round.step, round.call)).collect()
        })
    }

    pub fn end_reply(&mut self) {
        (self.same.has_reply, self.failures.has_reply) = (false, false);
        self.reply_after = self.rounds.iter().map(|round| round.step).max().unwrap_or_default();
    }
}
