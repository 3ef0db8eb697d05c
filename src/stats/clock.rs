//! Divides a session's time: each millisecond goes to one step, to "waiting" or to "other".
//!
//! Steps that run at once share the time evenly. While none runs, time is pending, and the next record decides
//! what it was: thinking if that is a step, waiting if it is a prompt, and other if it is an ending.
//! `docs/concepts/accounting.md` states the rules for users.

use std::collections::BTreeSet;

use super::breakdown::{Interval, Position, State, TimedStep};
use crate::kind::Activity;
use crate::rule::step::Time;

pub struct Clock<'a> {
    /// The time since the session's start. It never decreases.
    pub millis: u64,
    /// The Unix time, in milliseconds, from which the next tick is measured.
    last_tick: i64,
    replayed: bool,
    pub steps: Vec<TimedStep<'a>>,
    pub intervals: Vec<Interval>,
    /// The turn, phase and time of the latest record.
    pub position: Position,
    /// A person is being asked something that belongs to no step, or the session is paused.
    pub asking: bool,
    working: BTreeSet<usize>,
    blocked: usize,
    /// The time that a step would have got by running since the start. A step gets the growth of this while it runs,
    /// so a tick need not visit every running step.
    share: u64,
    /// Milliseconds left over from dividing time among the running steps.
    remainder: u64,
    pending: u64,
    /// All waiting so far, and the part of it that is not yet in `intervals`.
    waited: u64,
    unflushed: u64,
    /// Every step before this is over.
    first_open: usize,
}

/// A transcript records no permission prompt, so an edit that is approved the next morning seems to run all night.
/// A silence of more milliseconds than this is counted as waiting.
const LONGEST_SILENCE: u64 = 30 * 60 * 1000;

/// How far back among the running steps to look for the one that a record is about.
const CANDIDATES: usize = 64;

impl<'a> Clock<'a> {
    pub fn new(start: Time, replayed: bool, steps: usize) -> Self {
        Self {
            millis: 0,
            last_tick: start.timestamp_millis(),
            replayed,
            steps: Vec::with_capacity(steps),
            intervals: Vec::new(),
            position: Position { at: start, turn: 1, phase: None },
            asking: false,
            working: BTreeSet::new(),
            blocked: 0,
            share: 0,
            remainder: 0,
            pending: 0,
            waited: 0,
            unflushed: 0,
            first_open: 0,
        }
    }

    /// Advances to `at`. A ledger's records are in order, so an earlier time there means that the system clock was
    /// set back, and counting restarts from it. In a transcript it only means that a record is out of order.
    pub fn tick(&mut self, at: Time) {
        let to = at.timestamp_millis();
        let passed = u64::try_from(to - self.last_tick).unwrap_or(0).min(u64::MAX - self.millis);
        self.last_tick = if self.replayed { self.last_tick.max(to) } else { to };
        self.millis += passed;
        self.position.at = at;
        match self.working.len() as u64 {
            _ if self.replayed && passed > LONGEST_SILENCE => self.add_interval(passed, true),
            0 if self.blocked > 0 || self.asking => {
                self.waited += passed;
                self.unflushed += passed;
            }
            0 => self.pending += passed,
            steps => {
                let due = self.remainder + passed;
                (self.share, self.remainder) = (self.share + due / steps, due % steps);
            }
        }
    }

    /// Adds a step, which gets the pending time as its thinking. One that `runs` stays open until it is ended.
    pub fn begin(&mut self, mut timed: TimedStep<'a>, runs: bool) {
        timed.millis = std::mem::take(&mut self.pending);
        (timed.began, timed.ended) = (self.millis, self.millis);
        timed.thinking = timed.millis;
        if runs && timed.step.asks {
            self.blocked += 1;
            timed.state = State::Blocked(self.waited);
        } else if runs {
            self.working.insert(self.steps.len());
            timed.state = State::Working(self.share);
        }
        self.steps.push(timed);
    }

    /// Changes a step's state, and returns the time that it is due for the old state.
    fn release(&mut self, index: usize, next: State) -> u64 {
        match std::mem::replace(&mut self.steps[index].state, next) {
            State::Working(since) => {
                self.working.remove(&index);
                self.share - since + std::mem::take(&mut self.remainder)
            }
            State::Blocked(_) => {
                self.blocked -= 1;
                0
            }
            State::Delegating => std::mem::take(&mut self.pending),
            State::Over => 0,
        }
    }

    /// `ran` is how long the tool itself ran, which separates that from the wait for permission.
    pub fn end(&mut self, index: usize, ran: Option<u64>) {
        let timed = &mut self.steps[index];
        match (timed.state, ran) {
            (State::Over, _) => return,
            (State::Blocked(since), Some(ran)) if !timed.step.asks => {
                let ran = ran.min(self.waited - since).min(self.unflushed);
                self.unflushed -= ran;
                timed.millis += ran;
            }
            _ => {}
        }
        timed.ended = self.millis;
        self.steps[index].millis += self.release(index, State::Over);
        if self.blocked == 0 {
            self.flush_waiting();
        }
    }

    /// Ends a step and makes its running time pending again, since it is unknown how long it really ran.
    pub fn abandon(&mut self, index: usize) {
        if let State::Working(_) = self.steps[index].state {
            let due = self.release(index, State::Over);
            self.pending += due;
        }
        self.end(index, None);
    }

    pub fn end_all(&mut self) {
        for index in std::mem::replace(&mut self.first_open, self.steps.len())..self.steps.len() {
            self.end(index, None);
        }
        self.flush_waiting();
    }

    fn latest_working(&self, fits: impl Fn(&TimedStep<'a>) -> bool) -> Option<usize> {
        self.working.iter().rev().take(CANDIDATES).copied().find(|&index| fits(&self.steps[index]))
    }

    /// A person is asked for a permission. It is most likely for the latest execution.
    pub fn ask(&mut self) {
        let executing = self.latest_working(|timed| timed.activity() == Activity::Execution);
        match executing.or_else(|| self.latest_working(|_| true)) {
            Some(index) => {
                self.steps[index].millis += self.release(index, State::Blocked(self.waited));
                self.blocked += 1;
            }
            None if self.blocked == 0 => {
                self.flush_pending(false);
                self.asking = true;
            }
            None => {}
        }
    }

    /// A subagent of `parent` has appeared. The time since its launch counts as the thinking before its first step.
    pub fn delegate(&mut self, parent: u32) {
        let started_it = |timed: &TimedStep<'a>| {
            timed.step.actor == parent && timed.activity() == Activity::Gathering
        };
        if let Some(index) = self.latest_working(started_it) {
            let due = self.release(index, State::Delegating);
            self.pending += due;
        }
    }

    /// Stores the pending time as an interval, since it led to no step.
    pub fn flush_pending(&mut self, waiting: bool) {
        let millis = std::mem::take(&mut self.pending);
        self.add_interval(millis, waiting);
    }

    pub fn flush_waiting(&mut self) {
        let millis = std::mem::take(&mut self.unflushed);
        self.add_interval(millis, true);
    }

    fn add_interval(&mut self, millis: u64, waiting: bool) {
        if millis > 0 {
            let (position, ended) = (self.position, self.millis);
            self.intervals.push(Interval { position, ended, millis, waiting });
        }
    }
}
