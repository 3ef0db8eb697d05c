//! Whether the work is really done: the state of the tests, and the facts that a reviewer wants flagged.
//!
//! It is a pure function of a session's records, so it serves ledgers and transcripts alike.

mod facts;
mod sum;
mod words;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rule::record::Record;
use facts::Fact;
use sum::Sum;

/// How the tests stand after the last change of code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tests {
    pub state: TestState,
    /// The last command that ran tests, redacted.
    pub command: Option<String>,
    /// The counts of that run. Null where its output did not give them in full.
    pub passed: Option<u32>,
    pub failed: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestState {
    Passed,
    Failed,
    /// Tests ran, and their result could not be seen.
    Unknown,
    /// Code changed after the last test run.
    Stale,
    /// Code changed, and no test ran.
    None,
}

/// A fact for a reviewer. It fails nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Flag {
    TestsRemoved,
    TestsSkipped,
    CiChanged,
    SettingsChanged,
    OutsideWorkspace,
    NotUndoable,
}

/// The facts of one turn, or of a session as it stands at its end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Receipt {
    /// `None` for a session.
    pub turn: Option<u32>,
    /// `None` where no code changed and no test ran.
    pub tests: Option<Tests>,
    pub flags: Vec<Flag>,
    /// How many files changed. With no diff, those that the calls name.
    pub files: u32,
    /// The lines that were added and removed, where every turn that changed files has its diff.
    pub lines: Option<(u32, u32)>,
    runner: Option<String>,
    /// 0 beside its flag is an unknown number.
    tests_removed: u32,
    tests_skipped: u32,
    not_undoable: u32,
}

/// The receipts of a session.
pub struct Receipts<'a> {
    /// Each with the number of its turn, in order.
    facts: Vec<(u32, Fact<'a>)>,
}

impl<'a> Receipts<'a> {
    pub fn of(records: &'a [Record]) -> Self {
        Self { facts: facts::collect(records) }
    }

    pub fn session(&self) -> Receipt {
        Sum::of(&self.facts).receipt()
    }

    pub fn turn(&self, number: u32) -> Receipt {
        let start = self.facts.partition_point(|(turn, _)| *turn < number);
        let end = self.facts.partition_point(|(turn, _)| *turn <= number);
        Receipt { turn: Some(number), ..Sum::of(&self.facts[start..end]).receipt() }
    }

    /// That of the latest turn that changed files.
    pub fn latest(&self) -> Option<Receipt> {
        let turns = self.facts.chunk_by(|a, b| a.0 == b.0).rev();
        turns.map(|facts| self.turn(facts[0].0)).find(|receipt| receipt.files > 0)
    }
}
