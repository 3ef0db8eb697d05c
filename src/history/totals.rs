//! The tokens that an agent's own totals have beyond its recorded replies.
//!
//! Claude Code does not record the requests that compact a conversation or digest a web page, and its
//! `stream-json` has no final output counts. Both show in the totals that it writes at the end of a run.

use std::collections::BTreeMap;

use crate::agents::transcript::{EntryKind, TranscriptEntry};
use crate::rule::record::Usage;

type Counts = [u64; 6];
type ByModel = BTreeMap<Option<String>, Counts>;

/// Turns each total into a reply for every model that spent more than its replies show, and drops the
/// entries that do not count.
pub fn apply_totals(entries: &mut Vec<TranscriptEntry>) {
    if !entries.iter().any(|entry| matches!(entry.kind, EntryKind::Total { .. })) {
        return entries.retain(|entry| entry.counts);
    }
    // The running total as last seen, and the replies since then that no total has covered.
    let (mut before, mut recorded) = (Some(ByModel::new()), ByModel::new());
    // Whether everything since the last total counts here. If not, the rest cannot be shared out.
    let mut whole = true;
    // A total names no service tier, so it gets that of its model's latest reply.
    let mut tiers = BTreeMap::new();
    // The first entry since the last total.
    let mut uncovered = 0;
    for entry in std::mem::take(entries) {
        whole &= entry.counts;
        let EntryKind::Total { models, running } = &entry.kind else {
            if let EntryKind::Reply(usage) = &entry.kind {
                add(&mut recorded, usage);
                if usage.service_tier.is_some() || !tiers.is_empty() {
                    tiers.insert(usage.model.clone(), usage.service_tier.clone());
                }
            }
            entries.extend(entry.counts.then_some(entry));
            continue;
        };
        let mut total = ByModel::new();
        models.iter().for_each(|usage| add(&mut total, usage));
        let earlier = std::mem::replace(&mut before, running.then(|| total.clone()));
        match if *running { earlier } else { Some(ByModel::new()) } {
            Some(mut earlier) if whole => {
                cancel(&mut total, &mut earlier, |one, other| one == other);
                cancel(&mut total, &mut recorded, |one, other| one == other);
                // Behind a gateway, replies may name a model otherwise than the totals do.
                cancel(&mut total, &mut recorded, |_, _| true);
                let partial = models.iter().any(|usage| usage.partial);
                // What the replies left out is in the total.
                for entry in entries[uncovered..].iter_mut().filter(|_| !models.is_empty()) {
                    if let EntryKind::Reply(usage) = &mut entry.kind {
                        usage.partial &= partial;
                    }
                }
                let has_reasoning = models.iter().any(|usage| usage.reasoning.is_some());
                let rest = total.into_iter().filter(|(_, counts)| counts[..4] != [0; 4]);
                entries.extend(rest.map(|(model, counts)| TranscriptEntry {
                    // With a key of its own, it calls no step.
                    key: !entry.key,
                    kind: EntryKind::Reply(Usage {
                        service_tier: tiers.get(&model).cloned().flatten(),
                        partial,
                        ..usage(model, counts, has_reasoning)
                    }),
                    ..entry
                }));
            }
            _ => recorded.clear(),
        }
        (whole, uncovered) = (true, entries.len());
    }
}

fn add(sums: &mut ByModel, usage: &Usage) {
    let Usage { input, cache_read, cache_write, output, cache_write_1h, reasoning, .. } = *usage;
    let counts = [input, cache_read, cache_write, output, cache_write_1h, reasoning.unwrap_or(0)];
    for (sum, count) in sums.entry(usage.model.clone()).or_default().iter_mut().zip(counts) {
        *sum = sum.saturating_add(count);
    }
}

fn usage(model: Option<String>, counts: Counts, has_reasoning: bool) -> Usage {
    let [input, cache_read, cache_write, output, cache_write_1h, reasoning] = counts;
    let cache_write_1h = cache_write_1h.min(cache_write);
    let reasoning = has_reasoning.then_some(reasoning.min(output));
    Usage {
        model,
        input,
        cache_read,
        cache_write,
        cache_write_1h,
        output,
        reasoning,
        summed: true,
        ..Usage::default()
    }
}

/// Takes from both sides what they have in common, for each pair of models that `fits`.
fn cancel(
    one: &mut ByModel,
    other: &mut ByModel,
    fits: impl Fn(&Option<String>, &Option<String>) -> bool,
) {
    for (model, counts) in one {
        for (_, others) in other.iter_mut().filter(|(other, _)| fits(model, other)) {
            for (count, other) in counts.iter_mut().zip(others) {
                let common = (*count).min(*other);
                (*count, *other) = (*count - common, *other - common);
            }
        }
    }
}
