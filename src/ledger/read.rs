//! Reads a ledger, also one that is live, torn, damaged or saved again by an editor.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::life;
use super::store::{Store, UNWRITTEN};
use crate::rule::record::{CiJob, Entry, FORMAT, Header, Outcome, Record, StepNumber};
use crate::rule::turns::Turns;
use crate::text;

/// Far above any line that `gov` writes.
const LONGEST_LINE: u64 = 1 << 20;

/// A session's records, from its ledger or from a replay of a transcript.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub header: Header,
    pub records: Vec<Record>,
    pub damage: Vec<Damage>,
    /// It is running: under `gov run`, or alive and in the middle of a turn.
    pub live: bool,
    /// Its `gov run` or its agent's process still exists, if only to wait for a prompt.
    pub alive: bool,
    /// `--branch` was given, so only what was done on this branch counts.
    pub only_branch: Option<String>,
}

/// A line that could not be used. A torn last line is not damage.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: line {line} is damaged: {cause}", path.display())]
pub struct Damage {
    pub path: PathBuf,
    pub line: u64,
    pub cause: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is not a gov ledger, or its first line is damaged", .0.display())]
    NotALedger(PathBuf),
    #[error("{} has ledger format {format}, and this gov reads up to {FORMAT}. Upgrade gov", path.display())]
    TooNew { path: PathBuf, format: u32 },
}

impl Ledger {
    /// Whether the first bytes of a file are those of a ledger.
    pub fn recognises(start: &[u8]) -> bool {
        let text = text::decode_lossy(start);
        text.trim_start().lines().next().is_some_and(|line| line.contains("\"gov_ledger\":"))
    }

    pub fn read_header(path: &Path) -> Result<Header, Error> {
        Lines::new(path, open(path)?).header()
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = open(path)?;
        // Asked first: a session that ends during the read then has its closing record or counts as live.
        let is_locked = life::is_locked(&file);
        let mut ledger = Self::read_from(path, file)?;
        ledger.set_life(is_locked);
        if Store::gap_marks(path).next().is_some() {
            let entry = Entry::Gap { reason: UNWRITTEN.into() };
            ledger.records.insert(0, Record { at: ledger.header.started_at, entry });
        }
        Ok(ledger)
    }

    pub(super) fn read_from(path: &Path, file: File) -> Result<Self, Error> {
        let mut lines = Lines::new(path, file);
        let mut ledger = Self { header: lines.header()?, ..Self::default() };
        let mut last_step: StepNumber = 0;
        while lines.advance()? {
            let cause = match serde_json::from_slice::<Record>(&lines.line) {
                Ok(record) => {
                    let step =
                        if let Entry::Step(step) = &record.entry { Some(step.step) } else { None };
                    ledger.records.push(record);
                    let Some(step) = step else { continue };
                    let before = std::mem::replace(&mut last_step, step);
                    if step.checked_sub(1) == Some(before) || !ledger.damage.is_empty() {
                        continue;
                    }
                    format!("step {step} follows step {before}")
                }
                Err(error) if error.is_eof() && lines.is_last()? => break,
                Err(_) if !lines.line.ends_with(b"\n") && lines.is_last()? => break,
                Err(error) => error.to_string().replace(" at line 1 ", " at "),
            };
            ledger.damage.push(Damage { path: path.into(), line: lines.number, cause });
        }
        Ok(ledger)
    }

    pub(super) fn is_alive(&self, is_locked: bool) -> bool {
        is_locked || life::process(&self.records).is_some_and(|process| process.is_alive())
    }

    pub(super) fn set_life(&mut self, is_locked: bool) {
        self.alive = self.is_alive(is_locked);
        self.live = is_locked || self.alive && self.is_mid_turn();
    }

    fn is_mid_turn(&self) -> bool {
        let mut turns = Turns::default();
        self.records.iter().for_each(|record| _ = turns.observe(&record.entry));
        turns.is_open()
    }

    /// The limit on plan updates as it stands at the end.
    pub fn max_plan_updates(&self) -> u32 {
        let latest = self.records.iter().rev().find_map(|record| match record.entry {
            Entry::Limits { max_plan_updates, .. } => Some(max_plan_updates),
            _ => None,
        });
        latest.unwrap_or(self.header.max_plan_updates)
    }

    /// Whether the session began in a CI job, or went on in it.
    pub fn ran_in(&self, job: &CiJob) -> bool {
        let moved_there = |record: &Record| matches!(&record.entry, Entry::Job { ci } if ci == job);
        self.header.ci.as_ref() == Some(job) || self.records.iter().any(moved_there)
    }

    /// How the session ended, and with what status. Without a closing record it is running or was interrupted.
    pub fn ending(&self) -> (Outcome, Option<i32>) {
        match self
            .records
            .iter()
            .rev()
            .map(|record| &record.entry)
            .find(|entry| !matches!(entry, Entry::Restored | Entry::Other))
        {
            Some(Entry::End { outcome, exit_status }) => (*outcome, *exit_status),
            _ if self.live => (Outcome::Running, None),
            _ if self.header.installed && !self.is_mid_turn() => (Outcome::Finished, None),
            _ => (Outcome::Interrupted, None),
        }
    }
}

fn open(path: &Path) -> Result<File, Error> {
    File::open(path).map_err(|cause| Error::Unreadable { path: path.into(), cause })
}

struct Lines<'a> {
    path: &'a Path,
    reader: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    number: u64,
}

impl<'a> Lines<'a> {
    fn new(path: &'a Path, file: File) -> Self {
        let reader = BufReader::new(Box::new(text::decoder(file)) as Box<dyn Read>);
        Self { path, reader, line: Vec::new(), number: 0 }
    }

    fn unreadable(&self, cause: io::Error) -> Error {
        Error::Unreadable { path: self.path.into(), cause }
    }

    /// Moves to the next line that is not blank. Of a line past the limit, only the start is kept.
    fn advance(&mut self) -> Result<bool, Error> {
        loop {
            self.line.clear();
            self.number += 1;
            let read = (&mut self.reader).take(LONGEST_LINE).read_until(b'\n', &mut self.line);
            let size = read.map_err(|cause| self.unreadable(cause))?;
            if size as u64 == LONGEST_LINE && !self.line.ends_with(b"\n") {
                self.reader.skip_until(b'\n').map_err(|cause| self.unreadable(cause))?;
            }
            if size == 0 || !self.line.trim_ascii().is_empty() {
                return Ok(size > 0);
            }
        }
    }

    /// Whether only blank lines follow. A line with no end is the last, whatever a live writer has added since.
    fn is_last(&mut self) -> Result<bool, Error> {
        if !self.line.ends_with(b"\n") && (self.line.len() as u64) < LONGEST_LINE {
            return Ok(true);
        }
        let rest = self.reader.fill_buf().map(|rest| rest.trim_ascii().is_empty());
        rest.map_err(|cause| self.unreadable(cause))
    }

    fn header(&mut self) -> Result<Header, Error> {
        #[derive(serde::Deserialize)]
        struct Version {
            gov_ledger: u32,
        }
        self.advance()?;
        let not_a_ledger = |_| Error::NotALedger(self.path.into());
        let Version { gov_ledger: format } =
            serde_json::from_slice(&self.line).map_err(not_a_ledger)?;
        if format > FORMAT {
            return Err(Error::TooNew { path: self.path.into(), format });
        }
        serde_json::from_slice(&self.line).map_err(not_a_ledger)
    }
}
