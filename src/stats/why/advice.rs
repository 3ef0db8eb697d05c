//! What to change, and about what it would have saved.

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::amount::{Amount, PricedReply, Tally};
use crate::redact;
use crate::rule::record::Usage;
use crate::stats::context::Loss;
use crate::stats::prices::PriceTiers;

/// The sizes, in tokens, above which a result is large and a prompt long.
pub const LARGE_RESULT: u64 = 5_000;
pub const LONG_PROMPT: u64 = 100_000;
/// The saving of a shorter first prompt is given for so many tokens.
pub const TRIMMED: u64 = 10_000;

/// A saving is trifling below this share of the cost, or this many dollars.
const LEAST_SHARE: f64 = 0.02;
const LEAST_DOLLARS: f64 = 0.05;
const LEAST_READS: u64 = 3;
const MOST_ADVICE: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// Caches that were rebuilt after a pause of over 5 minutes.
    Pause,
    /// Caches that were rebuilt after a change of model.
    ModelChange,
    /// Caches that were rebuilt after neither.
    PromptChange,
    /// Replies that carried the first prompt. The saving is that of 10,000 tokens less.
    FirstPrompt,
    /// Replies whose prompt was over 100,000 tokens. The saving is that of the part above.
    LongPrompt,
    /// Results of over 5,000 tokens. The saving is that of carrying the part above.
    LargeResult,
    /// Whole reads of one file. The saving is that of carrying them.
    RepeatedRead,
    /// Replies that reasoned. The saving is that of half as much reasoning.
    Reasoning,
    /// Replies that were served fast or at priority. The saving is the surcharge.
    Fast,
    /// Replies whose calls were all of one sort, as in `spent_on`.
    Looped,
    Stalled,
    Polled,
    TodoList,
    Failed,
}

const FINDINGS: [Finding; 9] = {
    use Finding::*;
    [
        Pause,
        ModelChange,
        PromptChange,
        FirstPrompt,
        LongPrompt,
        LargeResult,
        RepeatedRead,
        Reasoning,
        Fast,
    ]
};

/// One thing to change. The savings are estimates, and overlap.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Advice {
    pub finding: Finding,
    /// How many rebuilds, replies, results or reads.
    pub count: u64,
    /// For `first_prompt`: its mean size.
    pub size: Option<u64>,
    /// For `repeated_read`: the file.
    pub path: Option<String>,
    /// The tokens that would have been spared, or been cheaper.
    pub tokens: u64,
    pub saving_usd: Option<f64>,
}

/// The figures that advice comes from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    tallies: [Tally; FINDINGS.len()],
    /// The sizes of the first prompt, added up over the replies that carried it.
    first_prompts: u64,
    /// By path.
    reads: HashMap<String, Tally>,
}

impl Findings {
    fn count(&mut self, finding: Finding, amount: Amount) {
        if amount.tokens > 0 {
            self.tallies[finding as usize].add(amount);
        }
    }

    /// `first_prompt` is what that cause took of the reply.
    pub fn add_reply(
        &mut self,
        priced: PricedReply<'_>,
        first_prompt: Amount,
        tiers: Option<&PriceTiers>,
    ) {
        let (reply, usage) = (priced.reply, priced.reply.usage);
        let cost = |usage: &Usage| Some(tiers?.cost(usage)?.dollars.iter().sum::<f64>());
        let saving =
            |other: Usage| cost(usage).zip(cost(&other)).map(|(was, is)| (was - is).max(0.0));
        if let Some(loss) = reply.loss {
            let finding = match loss {
                Loss::Pause => Finding::Pause,
                Loss::ModelChange => Finding::ModelChange,
                Loss::PromptChange => Finding::PromptChange,
            };
            let tokens = reply.rebuilt.end - reply.rebuilt.start;
            self.count(finding, Amount { tokens, dollars: saving(with_cache(usage, tokens)) });
        }
        if let Some(size) = reply.first_prompt {
            // What would be trimmed is at the start, and a rebuilt cache has paid for it too.
            let trimmed = if first_prompt.tokens > 0 {
                first_prompt
            } else {
                priced.prompt(0..size.min(usage.prompt_size()))
            };
            self.count(Finding::FirstPrompt, trimmed.part(TRIMMED.min(size)));
            self.first_prompts += size;
            self.count(
                Finding::LongPrompt,
                priced.prompt(LONG_PROMPT.max(size)..usage.prompt_size()),
            );
        }
        let reasoning = usage.reasoning.unwrap_or(0).min(usage.output);
        self.count(Finding::Reasoning, priced.output().part(reasoning / 2));
        if matches!(usage.service_tier.as_deref(), Some("fast" | "priority")) {
            let dollars = saving(Usage { service_tier: None, ..usage.clone() });
            let tokens = usage.prompt_size().saturating_add(usage.output);
            self.count(Finding::Fast, Amount { tokens, dollars });
        }
    }

    /// A result of `size` tokens, with what it took to carry it.
    pub fn add_result(&mut self, size: u64, carried: Amount, file: Option<&str>) {
        let above = size.saturating_sub(LARGE_RESULT) as f64 / size as f64;
        self.count(Finding::LargeResult, carried.part((carried.tokens as f64 * above) as u64));
        if let Some(file) = file {
            self.reads.entry(file.into()).or_default().add(carried);
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.tallies.iter_mut().zip(other.tallies).for_each(|(sum, more)| *sum += more);
        self.first_prompts = self.first_prompts.saturating_add(other.first_prompts);
        for (path, more) in &other.reads {
            match self.reads.get_mut(path) {
                Some(sum) => *sum += *more,
                None => drop(self.reads.insert(path.clone(), *more)),
            }
        }
    }

    /// The largest savings first. `spent_on` is in the order of `SpentOn`, and `whole` is all that was spent.
    pub fn advice(&self, spent_on: [Tally; 5], whole: Amount) -> Vec<Advice> {
        use Finding::*;
        let sorts = [Looped, Stalled, Polled, TodoList, Failed].into_iter().zip(spent_on);
        let general = FINDINGS.into_iter().zip(self.tallies).chain(sorts);
        let reads = self.reads.iter().filter(|(_, tally)| tally.count >= LEAST_READS);
        let mut found: Vec<_> = general
            .map(|(finding, tally)| (finding, tally, None))
            .chain(reads.map(|(path, tally)| (RepeatedRead, *tally, Some(path))))
            .filter(|(_, tally, _)| is_worth_telling(tally.amount, whole))
            .collect();
        let first_prompt = self.first_prompts / self.tallies[FirstPrompt as usize].count.max(1);
        found.retain(|(finding, ..)| *finding != FirstPrompt || first_prompt >= 2 * TRIMMED);
        found.sort_by(|a, b| a.1.amount.dearer_first(b.1.amount).then(a.2.cmp(&b.2)));
        let advice = |(finding, tally, path): (Finding, Tally, Option<&String>)| Advice {
            finding,
            count: tally.count,
            size: (finding == FirstPrompt).then_some(first_prompt),
            path: path.map(|path| redact::names(path)),
            tokens: tally.amount.tokens,
            saving_usd: tally.amount.cost(),
        };
        found.into_iter().take(MOST_ADVICE).map(advice).collect()
    }
}

/// A reply as it would have been with so many more tokens read from the cache.
fn with_cache(usage: &Usage, tokens: u64) -> Usage {
    let written = tokens.min(usage.cache_write);
    Usage {
        cache_read: usage.cache_read + tokens,
        cache_write: usage.cache_write - written,
        input: usage.input.saturating_sub(tokens - written),
        ..usage.clone()
    }
}

fn is_worth_telling(saving: Amount, whole: Amount) -> bool {
    match whole.dollars {
        Some(cost) => saving.dollars >= Some(LEAST_DOLLARS.max(cost * LEAST_SHARE)),
        None => saving.tokens as f64 > whole.tokens as f64 * LEAST_SHARE,
    }
}
