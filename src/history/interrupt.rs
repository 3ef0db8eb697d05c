//! Learns of Esc from the transcript, for agents that fire no hook at it.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::agents;
use crate::json::Index;
use crate::ledger::Ledger;
use crate::rule::record::Entry;
use crate::rule::step::Time;

/// What an agent writes after Esc fits in so many bytes.
const TAIL: u64 = 16 << 10;

/// When a person cut the latest conversation's turn short, if its transcript ends with that.
pub fn interrupted_at(ledger: &Ledger) -> Option<Time> {
    let actor = ledger.records.iter().rev().find_map(|record| match &record.entry {
        Entry::Actor(actor) if actor.parent.is_none() => Some(actor),
        _ => None,
    })?;
    let is_interrupt = agents::named(actor.agent.as_deref()?)?.info().transcripts.is_interrupt?;
    let file = File::open(actor.transcript.as_ref()?).ok()?;
    let size = file.metadata().ok()?.len();
    let mut tail = vec![0; size.min(TAIL) as usize];
    file.read_exact_at(&mut tail, size.saturating_sub(TAIL)).ok()?;
    let mut index = Index::default();
    let last = tail.rsplit(|byte| *byte == b'\n').find_map(|line| {
        let (record, _) = index.parse(line, 0).ok()?;
        Some((is_interrupt(record)?, record.get("timestamp").time()))
    });
    last.and_then(|(is_interrupt, at)| at.filter(|_| is_interrupt))
}
