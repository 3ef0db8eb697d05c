//! A session's books: each step with what it took, and the time and tokens that belong to none.

use foldhash::HashMap;

use super::clock::State;
use super::tally::Place;
use super::tokens::Spend;
use crate::kind::Activity;
use crate::ledger::Ledger;
use crate::rule::record::{Actor, ActorNumber, Step};

pub struct Books<'a> {
    pub ledger: &'a Ledger,
    /// The records come from a transcript.
    pub replayed: bool,
    pub actors: HashMap<ActorNumber, &'a Actor>,
    pub lines: Vec<Line<'a>>,
    pub rests: Vec<Rest>,
    pub charges: Vec<Charge<'a>>,
    /// Where each turn and phase begins, with the milliseconds since the start.
    pub marks: Vec<(Place, u64)>,
    pub millis: u64,
    /// The main agent's count of plan updates at the end, and its executions.
    pub updates: u32,
    pub executions: u64,
}

/// A step with what it took. Times are in milliseconds, and instants count from the session's start.
#[derive(Clone, Debug)]
pub struct Line<'a> {
    pub step: &'a Step,
    pub place: Place,
    /// The time that is charged to it: its thinking, and its share of the time while it ran.
    pub millis: u64,
    /// The part of `millis` that came before the call.
    pub thought: u64,
    pub began: u64,
    pub ended: u64,
    /// The agent's own permissions kept it from running.
    pub denied: bool,
    /// The first step past the limit in its streak.
    pub opens_loop: bool,
    /// The first execution after a plan update.
    pub closes_cycle: bool,
    /// Its part of the reply that called it, if that is known.
    pub spend: Option<Spend>,
    pub model: Option<&'a str>,
    pub(super) state: State,
}

impl<'a> Line<'a> {
    pub(super) fn new(step: &'a Step, place: Place) -> Self {
        Self {
            step,
            place,
            millis: 0,
            thought: 0,
            began: 0,
            ended: 0,
            denied: false,
            opens_loop: false,
            closes_cycle: false,
            spend: None,
            model: None,
            state: State::Over,
        }
    }

    pub fn activity(&self) -> Activity {
        self.step.kind.activity()
    }

    pub fn verdict(&self) -> Verdict {
        match self.step.refused {
            Some(_) if self.step.stopped => Verdict::Stopped,
            Some(_) => Verdict::Refused,
            None => Verdict::Allowed,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allowed,
    Refused,
    /// Refused, and the agent was stopped.
    Stopped,
}

/// Time that belongs to no step.
#[derive(Clone, Copy, Debug)]
pub struct Rest {
    pub place: Place,
    pub ended: u64,
    pub millis: u64,
    /// It was spent on a person.
    pub waiting: bool,
}

/// The tokens of a reply, or the part of them that goes to one step.
#[derive(Clone, Copy, Debug)]
pub struct Charge<'a> {
    pub place: Place,
    pub actor: Option<ActorNumber>,
    pub model: Option<&'a str>,
    /// `None` for a reply that called no step.
    pub activity: Option<Activity>,
    pub spend: Spend,
}
