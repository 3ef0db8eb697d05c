//! `gov stats --why`: the cost of sessions, split by cause. The fields are a contract.

use std::ops::{AddAssign, Range};

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::context::Reply;
use super::{Aggregator, Breakdown, TimedStep};
use crate::kind::Activity;
use crate::rule::record::StepNumber;

const RESULTS_KEPT: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// What the model wrote.
    Output,
    /// The first request's input, paid again in every reply.
    FirstPrompt,
    /// What was added later, paid again in every reply until a compaction.
    Conversation,
    /// Context that had been cached, and was paid in full again.
    CacheRebuilt,
    /// What cannot be told.
    Other,
}

const CAUSES: [Cause; 5] =
    [Cause::Output, Cause::FirstPrompt, Cause::Conversation, Cause::CacheRebuilt, Cause::Other];

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Why {
    /// Largest first. They add up to the tokens and the cost. Null if the tokens are unknown.
    pub causes: Option<Vec<CauseUse>>,
    pub spent_on: Option<SpentOn>,
    /// The tool results that cost most to carry, which are part of `conversation`. All are estimates.
    pub costliest_results: Vec<CarriedResult>,
    #[serde(skip)]
    pub sums: WhySums,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CauseUse {
    pub cause: Cause,
    pub tokens: u64,
    pub cost_usd: Option<f64>,
    /// It is worked out from the sizes of prompts, and not recorded as such.
    pub estimate: bool,
}

/// The whole cost of replies whose calls were all of one sort. A reply counts under the first that fits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct SpentOn {
    pub looped: Replies,
    pub stalled: Replies,
    pub polled: Replies,
    pub todo_list: Replies,
    pub failed: Replies,
}

/// What tells each field of [`SpentOn`], in its order.
const SORTS: [fn(&TimedStep<'_>) -> bool; 5] = [
    |timed| timed.is_over(),
    |timed| timed.stall.is_some(),
    |timed| timed.step.waits,
    |timed| timed.activity() == Activity::Planning,
    |timed| timed.failed == Some(true),
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Replies {
    pub replies: u64,
    pub tokens: u64,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CarriedResult {
    pub session: String,
    pub step: StepNumber,
    pub tool: String,
    pub summary: String,
    /// By how much it made the next prompt grow.
    pub tokens: u64,
    /// How many replies had it in their prompt.
    pub replies: u64,
    pub cost_usd: Option<f64>,
}

/// Some tokens, and the cost of those that have a price.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Amount {
    tokens: u64,
    dollars: Option<f64>,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.dollars = [self.dollars, other.dollars].into_iter().flatten().reduce(|a, b| a + b);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WhySums {
    causes: [Amount; 5],
    spent_on: [(u64, Amount); 5],
    known: bool,
}

impl Why {
    pub fn total<'a>(sessions: impl IntoIterator<Item = &'a Why>) -> Self {
        let (mut sums, mut results) = (WhySums::default(), Vec::new());
        for why in sessions {
            sums.known |= why.sums.known;
            sums.causes.iter_mut().zip(why.sums.causes).for_each(|(sum, more)| *sum += more);
            for (sum, more) in sums.spent_on.iter_mut().zip(why.sums.spent_on) {
                sum.0 += more.0;
                sum.1 += more.1;
            }
            results.extend(&why.costliest_results);
        }
        keep_costliest(&mut results, |it| (it.cost_usd, it.tokens.saturating_mul(it.replies)));
        Self::new(sums, results.into_iter().cloned().collect())
    }

    fn new(sums: WhySums, costliest_results: Vec<CarriedResult>) -> Self {
        let priced = sums.causes.iter().any(|it| it.dollars.is_some());
        let cost = |it: Amount| it.dollars.or((priced && it.tokens == 0).then_some(0.0)).map(round);
        let cause = |(cause, amount): (Cause, Amount)| CauseUse {
            cause,
            tokens: amount.tokens,
            cost_usd: cost(amount),
            estimate: !matches!(cause, Cause::Output | Cause::Other),
        };
        let mut causes: Vec<_> = CAUSES.into_iter().zip(sums.causes).map(cause).collect();
        causes.sort_by(|a, b| by_cost((a.cost_usd, a.tokens), (b.cost_usd, b.tokens)));
        let [looped, stalled, polled, todo_list, failed] = (sums.spent_on)
            .map(|(replies, it)| Replies { replies, tokens: it.tokens, cost_usd: cost(it) });
        Self {
            causes: sums.known.then_some(causes),
            spent_on: sums.known.then_some(SpentOn { looped, stalled, polled, todo_list, failed }),
            costliest_results,
            sums,
        }
    }
}

/// Hides the noise of adding floats.
fn round(dollars: f64) -> f64 {
    (dollars * 1e10).round() / 1e10
}

/// The dearer first, and of two with one cost or none, that with more tokens.
fn by_cost(a: (Option<f64>, u64), b: (Option<f64>, u64)) -> std::cmp::Ordering {
    b.0.unwrap_or(0.0).total_cmp(&a.0.unwrap_or(0.0)).then(b.1.cmp(&a.1))
}

fn keep_costliest<T>(all: &mut Vec<T>, cost: impl Fn(&T) -> (Option<f64>, u64)) {
    all.sort_by(|a, b| by_cost(cost(a), cost(b)));
    all.truncate(RESULTS_KEPT);
}

impl Aggregator {
    pub fn why(&self, breakdown: &Breakdown<'_>, contexts: &[Vec<Reply<'_>>]) -> Why {
        let mut sums = WhySums { known: !contexts.is_empty(), ..WhySums::default() };
        let (mut tiers_by_model, mut results) = (HashMap::default(), Vec::new());
        for replies in contexts {
            let mut conversation = Vec::with_capacity(replies.len());
            for reply in replies {
                let model = reply.usage.model.as_deref();
                let tiers =
                    *tiers_by_model.entry(model).or_insert_with(|| self.prices.find(model?));
                let causes = split(reply, tiers.and_then(|it| Some(it.cost(reply.usage)?.dollars)));
                sums.causes.iter_mut().zip(causes).for_each(|(sum, more)| *sum += more);
                let steps = || reply.shares.iter().map(|share| Some(&breakdown.steps[share.step?]));
                if let Some(sort) = SORTS.iter().position(|is| steps().all(|it| it.is_some_and(is)))
                {
                    sums.spent_on[sort].0 += 1;
                    causes.into_iter().for_each(|more| sums.spent_on[sort].1 += more);
                }
                let amount = causes[Cause::Conversation as usize];
                conversation.extend(reply.first_prompt.map(|_| (reply, amount)));
            }
            carried(breakdown, &conversation, &mut results);
        }
        keep_costliest(&mut results, |(_, replies, it)| {
            (it.dollars, it.tokens.saturating_mul(*replies))
        });
        let result = |(timed, replies, amount): (&TimedStep<'_>, u64, Amount)| CarriedResult {
            session: breakdown.ledger.header.session.clone(),
            step: timed.step.step,
            tool: timed.step.tool.clone(),
            summary: timed.step.summary.clone(),
            tokens: amount.tokens,
            replies,
            cost_usd: amount.dollars.map(round),
        };
        Why::new(sums, results.into_iter().map(result).collect())
    }
}

/// A reply's tokens by cause. `dollars` is the cost of each kind of token, in the order of `Tokens::kinds`.
///
/// A prompt is laid out as what was read from the cache, what was written to it, and the rest.
fn split(reply: &Reply<'_>, dollars: Option<[f64; 4]>) -> [Amount; 5] {
    let (usage, size) = (reply.usage, reply.usage.prompt_size());
    let kinds = [usage.cached()..size, 0..usage.cache_read, usage.cache_read..usage.cached()];
    let amount = |part: Range<u64>| {
        let cost = |(kind, dollars): (&Range<u64>, f64)| {
            let common = kind.end.min(part.end).saturating_sub(kind.start.max(part.start));
            dollars * common as f64 / (kind.end - kind.start).max(1) as f64
        };
        let tokens = part.end.saturating_sub(part.start);
        let dollars = dollars.filter(|_| tokens > 0);
        Amount { tokens, dollars: dollars.map(|it| kinds.iter().zip(it).map(cost).sum()) }
    };
    let not_rebuilt = |part: Range<u64>| {
        let mut sum = amount(part.start..part.end.min(reply.rebuilt.start));
        sum += amount(part.start.max(reply.rebuilt.end)..part.end);
        sum
    };
    let output = dollars.filter(|_| usage.output > 0).map(|[.., output]| output);
    let (output, none) = (Amount { tokens: usage.output, dollars: output }, Amount::default());
    match reply.first_prompt.map(|first| first.min(size)) {
        Some(first) => {
            let rebuilt = amount(reply.rebuilt.clone());
            [output, not_rebuilt(0..first), not_rebuilt(first..size), rebuilt, none]
        }
        None => [output, none, none, none, amount(0..size)],
    }
}

/// Adds each result of one actor, with how many replies carried it, its size, and what that cost.
///
/// `replies` come with what their `conversation` took. The results of a reply's calls are taken to be what the
/// next prompt grew by, less that reply's output.
fn carried<'a>(
    breakdown: &'a Breakdown<'_>,
    replies: &[(&Reply<'_>, Amount)],
    results: &mut Vec<(&'a TimedStep<'a>, u64, Amount)>,
) {
    // For each token, over the replies from here to the next compaction.
    let (mut later, mut dollars) = (0, None);
    for pair in replies.windows(2).rev() {
        let [(reply, _), (next, amount)] = *pair else { continue };
        if next.compacted {
            (later, dollars) = (0, None);
            continue;
        }
        later += 1;
        if let Some(more) = amount.dollars {
            *dollars.get_or_insert(0.0) += more / amount.tokens as f64;
        }
        let before = reply.usage.prompt_size().saturating_add(reply.usage.output);
        let growth = next.usage.prompt_size().saturating_sub(before) as f64;
        let steps = || reply.shares.iter().filter_map(|share| Some(&breakdown.steps[share.step?]));
        let weight = |timed: &TimedStep<'_>| timed.bytes.unwrap_or(0) as f64 + 1.0;
        let all: f64 = steps().map(weight).sum();
        for timed in steps() {
            let tokens = (growth * weight(timed) / all).round();
            let amount = Amount { tokens: tokens as u64, dollars: dollars.map(|it| it * tokens) };
            results.extend((tokens > 0.0).then_some((timed, later, amount)));
        }
    }
}
