//! Shares out a session's time: each millisecond goes to one step, to waiting, or to nothing.
//!
//! Steps that run at once share the time evenly. While none runs, time gathers in a pool, and what comes next
//! decides whose it was: a step takes it as its thinking, a prompt as waiting, and an ending leaves it as other.
//! `docs/stats.md` states the rules for users.

use std::collections::BTreeSet;

use super::books::{Line, Rest};
use super::tally::Place;
use crate::kind::Activity;
use crate::rule::step::Time;

/// The wall clock, made to run forward only.
pub struct Elapsed {
    pub millis: u64,
    last: i64,
    replayed: bool,
}

impl Elapsed {
    pub fn new(start: Time, replayed: bool) -> Self {
        Self { millis: 0, last: start.timestamp_millis(), replayed }
    }

    /// Returns the time that has passed. A ledger's records are in order, so an earlier time there means that the
    /// clock was set back, and time goes on from it. A transcript's are merely out of order.
    fn advance(&mut self, to: Time) -> u64 {
        let to = to.timestamp_millis();
        let passed = u64::try_from(to - self.last).unwrap_or(0);
        self.last = if self.replayed { self.last.max(to) } else { to };
        let before = self.millis;
        self.millis = before.saturating_add(passed);
        self.millis - before
    }
}

/// Where a step stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Over,
    /// Since [`Clock::share`] was this.
    Working(u64),
    /// It waits for a person, since [`Clock::waited`] was this.
    Blocked(u64),
    /// It started a subagent, whose steps take the time.
    Hosting,
}

pub struct Clock<'a> {
    pub elapsed: Elapsed,
    pub lines: Vec<Line<'a>>,
    pub rests: Vec<Rest>,
    /// The turn, phase and time of the latest record.
    pub place: Place,
    /// A person is being asked something that belongs to no step, or the session is paused.
    pub asking: bool,
    working: BTreeSet<usize>,
    blocked: usize,
    /// What a step that had worked all along would have been given. It makes a tick cost the same for any number of steps.
    share: u64,
    /// What could not yet be shared evenly.
    remainder: u64,
    pool: u64,
    /// All waiting so far, and the part of it that is not yet in `rests`.
    waited: u64,
    unbooked: u64,
    /// Every step before this is over.
    first_open: usize,
}

/// A transcript records no permission prompt, so an edit that is approved the next morning seems to run all night.
/// A silence of more milliseconds than this is taken for a person's absence.
const LONGEST_SILENCE: u64 = 30 * 60 * 1000;

/// How far back among the running steps to look for the one that a record is about.
const CANDIDATES: usize = 64;

impl<'a> Clock<'a> {
    pub fn new(start: Time, replayed: bool, steps: usize) -> Self {
        Self {
            elapsed: Elapsed::new(start, replayed),
            lines: Vec::with_capacity(steps),
            rests: Vec::new(),
            place: Place { at: start, turn: 1, phase: None },
            asking: false,
            working: BTreeSet::new(),
            blocked: 0,
            share: 0,
            remainder: 0,
            pool: 0,
            waited: 0,
            unbooked: 0,
            first_open: 0,
        }
    }

    pub fn tick(&mut self, at: Time) {
        let passed = self.elapsed.advance(at);
        self.place.at = at;
        match self.working.len() as u64 {
            _ if self.elapsed.replayed && passed > LONGEST_SILENCE => self.book(passed, true),
            0 if self.blocked > 0 || self.asking => {
                self.waited += passed;
                self.unbooked += passed;
            }
            0 => self.pool += passed,
            steps => {
                let due = self.remainder + passed;
                (self.share, self.remainder) = (self.share + due / steps, due % steps);
            }
        }
    }

    /// Adds a step, which takes the pool as its thinking. One that `runs` stays open until it is ended.
    pub fn begin(&mut self, mut line: Line<'a>, runs: bool) {
        line.millis = std::mem::take(&mut self.pool);
        (line.began, line.ended) = (self.elapsed.millis, self.elapsed.millis);
        line.thought = line.millis;
        if runs && line.step.asks {
            self.blocked += 1;
            line.state = State::Blocked(self.waited);
        } else if runs {
            self.working.insert(self.lines.len());
            line.state = State::Working(self.share);
        }
        self.lines.push(line);
    }

    /// Takes a step out of its state, and returns the time that it has earned there.
    fn release(&mut self, index: usize, next: State) -> u64 {
        match std::mem::replace(&mut self.lines[index].state, next) {
            State::Working(since) => {
                self.working.remove(&index);
                self.share - since + std::mem::take(&mut self.remainder)
            }
            State::Blocked(_) => {
                self.blocked -= 1;
                0
            }
            State::Hosting => std::mem::take(&mut self.pool),
            State::Over => 0,
        }
    }

    /// `ran` is how long the tool itself ran, which tells it from the wait for its permission.
    pub fn end(&mut self, index: usize, ran: Option<u64>) {
        let line = &mut self.lines[index];
        match (line.state, ran) {
            (State::Over, _) => return,
            (State::Blocked(since), Some(ran)) if !line.step.asks => {
                let ran = ran.min(self.waited - since).min(self.unbooked);
                self.unbooked -= ran;
                line.millis += ran;
            }
            _ => {}
        }
        line.ended = self.elapsed.millis;
        self.lines[index].millis += self.release(index, State::Over);
        if self.blocked == 0 {
            self.book_waiting();
        }
    }

    /// Ends a step and puts its running time in the pool, since nothing tells how much of that was its own.
    pub fn abandon(&mut self, index: usize) {
        if let State::Working(_) = self.lines[index].state {
            let earned = self.release(index, State::Over);
            self.pool += earned;
        }
        self.end(index, None);
    }

    pub fn end_all(&mut self) {
        for index in std::mem::replace(&mut self.first_open, self.lines.len())..self.lines.len() {
            self.end(index, None);
        }
        self.book_waiting();
    }

    fn latest_working(&self, fits: impl Fn(&Line<'a>) -> bool) -> Option<usize> {
        self.working.iter().rev().take(CANDIDATES).copied().find(|&index| fits(&self.lines[index]))
    }

    /// A person is asked for a permission. It is most likely for the latest execution.
    pub fn ask(&mut self) {
        let executing = self.latest_working(|line| line.activity() == Activity::Execution);
        match executing.or_else(|| self.latest_working(|_| true)) {
            Some(index) => {
                self.lines[index].millis += self.release(index, State::Blocked(self.waited));
                self.blocked += 1;
            }
            None if self.blocked == 0 => {
                self.rest(false);
                self.asking = true;
            }
            None => {}
        }
    }

    /// A subagent of `parent` is heard. The time since it was started is the thinking before its first step.
    pub fn host(&mut self, parent: u32) {
        let started_it =
            |line: &Line<'a>| line.step.actor == parent && line.activity() == Activity::Gathering;
        if let Some(index) = self.latest_working(started_it) {
            let earned = self.release(index, State::Hosting);
            self.pool += earned;
        }
    }

    /// Books the pool, which led to no step.
    pub fn rest(&mut self, waiting: bool) {
        let millis = std::mem::take(&mut self.pool);
        self.book(millis, waiting);
    }

    pub fn book_waiting(&mut self) {
        let millis = std::mem::take(&mut self.unbooked);
        self.book(millis, true);
    }

    fn book(&mut self, millis: u64, waiting: bool) {
        if millis > 0 {
            self.rests.push(Rest {
                place: self.place,
                ended: self.elapsed.millis,
                millis,
                waiting,
            });
        }
    }
}
