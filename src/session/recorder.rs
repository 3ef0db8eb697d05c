//! The life of a session. Whatever starts, continues or closes a ledger does it through a [`Recorder`].
//!
//! ```text
//! create ──▶ open ── close ──▶ closed ── close: only the outcome changes
//!             ▲ │                 │ ▲
//!             └─│──── record ─────┘ │
//!               └─ killed ─ reopen ─┘
//! ```

use std::io;
use std::path::Path;
use std::time::Instant;

use super::clock::Clock;
use crate::history;
use crate::ledger::{Ledger, Store, StoreError, Writer};
use crate::rule::record::{Entry, Header, Outcome, Record};
use crate::rule::step::{Phase, Time};

/// Where a recorder left off, for the next process to go on from.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub length: u64,
    pub latest: Time,
    pub closed_at: Option<Time>,
}

pub struct Recorder {
    pub header: Header,
    /// The time of the closing record, while the session is closed.
    closed_at: Option<Time>,
    writer: Option<Writer>,
    /// Why the ledger could not be written. Nothing is written after that, so it gets no closing record.
    failure: Option<String>,
    /// The records since the failure.
    unsaved: Vec<Record>,
    clock: Clock,
}

impl Recorder {
    /// Never fails, so that a run is governed even if it cannot be recorded. See [`Self::failure`].
    pub fn create(store: Option<&Store>, header: Header) -> Self {
        let writer = store.ok_or_else(|| StoreError::NoHome.to_string()).and_then(|store| {
            store.create(&header).map_err(|error| format!("{}: {error}", store.root().display()))
        });
        let latest = header.started_at;
        Self::new(header, writer, latest)
    }

    fn new(header: Header, writer: Result<Writer, String>, latest: Time) -> Self {
        Self {
            header,
            closed_at: None,
            failure: writer.as_ref().err().cloned(),
            writer: writer.ok(),
            unsaved: Vec::new(),
            clock: Clock::after(latest, Instant::now()),
        }
    }

    /// Locks a session that is not running. One whose `gov` was killed is first closed where it broke off.
    pub fn reopen(path: &Path) -> io::Result<Self> {
        let writer = Writer::reopen(path)?;
        let ledger = writer.read()?;
        let mut recorder = Self::of(&ledger, writer);
        // Installed hooks leave a session open between their turns.
        if !recorder.is_open() || ledger.header.installed {
            return Ok(recorder);
        }
        let latest = recorder.clock.latest();
        if !waited_for_approval(&ledger) {
            // A closing record alone would let the killed run pass `gov check`.
            let gap = Entry::Gap { reason: "gov was killed during the execution phase".into() };
            recorder.append(&[Record { at: latest, entry: gap }]);
        }
        recorder.append(&history::missing_usage(&ledger));
        recorder.end(latest, Outcome::Interrupted, None);
        Ok(recorder)
    }

    /// Goes on with the session of installed hooks, or starts it. The caller holds the conversation's lock.
    /// If the ledger is not where it was left, all of its records are returned too.
    pub fn attach(
        store: &Store,
        header: Header,
        left: Position,
    ) -> io::Result<(Self, Option<Vec<Record>>)> {
        let mut writer = match Writer::open(&store.ledger_path(&header.session)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => store.create(&header),
            opened => opened,
        }?;
        if writer.length()? == left.length {
            return Ok((
                Self { closed_at: left.closed_at, ..Self::new(header, Ok(writer), left.latest) },
                None,
            ));
        }
        writer.repair()?;
        let ledger = writer.read()?;
        Ok((Self::of(&ledger, writer), Some(ledger.records)))
    }

    fn of(ledger: &Ledger, writer: Writer) -> Self {
        let own = ledger.records.iter().rfind(|it| it.entry.is_of_run());
        let latest = own.map_or(ledger.header.started_at, |record| record.at);
        let is_closed = own.is_some_and(|record| matches!(record.entry, Entry::End { .. }));
        Self {
            closed_at: is_closed.then_some(latest),
            ..Self::new(ledger.header.clone(), Ok(writer), latest)
        }
    }

    pub fn position(&self) -> io::Result<Position> {
        let length = self.writer.as_ref().map_or(Ok(0), Writer::length)?;
        Ok(Position { length, latest: self.clock.latest(), closed_at: self.closed_at })
    }

    pub fn is_open(&self) -> bool {
        self.closed_at.is_none()
    }

    pub fn now(&mut self) -> Time {
        crate::clock::fixed().unwrap_or_else(|| self.clock.read(chrono::Utc::now(), Instant::now()))
    }

    pub fn record(&mut self, entry: Entry) {
        let at = self.now();
        self.append(&[Record { at, entry }]);
    }

    pub fn append(&mut self, records: &[Record]) {
        if records.is_empty() {
            return;
        }
        self.closed_at = None;
        self.write(|writer| writer.append(records));
        if self.failure.is_some() {
            self.unsaved.extend_from_slice(records);
        }
    }

    pub fn sync(&mut self) {
        self.write(|writer| writer.sync());
    }

    fn write(&mut self, write: impl FnOnce(&mut Writer) -> io::Result<()>) {
        if let (Some(writer), None) = (&mut self.writer, &self.failure) {
            self.failure = write(writer).err().map(|error| error.to_string());
        }
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// Everything recorded so far. It is read back, so that a long run holds no records in memory.
    pub fn ledger(&self) -> Ledger {
        let stored = self.writer.as_ref().and_then(|writer| writer.read().ok());
        let mut records = stored.map(|ledger| ledger.records).unwrap_or_default();
        records.extend(self.unsaved.iter().cloned());
        Ledger { header: self.header.clone(), records, ..Ledger::default() }
    }

    /// Saves the tokens and writes the closing record. A session that is closed already keeps its time.
    pub fn close(&mut self, outcome: Outcome, exit_status: Option<i32>) {
        let at = match self.closed_at {
            Some(at) => at,
            None => {
                self.append(&history::missing_usage(&self.ledger()));
                self.now()
            }
        };
        self.end(at, outcome, exit_status);
    }

    /// Releases the lock, and returns everything recorded.
    pub fn finish(&mut self) -> Ledger {
        let ledger = self.ledger();
        self.writer = None;
        ledger
    }

    /// Gives a closed session the outcome `reverted`, or takes that back.
    pub fn set_reverted(&mut self, reverted: bool) {
        let ledger = self.ledger();
        let (current, exit_status) = ledger.ending();
        let mut latest_outcomes =
            ledger.records.iter().rev().filter(|it| it.entry.is_of_run()).map_while(|it| match it
                .entry
            {
                Entry::End { outcome, .. } => Some(outcome),
                _ => None,
            });
        let outcome = match reverted {
            true => Outcome::Reverted,
            false => {
                latest_outcomes.find(|it| *it != Outcome::Reverted).unwrap_or(Outcome::Finished)
            }
        };
        if outcome != current {
            self.close(outcome, exit_status);
        }
    }

    fn end(&mut self, at: Time, outcome: Outcome, exit_status: Option<i32>) {
        self.append(&[Record { at, entry: Entry::End { outcome, exit_status } }]);
        self.closed_at = Some(at);
        self.sync();
    }
}

/// No agent runs between the phases, so a kill there loses no step.
fn waited_for_approval(ledger: &Ledger) -> bool {
    let mut entries = ledger.records.iter().rev().map(|record| &record.entry);
    let phase = |entry: &Entry| match entry {
        Entry::Phase { phase, .. } => Some(*phase),
        _ => None,
    };
    entries.next() == Some(&Entry::Asking) && entries.find_map(phase) != Some(Phase::Execute)
}
