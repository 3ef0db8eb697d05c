//! `gov stats --why`: the cost of sessions, split by cause. The fields are a contract.

pub mod advice;
mod amount;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::breakdown::TokenShare;
use super::context::Reply;
use super::{Breakdown, TimedStep, prices};
use crate::history::Session;
use crate::kind::Activity;
use crate::rule::record::StepNumber;
use advice::{Advice, Findings};
use amount::{Amount, PricedReply, Tally};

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
    /// What to change, the largest saving first.
    pub advice: Vec<Advice>,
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

/// What a [`Why`] is made from, in a form that adds up.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WhySums {
    causes: [Amount; 5],
    spent_on: [Tally; 5],
    findings: Findings,
    results: Vec<CarriedResult>,
    known: bool,
}

impl WhySums {
    /// For a part of a session in which no reply was made. `known` is whether the session's tokens are.
    pub(super) fn nothing(known: bool) -> Self {
        Self { known, ..Self::default() }
    }

    pub fn add(&mut self, other: &Self) {
        self.known |= other.known;
        self.causes.iter_mut().zip(other.causes).for_each(|(sum, more)| *sum += more);
        self.spent_on.iter_mut().zip(other.spent_on).for_each(|(sum, more)| *sum += more);
        self.findings.add(&other.findings);
        self.results.extend_from_slice(&other.results);
        self.results.sort_by(|a, b| a.carried().dearer_first(b.carried()));
        self.results.truncate(RESULTS_KEPT);
    }
}

impl CarriedResult {
    fn carried(&self) -> Amount {
        Amount { tokens: self.tokens.saturating_mul(self.replies), dollars: self.cost_usd }
    }
}

impl Why {
    pub fn total<'a>(sessions: impl IntoIterator<Item = &'a Why>) -> Self {
        let mut sums = WhySums::default();
        sessions.into_iter().for_each(|why| sums.add(&why.sums));
        Self::new(sums)
    }

    pub fn new(sums: WhySums) -> Self {
        let mut whole = Amount::default();
        sums.causes.iter().for_each(|amount| whole += *amount);
        let cost =
            |it: Amount| it.cost().or(whole.dollars.filter(|_| it.tokens == 0).and(Some(0.0)));
        let mut causes: Vec<_> = CAUSES.into_iter().zip(sums.causes).collect();
        causes.sort_by(|(_, a), (_, b)| a.dearer_first(*b));
        let cause = |(cause, amount): (Cause, Amount)| CauseUse {
            cause,
            tokens: amount.tokens,
            cost_usd: cost(amount),
            estimate: !matches!(cause, Cause::Output | Cause::Other),
        };
        let [looped, stalled, polled, todo_list, failed] = sums.spent_on.map(|it| Replies {
            replies: it.count,
            tokens: it.amount.tokens,
            cost_usd: cost(it.amount),
        });
        Self {
            causes: sums.known.then(|| causes.into_iter().map(cause).collect()),
            spent_on: sums.known.then_some(SpentOn { looped, stalled, polled, todo_list, failed }),
            costliest_results: sums.results.clone(),
            advice: sums.findings.advice(sums.spent_on, whole),
            sums,
        }
    }
}

/// A result of a call: its step, its size, how many replies had it in their prompt, and what that took.
struct Carried<'a> {
    timed: &'a TimedStep<'a>,
    size: u64,
    replies: u64,
    amount: Amount,
}

impl<'a> Breakdown<'a> {
    /// `session` is the one that this is the breakdown of.
    pub fn why(&self, session: &Session, contexts: &[Vec<Reply<'a>>]) -> Why {
        let sums = self.why_by(session, contexts, |_| ()).remove(&());
        Why::new(sums.unwrap_or_default())
    }

    /// A result goes to the group of the reply that called for it.
    pub(super) fn why_by<K: Ord + Copy>(
        &self,
        session: &Session,
        contexts: &[Vec<Reply<'a>>],
        key: impl Fn(&TokenShare<'a>) -> K,
    ) -> BTreeMap<K, WhySums> {
        let mut by_key = BTreeMap::<K, (WhySums, Vec<Carried<'_>>)>::new();
        let mut prices = self.prices.lookup();
        for replies in contexts {
            let mut conversation = Vec::with_capacity(replies.len());
            for reply in replies {
                let (key, tiers) = (key(&reply.shares[0]), prices.tiers(reply.usage));
                let dollars = prices::cost(tiers, reply.usage).map(|cost| cost.dollars);
                let (priced, (sums, _)) =
                    (PricedReply { reply, dollars }, by_key.entry(key).or_default());
                let causes = priced.causes();
                sums.known = true;
                sums.causes.iter_mut().zip(causes).for_each(|(sum, more)| *sum += more);
                sums.findings.add_reply(priced, causes[Cause::FirstPrompt as usize], tiers);
                let steps = || reply.shares.iter().map(|share| Some(&self.steps[share.step?]));
                if let Some(sort) = SORTS.iter().position(|is| steps().all(|it| it.is_some_and(is)))
                {
                    sums.spent_on[sort].count += 1;
                    causes.into_iter().for_each(|more| sums.spent_on[sort].amount += more);
                }
                let amount = causes[Cause::Conversation as usize];
                conversation.extend(reply.first_prompt.map(|_| (key, reply, amount)));
            }
            self.carried(&conversation, |key, result| {
                by_key.entry(key).or_default().1.push(result)
            });
        }
        let finish = |(key, (sums, results))| (key, with_results(sums, results, session));
        by_key.into_iter().map(finish).collect()
    }

    /// Calls `each` with every result of one actor. `replies` come with what their `conversation` took.
    ///
    /// The results of a reply's calls are taken to be what the next prompt grew by, less that reply's output.
    fn carried<'s, K: Copy>(
        &'s self,
        replies: &[(K, &Reply<'_>, Amount)],
        mut each: impl FnMut(K, Carried<'s>),
    ) {
        // For each token, over the replies from here to the next compaction.
        let (mut later, mut dollars) = (0, None);
        for pair in replies.windows(2).rev() {
            let [(key, reply, _), (_, next, amount)] = *pair else { continue };
            if next.compacted || next.follows_gap {
                (later, dollars) = (0, None);
                continue;
            }
            later += 1;
            if let Some(more) = amount.dollars {
                *dollars.get_or_insert(0.0) += more / amount.tokens as f64;
            }
            let before = reply.usage.prompt_size().saturating_add(reply.usage.output);
            let growth = next.usage.prompt_size().saturating_sub(before) as f64;
            let steps = || reply.shares.iter().filter_map(|share| Some(&self.steps[share.step?]));
            let weight = |timed: &TimedStep<'_>| timed.bytes.unwrap_or(0) as f64 + 1.0;
            let all: f64 = steps().map(weight).sum();
            for timed in steps() {
                let size = (growth * weight(timed) / all).round() as u64;
                let dollars = dollars.map(|each| each * size as f64);
                let amount = Amount { tokens: size.saturating_mul(later), dollars };
                if size > 0 {
                    each(key, Carried { timed, size, replies: later, amount });
                }
            }
        }
    }
}

fn with_results(mut sums: WhySums, mut results: Vec<Carried<'_>>, session: &Session) -> WhySums {
    for result in &results {
        sums.findings.add_result(result.size, result.amount, session.file_read(result.timed.step));
    }
    results.sort_by(|a, b| a.amount.dearer_first(b.amount));
    let described = |Carried { timed, size, replies, amount }: Carried<'_>| CarriedResult {
        session: session.ledger.header.session.clone(),
        step: timed.step.step,
        tool: timed.step.tool.clone(),
        summary: session
            .late_summary(timed.step.step)
            .unwrap_or_else(|| timed.step.summary.clone()),
        tokens: size,
        replies,
        cost_usd: amount.cost(),
    };
    sums.results = results.into_iter().take(RESULTS_KEPT).map(described).collect();
    sums
}
