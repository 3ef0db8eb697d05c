//! The segments of time in which a conversation ran under `gov`, and so belongs to a ledger.

use chrono::{Duration, SubsecRound};

use crate::agents::transcript::{EntryKind, TranscriptEntry};
use crate::ledger::Ledger;
use crate::rule::event::Event;
use crate::rule::record::{Entry, Record};
use crate::rule::step::Time;

/// Some agents date a prompt after its hook has run.
const PROMPT_DELAY: Duration = Duration::seconds(5);

/// From a ledger's start, or its going on after a pause, to its next closing record.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub start: Time,
    end: Time,
    /// It has no closing record, so the agent may have finished its turn after `end`.
    open: bool,
}

impl Run {
    /// Each run of a ledger, with its records.
    pub fn all(ledger: &Ledger) -> impl Iterator<Item = (Self, &[Record])> {
        let closes = |record: &Record| matches!(record.entry, Entry::End { .. });
        ledger.records.split_inclusive(closes).enumerate().filter_map(move |(number, records)| {
            // A killed run gets a closing record with no status when it is reopened, which says nothing of it.
            let mut own = records.iter().filter(|record| match record.entry {
                Entry::End { exit_status: None, .. } => ledger.header.installed,
                _ => record.entry.is_of_run(),
            });
            let (first, last) = (own.clone().next()?, own.next_back()?);
            let start = if number == 0 { ledger.header.started_at } else { first.at };
            let end = match last.entry {
                Entry::End { .. } => last.at,
                _ if ledger.live => Time::MAX_UTC,
                Entry::Prompt { .. } => last.at + PROMPT_DELAY,
                _ => last.at,
            };
            // Transcripts keep milliseconds.
            Some((Self { start: start.trunc_subsecs(3), end, open: !closes(last) }, records))
        })
    }

    /// The times that the run spans in a conversation. An open one lasts until a person speaks again.
    pub fn times(self, entries: &[TranscriptEntry]) -> std::ops::RangeInclusive<Time> {
        // Installed hooks start a run at its first prompt, which some agents date before its hook.
        let before = entries.iter().rfind(|it| it.at < self.start && it.is_work());
        let is_own_prompt = |it: &&TranscriptEntry| {
            matches!(it.kind, EntryKind::Event(Event::Prompt(_)))
                && self.start - it.at < PROMPT_DELAY
        };
        let start = before.filter(is_own_prompt).map_or(self.start, |prompt| prompt.at);
        if !self.open {
            return start..=self.end;
        }
        let prompts =
            entries.iter().filter(|it| matches!(it.kind, EntryKind::Event(Event::Prompt(_))));
        let next = prompts.map(|prompt| prompt.at).find(|at| *at > self.end);
        start..=next.map_or(Time::MAX_UTC, |next| next - Duration::nanoseconds(1))
    }
}
