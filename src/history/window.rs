//! `--since` and `--until`: the part of a session that lies between two times.
//!
//! A session that spans a boundary is cut there, so that windows which meet add up to the whole.

use foldhash::HashSet;

use super::branches::Branches;
use crate::ledger::Ledger;
use crate::rule::record::{Entry, Outcome, Record, Usage};
use crate::rule::step::Time;
use crate::rule::turns::Turns;

/// From `since`, up to but not including `until`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub since: Time,
    pub until: Time,
}

impl Window {
    pub const ALWAYS: Self = Self { since: Time::MIN_UTC, until: Time::MAX_UTC };

    pub fn holds(self, at: Time) -> bool {
        self.since <= at && at < self.until
    }

    /// What `ledger` has inside the window, or `None` if the session was not open then.
    pub fn cut(self, mut ledger: Ledger) -> Option<Ledger> {
        if self == Self::ALWAYS {
            return Some(ledger);
        }
        let times = || ledger.records.iter().map(|record| record.at);
        let first = times().fold(ledger.header.started_at, Time::min);
        let last = times().fold(ledger.header.started_at, Time::max);
        if last < self.since || first >= self.until {
            return None;
        }
        let (outcome, exit_status) = ledger.ending();
        let goes_on = last >= self.until || ledger.live && self.until < chrono::Utc::now();
        let idle_since = self.idle_at_end(&ledger.records);
        ledger.records = self.inside(ledger.records);
        // The prompt that would show this time to be waiting has been cut off.
        let waits = |at: Time| Record { at: at.max(self.since), entry: Entry::Asking };
        ledger.records.extend(idle_since.map(waits));
        ledger.header.started_at = ledger.header.started_at.max(self.since);
        let branch = Branches::of(&ledger).at(None, ledger.header.started_at);
        ledger.header.branch = branch.map(String::from);
        if goes_on {
            // The last instant of the window, which still belongs to its last day.
            let at = self.until - chrono::Duration::nanoseconds(1);
            let entry = match outcome {
                Outcome::Interrupted => Entry::Other,
                _ => Entry::End { outcome, exit_status },
            };
            ledger.records.push(Record { at, entry });
        }
        Some(ledger)
    }

    /// The replies from before the window, which tell what the context held when it opened.
    pub fn earlier_replies(self, ledger: &Ledger) -> Vec<(Time, Usage)> {
        let records = if self.since > Time::MIN_UTC { &ledger.records[..] } else { &[] };
        let replies = records.iter().filter_map(|record| match &record.entry {
            Entry::Usage(usage) if record.at < self.since => Some((record.at, usage.clone())),
            _ => None,
        });
        replies.collect()
    }

    /// When the turn ended, if the window closes between that and the next prompt or `gov approve`.
    fn idle_at_end(self, records: &[Record]) -> Option<Time> {
        let (before, after) = records.split_at(records.iter().position(|it| it.at >= self.until)?);
        let is_phase = |record: &Record| matches!(record.entry, Entry::Phase { .. });
        if let Some(end) = before.last().filter(|it| matches!(it.entry, Entry::End { .. })) {
            return after.iter().any(is_phase).then_some(end.at);
        }
        let marks_turn = |record: &&Record| {
            matches!(record.entry, Entry::Prompt { .. } | Entry::Step(_) | Entry::TurnEnd { .. })
        };
        let (last, next) = (before.iter().rfind(marks_turn)?, after.iter().find(marks_turn)?);
        matches!((&last.entry, &next.entry), (Entry::TurnEnd { .. }, Entry::Prompt { .. }))
            .then_some(last.at)
    }

    fn inside(self, records: Vec<Record>) -> Vec<Record> {
        let (mut steps, mut earlier_loops) = (HashSet::default(), HashSet::default());
        // What was in force when the window opened: the phase, the count, and a wait for a person.
        let (mut phase, mut count, mut wait) = (None, None, None);
        for (index, record) in records.iter().enumerate() {
            match &record.entry {
                Entry::Step(step) if self.holds(record.at) => drop(steps.insert(step.step)),
                _ if record.at >= self.since => {}
                Entry::Step(step) => {
                    earlier_loops.extend(step.streak.filter(|_| step.over));
                    wait = None;
                }
                Entry::Phase { .. } => (phase, wait) = (Some(index), None),
                Entry::Count { .. } => count = Some(index),
                Entry::Asking | Entry::TurnEnd { .. } | Entry::End { .. } => wait = Some(index),
                Entry::Prompt { .. } | Entry::Done { .. } => wait = None,
                _ => {}
            }
        }
        let last_instant = self.until - chrono::Duration::nanoseconds(1);
        // Turns are numbered anew, and a record of changes names its turn.
        let (mut all_turns, mut kept_turns) = (Turns::default(), Turns::default());
        let keep = |(index, mut record): (usize, Record)| {
            all_turns.observe(&record.entry);
            if let Entry::Changes(changes) = &mut record.entry {
                let cut_off = all_turns.number().saturating_sub(kept_turns.number());
                changes.turn = changes.turn.checked_sub(cut_off).filter(|turn| *turn > 0)?;
            }
            let kept = match &mut record.entry {
                // These are looked up by their own times, and take none.
                Entry::Branch { .. } | Entry::PullRequest { .. } => return Some(record),
                Entry::Actor(_) | Entry::Gap { .. } | Entry::UsageUnknown { .. } => true,
                Entry::Limits { .. } => record.at < self.until,
                Entry::Done(done) => steps.contains(&done.step),
                // A stall belongs to the window in which it began.
                Entry::Stall { steps: its, .. } => its.first().is_some_and(|it| steps.contains(it)),
                Entry::Step(step) => {
                    // A loop belongs to the window in which it passed the limit.
                    step.over &= !step.streak.is_some_and(|first| earlier_loops.contains(&first));
                    self.holds(record.at)
                }
                Entry::Usage(usage) => {
                    usage.steps.retain(|step| steps.contains(step));
                    self.holds(record.at)
                }
                _ => self.holds(record.at) || [phase, count, wait].contains(&Some(index)),
            };
            record.at = record.at.min(last_instant).max(self.since);
            let record = kept.then_some(record)?;
            kept_turns.observe(&record.entry);
            Some(record)
        };
        records.into_iter().enumerate().filter_map(keep).collect()
    }
}
