//! Sums over any part of one session or of many, and the form in which they are published.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::Serialize;

use super::breakdown::{Interval, TimedStep, TokenShare};
use super::tokens::{PricedTokens, Tokens};
use crate::kind::{Activity, Kind};

/// The share of working time above which planning is reported as excessive. It never fails a check.
pub const PLANNING_GUIDE: f64 = 0.3;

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

/// Indexes into the arrays of [`Sums`], after those of the three activities.
const OTHER: usize = 3;
const WAITING: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    pub steps: Steps,
    pub loops: u64,
    pub stalls: u64,
    /// Plan updates, refused ones included. The pieces of one count once.
    pub updates: u64,
    cycles: u64,
    millis: [u64; 5],
    used: [PricedTokens; 4],
    pub(super) tokens_known: bool,
    pub(super) tokens_missing: bool,
}

impl Sums {
    pub(super) fn add_step(&mut self, timed: &TimedStep<'_>) {
        *match timed.step.kind {
            _ if timed.step.refused.is_some() => &mut self.steps.refused,
            Kind::Plan => &mut self.steps.plan,
            Kind::Progress => &mut self.steps.progress,
            Kind::Read => &mut self.steps.read,
            Kind::Write => &mut self.steps.write,
            Kind::Run => &mut self.steps.run,
        } += 1;
        self.loops += u64::from(timed.starts_loop);
        self.stalls += u64::from(timed.starts_stall);
        self.updates += u64::from(timed.update().is_some() && !timed.step.piece);
        self.cycles += u64::from(timed.closes_cycle);
        self.millis[timed.activity() as usize] += timed.millis;
    }

    pub(super) fn add_interval(&mut self, interval: &Interval) {
        self.millis[if interval.waiting { WAITING } else { OTHER }] += interval.millis;
    }

    pub(super) fn add_tokens(&mut self, share: &TokenShare<'_>) {
        self.used[share.activity.map_or(OTHER, |activity| activity as usize)] += share.used;
    }

    /// What one activity cost; `None` stands for replies that called no step.
    pub fn cost_of(&self, activity: Option<Activity>) -> Option<f64> {
        let used = self.used[activity.map_or(OTHER, |activity| activity as usize)];
        self.figures().cost_usd.and(used.cost())
    }

    pub fn figures(&self) -> Figures {
        let [planning, gathering, execution, other, waiting] = self.millis;
        let working = planning.saturating_add(gathering).saturating_add(execution);
        let share = |part: u64| (working > 0).then(|| part as f64 / working as f64);
        let mut all = PricedTokens::default();
        self.used.iter().for_each(|used| all += *used);
        let cost_usd = all.cost().filter(|_| self.tokens_known);
        let is_partial = self.tokens_missing || all.partial;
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
                let [planning, gathering, execution, other] = self.used.map(|used| used.tokens);
                TokensByActivity { planning, gathering, execution, other }
            }),
            tokens_partial: self.tokens_known && is_partial,
            cost_usd,
            cost_partial: self.tokens_known && (all.unpriced || is_partial),
        }
    }
}

impl AddAssign<&Sums> for Sums {
    fn add_assign(&mut self, other: &Sums) {
        self.steps.plan += other.steps.plan;
        self.steps.progress += other.steps.progress;
        self.steps.read += other.steps.read;
        self.steps.write += other.steps.write;
        self.steps.run += other.steps.run;
        self.steps.refused += other.steps.refused;
        self.loops += other.loops;
        self.stalls += other.stalls;
        self.updates += other.updates;
        self.cycles += other.cycles;
        for (ours, theirs) in self.millis.iter_mut().zip(other.millis) {
            *ours = ours.saturating_add(theirs);
        }
        for (ours, theirs) in self.used.iter_mut().zip(other.used) {
            *ours += theirs;
        }
        self.tokens_known |= other.tokens_known;
        self.tokens_missing |= other.tokens_missing;
    }
}
