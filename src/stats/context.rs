//! How each actor's context grew, reply by reply, as far as the counts of tokens tell.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Breakdown;
use super::breakdown::TokenShare;
use crate::rule::record::{ActorNumber, Entry, Usage};

/// Providers cache in blocks, so a cache hit that is short by less than this many tokens is no loss.
const CACHE_SLACK: u64 = 1024;

/// One reply, and what its prompt was made of.
pub struct Reply<'a> {
    pub usage: &'a Usage,
    /// One for each step that it called, or one with no step.
    pub shares: &'a [TokenShare<'a>],
    /// The size of its actor's first prompt. `None` for a request that is no part of the conversation.
    pub first_prompt: Option<u64>,
    /// The context was compacted or cleared since the reply before.
    pub compacted: bool,
    /// The part of the prompt that had been cached, and was paid in full again.
    pub rebuilt: Range<u64>,
}

impl<'a> Breakdown<'a> {
    /// Each actor's replies, in order. `earlier` has those that `--since` cut off.
    pub fn contexts(&'a self, earlier: &'a [Usage]) -> Vec<Vec<Reply<'a>>> {
        let mut actors = BTreeMap::<Option<ActorNumber>, Vec<_>>::new();
        for shares in self.token_shares.chunk_by(|a, b| std::ptr::eq(a.usage, b.usage)) {
            actors.entry(shares[0].actor).or_default().push(shares);
        }
        let mut compactions = BTreeMap::<Option<ActorNumber>, Vec<_>>::new();
        for record in &self.ledger.records {
            if let Entry::Compaction { actor } = record.entry {
                compactions.entry(Some(actor)).or_default().push(record.at);
            }
        }
        let context = |(actor, mut all): (Option<ActorNumber>, Vec<&'a [TokenShare<'a>]>)| {
            all.sort_by_key(|shares| shares[0].position.at);
            let mut earlier = earlier.iter().filter(|it| it.actor == actor && is_request(it));
            let mut before = earlier.clone().next_back();
            let mut first = earlier.next().map(Usage::prompt_size);
            let compactions = compactions.remove(&actor).unwrap_or_default();
            let mut compactions = compactions.into_iter().peekable();
            let reply = |(index, &shares): (usize, &&'a [TokenShare<'a>])| {
                let (usage, at) = (shares[0].usage, shares[0].position.at);
                let mut reply =
                    Reply { usage, shares, first_prompt: None, compacted: false, rebuilt: 0..0 };
                let next = all.get(index + 1).map(|next| next[0].usage);
                if !is_request(usage) || is_aside(before, usage, next) {
                    return reply;
                }
                let size = usage.prompt_size();
                let marked = std::iter::from_fn(|| compactions.next_if(|it| *it <= at)).count() > 0;
                if let Some(before) = before.replace(usage) {
                    // Not every agent records a compaction.
                    reply.compacted = marked || size < before.prompt_size() / 3 * 2;
                    reply.rebuilt = if reply.compacted { 0..0 } else { rebuilt(before, usage) };
                }
                Reply { first_prompt: Some(*first.get_or_insert(size)), ..reply }
            };
            all.iter().enumerate().map(reply).collect()
        };
        actors.into_iter().map(context).collect()
    }
}

fn is_request(usage: &Usage) -> bool {
    !usage.summed && usage.prompt_size() > 0
}

/// A request to another model between two replies of the conversation's own, such as to an advisor.
fn is_aside(before: Option<&Usage>, usage: &Usage, next: Option<&Usage>) -> bool {
    let own = before.map(|it| &it.model).filter(|own| **own != usage.model);
    usage.steps.is_empty() && own.is_some() && own == next.map(|it| &it.model)
}

fn rebuilt(before: &Usage, usage: &Usage) -> Range<u64> {
    let was_cached = before.cached().min(usage.prompt_size());
    match was_cached.saturating_sub(usage.cache_read) > CACHE_SLACK {
        true => usage.cache_read..was_cached,
        false => 0..0,
    }
}
