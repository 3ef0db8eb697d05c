//! Sums over any part of one session or of many, and the form in which they are published.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::Serialize;

use super::books::{Charge, Line, Rest};
use super::tokens::{Spend, Tokens};
use crate::kind::{Activity, Kind};
use crate::rule::step::{Phase, Time};

/// The share of working time above which planning is called excessive. It is advice, and fails nothing.
pub const PLANNING_GUIDE: f64 = 0.3;

/// When something happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub at: Time,
    /// From 1. Each prompt after the first begins a new one.
    pub turn: u32,
    pub phase: Option<Phase>,
}

/// Calls that were let through, by kind, and the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Steps {
    pub plan: u64,
    pub progress: u64,
    pub read: u64,
    pub write: u64,
    pub run: u64,
    pub refused: u64,
}

impl Steps {
    pub fn named(&self) -> [(&'static str, u64); 6] {
        let Self { plan, progress, read, write, run, refused } = *self;
        [
            ("plan", plan),
            ("progress", progress),
            ("read", read),
            ("write", write),
            ("run", run),
            ("refused", refused),
        ]
    }

    pub fn total(&self) -> u64 {
        self.named().iter().map(|(_, count)| count).sum()
    }
}

/// The five parts add up to `wall`, to the millisecond.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Seconds {
    pub wall: f64,
    pub planning: f64,
    pub gathering: f64,
    pub execution: f64,
    /// Spent on a person, idle time included.
    pub waiting: f64,
    /// Start-up, shut-down, and replies that called no step.
    pub other: f64,
}

pub fn seconds(millis: u64) -> f64 {
    millis as f64 / 1000.0
}

/// A reply's tokens are split evenly over the steps that it called.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct TokensByActivity {
    pub planning: Tokens,
    pub gathering: Tokens,
    pub execution: Tokens,
    /// Replies that called no step.
    pub other: Tokens,
}

/// The figures that a session, a phase, a group and a total all have.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Figures {
    pub steps: Steps,
    /// How often a plan update was followed by an execution.
    pub cycles: u64,
    pub seconds: Seconds,
    /// Of planning + gathering + execution time. Null if there was none.
    pub planning_share: Option<f64>,
    pub execution_share: Option<f64>,
    /// Null if none could be read.
    pub tokens: Option<Tokens>,
    pub tokens_by_activity: Option<TokensByActivity>,
    /// `tokens` is known to leave some out.
    pub tokens_partial: bool,
    /// At list prices. Null if no token has a price.
    pub cost_usd: Option<f64>,
    /// `cost_usd` leaves out tokens that are unknown or have no price.
    pub cost_partial: bool,
}

/// Indexes after those of the three activities.
const OTHER: usize = 3;
const WAITING: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub steps: Steps,
    pub loops: u64,
    /// Plan updates, refused ones included. The pieces of one count once.
    pub updates: u64,
    cycles: u64,
    millis: [u64; 5],
    spend: [Spend; 4],
    pub(super) tokens_known: bool,
    pub(super) tokens_missing: bool,
}

impl Tally {
    pub(super) fn add_line(&mut self, line: &Line<'_>) {
        *match line.step.kind {
            _ if line.step.refused.is_some() => &mut self.steps.refused,
            Kind::Plan => &mut self.steps.plan,
            Kind::Progress => &mut self.steps.progress,
            Kind::Read => &mut self.steps.read,
            Kind::Write => &mut self.steps.write,
            Kind::Run => &mut self.steps.run,
        } += 1;
        self.loops += u64::from(line.opens_loop);
        self.updates += u64::from(line.step.update.is_some() && !line.step.piece);
        self.cycles += u64::from(line.closes_cycle);
        self.millis[line.activity() as usize] += line.millis;
    }

    pub(super) fn add_rest(&mut self, rest: &Rest) {
        self.millis[if rest.waiting { WAITING } else { OTHER }] += rest.millis;
    }

    pub(super) fn add_charge(&mut self, charge: &Charge<'_>) {
        self.spend[charge.activity.map_or(OTHER, |activity| activity as usize)] += charge.spend;
    }

    /// What one activity cost; `None` stands for replies that called no step.
    pub fn cost_of(&self, activity: Option<Activity>) -> Option<f64> {
        let spend = self.spend[activity.map_or(OTHER, |activity| activity as usize)];
        self.figures().cost_usd.and(spend.cost())
    }

    pub fn figures(&self) -> Figures {
        let [planning, gathering, execution, other, waiting] = self.millis;
        let working = planning.saturating_add(gathering).saturating_add(execution);
        let share = |part: u64| (working > 0).then(|| part as f64 / working as f64);
        let mut all = Spend::default();
        self.spend.iter().for_each(|spend| all += *spend);
        let cost_usd = all.cost().filter(|_| self.tokens_known);
        Figures {
            steps: self.steps,
            cycles: self.cycles,
            seconds: Seconds {
                wall: seconds(working.saturating_add(other).saturating_add(waiting)),
                planning: seconds(planning),
                gathering: seconds(gathering),
                execution: seconds(execution),
                waiting: seconds(waiting),
                other: seconds(other),
            },
            planning_share: share(planning),
            execution_share: share(execution),
            tokens: self.tokens_known.then_some(all.tokens),
            tokens_by_activity: self.tokens_known.then(|| {
                let [planning, gathering, execution, other] = self.spend.map(|spend| spend.tokens);
                TokensByActivity { planning, gathering, execution, other }
            }),
            tokens_partial: self.tokens_known && self.tokens_missing,
            cost_usd,
            cost_partial: self.tokens_known && (all.unpriced || self.tokens_missing),
        }
    }
}

impl AddAssign<&Tally> for Tally {
    fn add_assign(&mut self, other: &Tally) {
        self.steps.plan += other.steps.plan;
        self.steps.progress += other.steps.progress;
        self.steps.read += other.steps.read;
        self.steps.write += other.steps.write;
        self.steps.run += other.steps.run;
        self.steps.refused += other.steps.refused;
        self.loops += other.loops;
        self.updates += other.updates;
        self.cycles += other.cycles;
        for (ours, theirs) in self.millis.iter_mut().zip(other.millis) {
            *ours = ours.saturating_add(theirs);
        }
        for (ours, theirs) in self.spend.iter_mut().zip(other.spend) {
            *ours += theirs;
        }
        self.tokens_known |= other.tokens_known;
        self.tokens_missing |= other.tokens_missing;
    }
}
