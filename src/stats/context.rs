//! How each actor's context grew, reply by reply, as far as the counts of tokens tell.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::TimeDelta;

use super::Breakdown;
use super::breakdown::TokenShare;
use crate::rule::record::{ActorNumber, Entry, Usage};
use crate::rule::step::Time;

/// Providers cache in blocks, so a cache hit that is short by less than this many tokens is no loss.
const CACHE_SLACK: u64 = 1024;

/// The shortest time for which providers keep a cache.
const CACHE_LIFE: TimeDelta = TimeDelta::minutes(5);

/// What came before a cache was rebuilt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Pause,
    ModelChange,
    /// Neither, so the start of the prompt must have changed.
    PromptChange,
}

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
    pub loss: Option<Loss>,
    /// The reply before it was on a branch that is left out.
    pub follows_gap: bool,
}

impl<'a> Breakdown<'a> {
    /// Each actor's replies, in order. `earlier` has those that `--since` cut off.
    pub fn contexts(&'a self, earlier: &'a [(Time, Usage)]) -> Vec<Vec<Reply<'a>>> {
        let mut actors = BTreeMap::<Option<ActorNumber>, Vec<_>>::new();
        let by_reply =
            |all: &'a [TokenShare<'a>]| all.chunk_by(|a, b| std::ptr::eq(a.usage, b.usage));
        for shares in by_reply(&self.token_shares).chain(by_reply(&self.elsewhere)) {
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
            let mut earlier = earlier
                .iter()
                .map(|(at, usage)| (*at, usage))
                .filter(|(_, it)| it.actor == actor && is_request(it));
            let mut before = earlier.clone().next_back();
            let mut first = earlier.next().map(|(_, usage)| usage.prompt_size());
            let compactions = compactions.remove(&actor).unwrap_or_default();
            let mut compactions = compactions.into_iter().peekable();
            let reply = |(index, &shares): (usize, &&'a [TokenShare<'a>])| {
                let (usage, at) = (shares[0].usage, shares[0].position.at);
                let mut reply = Reply {
                    usage,
                    shares,
                    first_prompt: None,
                    compacted: false,
                    rebuilt: 0..0,
                    loss: None,
                    follows_gap: false,
                };
                let next = all.get(index + 1).map(|next| next[0].usage);
                if !is_request(usage) || is_aside(before.map(|(_, it)| it), usage, next) {
                    return reply;
                }
                let size = usage.prompt_size();
                let marked = std::iter::from_fn(|| compactions.next_if(|it| *it <= at)).count() > 0;
                if let Some((then, before)) = before.replace((at, usage)) {
                    // Not every agent records a compaction.
                    reply.compacted = marked || size < before.prompt_size() / 3 * 2;
                    reply.rebuilt = if reply.compacted { 0..0 } else { rebuilt(before, usage) };
                    reply.loss =
                        (!reply.rebuilt.is_empty()).then(|| loss(before, usage, at - then));
                }
                Reply { first_prompt: Some(*first.get_or_insert(size)), ..reply }
            };
            self.without_elsewhere(all.iter().enumerate().map(reply).collect())
        };
        actors.into_iter().map(context).collect()
    }

    fn without_elsewhere(&self, mut replies: Vec<Reply<'a>>) -> Vec<Reply<'a>> {
        let Some(branch) = self.ledger.only_branch.as_deref() else { return replies };
        let mut is_in_gap = false;
        replies.retain_mut(|reply| {
            let share = &reply.shares[0];
            let is_kept = self.branches.at(share.actor, share.position.at) == Some(branch);
            reply.follows_gap = std::mem::replace(&mut is_in_gap, !is_kept);
            is_kept
        });
        replies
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

fn loss(before: &Usage, usage: &Usage, pause: TimeDelta) -> Loss {
    if pause > CACHE_LIFE {
        Loss::Pause
    } else if before.model != usage.model {
        Loss::ModelChange
    } else {
        Loss::PromptChange
    }
}

fn rebuilt(before: &Usage, usage: &Usage) -> Range<u64> {
    let was_cached = before.cached().min(usage.prompt_size());
    match was_cached.saturating_sub(usage.cache_read) > CACHE_SLACK {
        true => usage.cache_read..was_cached,
        false => 0..0,
    }
}
