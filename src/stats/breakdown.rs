//! A session's breakdown: each step with its time and tokens, and those that belong to no step.

use std::sync::Arc;

use foldhash::HashMap;

use super::prices::Prices;
use super::tokens::PricedTokens;
use crate::history::Branches;
use crate::kind::Activity;
use crate::ledger::Ledger;
use crate::rule::record::{Actor, ActorNumber, Step, StepNumber, Usage};
use crate::rule::step::{Phase, Time};

pub struct Breakdown<'a> {
    pub ledger: &'a Ledger,
    /// The records come from a transcript.
    pub replayed: bool,
    pub(super) prices: Arc<Prices>,
    pub branches: Branches<'a>,
    pub actors: HashMap<ActorNumber, &'a Actor>,
    pub steps: Vec<TimedStep<'a>>,
    pub intervals: Vec<Interval>,
    pub token_shares: Vec<TokenShare<'a>>,
    /// The replies that `--branch` leaves out, which still filled the context.
    pub(super) elsewhere: Vec<TokenShare<'a>>,
    pub(super) stalled_turns: Vec<StalledTurns>,
    /// Where each turn and phase begins, with the milliseconds since the start.
    pub boundaries: Vec<(Position, u64)>,
    pub millis: u64,
    /// The main agent's count of plan updates at the end, and its executions.
    pub updates: u32,
    pub executions: u64,
}

impl<'a> Breakdown<'a> {
    pub fn branch_of(&self, timed: &TimedStep<'_>) -> Option<&'a str> {
        self.branches.at(Some(timed.step.actor), timed.position.at)
    }

    /// Leaves out the steps, time and replies of other branches.
    pub(super) fn keep_to(&mut self, branch: &str) {
        let is_on =
            |actor, position: Position| self.branches.at(actor, position.at) == Some(branch);
        let mut new_indexes = Vec::with_capacity(self.steps.len());
        for timed in std::mem::take(&mut self.steps) {
            let is_kept = is_on(Some(timed.step.actor), timed.position);
            new_indexes.push(is_kept.then_some(self.steps.len()));
            self.steps.extend(is_kept.then_some(timed));
        }
        self.stalled_turns.retain(|stall| is_on(Some(stall.actor), stall.position));
        self.intervals.retain(|interval| is_on(None, interval.position));
        for share in &mut self.token_shares {
            share.step = share.step.and_then(|index| new_indexes[index]);
        }
        let elsewhere = self.token_shares.extract_if(.., |it| !is_on(it.actor, it.position));
        self.elsewhere = elsewhere.collect();
    }
}

/// Turns in a row that no person started, and that brought nothing new.
#[derive(Clone, Copy, Debug)]
pub(super) struct StalledTurns {
    /// Where they became a stall.
    pub position: Position,
    pub actor: ActorNumber,
    /// The latest step before that, or 0.
    pub step: StepNumber,
    pub turns: u32,
    pub last_turn: u32,
}

/// Where in a session something happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub at: Time,
    /// From 1. Each prompt after the first begins a new one.
    pub turn: u32,
    pub phase: Option<Phase>,
}

/// A step with its time and tokens. Times are in milliseconds, and `began` and `ended` count from the session's start.
#[derive(Clone, Debug)]
pub struct TimedStep<'a> {
    pub step: &'a Step,
    pub position: Position,
    /// The model's thinking before the call, plus its share of the time while it ran.
    pub millis: u64,
    /// The part of `millis` that came before the call.
    pub thinking: u64,
    pub began: u64,
    pub ended: u64,
    /// The agent's own permissions kept it from running.
    pub denied: bool,
    /// What its result showed, where that was learned.
    pub failed: Option<bool>,
    pub new: Option<bool>,
    pub bytes: Option<u64>,
    /// The first step of the stall that it is part of.
    pub stall: Option<StepNumber>,
    pub starts_stall: bool,
    /// The first step past the limit in its streak.
    pub starts_loop: bool,
    /// The first execution after a plan update.
    pub closes_cycle: bool,
    /// Its part of the reply that called it, if that is known.
    pub used: Option<PricedTokens>,
    pub model: Option<&'a str>,
    pub(super) state: State,
}

impl<'a> TimedStep<'a> {
    pub(super) fn new(step: &'a Step, position: Position) -> Self {
        Self {
            step,
            position,
            millis: 0,
            thinking: 0,
            began: 0,
            ended: 0,
            denied: false,
            failed: None,
            new: None,
            bytes: None,
            stall: step.stall,
            starts_stall: false,
            starts_loop: false,
            closes_cycle: false,
            used: None,
            model: None,
            state: State::Over,
        }
    }

    /// Which plan update it is, or is a piece of. A write that failed is none, unless it may have written something.
    pub fn update(&self) -> Option<u32> {
        self.step.update.filter(|_| !self.changed_nothing())
    }

    /// It is a plan update past the limit.
    pub fn is_over(&self) -> bool {
        self.step.over && !self.changed_nothing()
    }

    pub(super) fn changed_nothing(&self) -> bool {
        self.failed == Some(true) && self.new != Some(true)
    }

    pub fn activity(&self) -> Activity {
        self.step.kind.activity()
    }
}

/// How a step's time is being counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Over,
    /// Running. Holds the clock's `share` from when it began.
    Working(u64),
    /// Waiting for a person. Holds the clock's `waited` from when the wait began.
    Blocked(u64),
    /// It started a subagent, whose steps get the time.
    Delegating,
}

/// A stretch of time that belongs to no step.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub position: Position,
    pub ended: u64,
    pub millis: u64,
    /// It was spent waiting for a person.
    pub waiting: bool,
}

/// The tokens of a reply, or the part of them that goes to one step.
#[derive(Clone, Copy, Debug)]
pub struct TokenShare<'a> {
    pub usage: &'a Usage,
    /// An index into [`Breakdown::steps`].
    pub step: Option<usize>,
    pub position: Position,
    pub actor: Option<ActorNumber>,
    pub model: Option<&'a str>,
    /// `None` for a reply that called no step.
    pub activity: Option<Activity>,
    pub used: PricedTokens,
}
