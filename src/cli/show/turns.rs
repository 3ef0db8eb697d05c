//! The turns of a session, as `gov show` gives them.

use schemars::JsonSchema;
use serde::Serialize;

use crate::kind::Kind;
use crate::ledger::Ledger;
use crate::receipt::{Flag, Receipts, Tests};
use crate::rule::record::{Entry, Record};
use crate::rule::turns;
use crate::session::undo::report;
use crate::stats::SCHEMA;
use crate::text;
use crate::workspace::{ChangeKind, Timeline, TurnChanges};

/// How many files of a turn the text names.
const MOST_FILES: usize = 50;

/// The output of `gov show --json`.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "gov show --json")]
pub struct Turns {
    schema: u32,
    session: String,
    turns: Vec<Turn>,
}

#[derive(Serialize, JsonSchema)]
struct Turn {
    turn: u32,
    /// What its calls changed. Null if it wrote, and nothing was recorded.
    files: Option<Vec<File>>,
    /// All of its changes have been taken back.
    undone: bool,
    tests: Option<Tests>,
    flags: Vec<Flag>,
    #[serde(skip)]
    remarks: Vec<String>,
    #[serde(skip)]
    moved: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct File {
    /// From the top of the workspace if it is in it, else in full.
    path: String,
    change: ChangeKind,
    #[serde(skip)]
    remark: Option<&'static str>,
}

impl Turns {
    pub fn of(ledger: &Ledger, timeline: Option<&Timeline>) -> anyhow::Result<Self> {
        let changed = timeline.map(TurnChanges::each).transpose()?;
        let (receipts, mut all) = (Receipts::of(&ledger.records), Vec::new());
        // A program need not tell of what it writes. One with phases has a timeline once it has executed.
        let has_phases = ledger.records.iter().any(|it| matches!(it.entry, Entry::Phase { .. }));
        let is_program = ledger.header.agent.is_none() && !has_phases;
        for turn in turns::list(&ledger.records) {
            let changes = changed.iter().flatten().find(|changes| changes.turn == turn.number);
            let files = changes.iter().flat_map(|changes| &changes.files).map(|file| File {
                path: file.path.to_string_lossy().into_owned(),
                change: file.change,
                remark: report::remark(file),
            });
            let wrote = is_program || ledger.records[turn.records].iter().any(may_write);
            let is_known = changed.is_some() || !wrote;
            let (receipt, undone) =
                (receipts.turn(turn.number), changes.is_some_and(|it| it.is_undone));
            let mut remarks = receipt.facts();
            remarks.extend(undone.then(|| "undone".to_owned()));
            remarks.extend(changes.filter(|it| it.is_expired).map(|_| "expired".to_owned()));
            let parts = changes.iter().flat_map(|changes| &changes.parts);
            all.push(Turn {
                turn: turn.number,
                moved: parts
                    .flat_map(|part| part.effects.moved_in())
                    .map(ToString::to_string)
                    .collect(),
                files: is_known.then(|| files.collect()),
                undone,
                tests: receipt.tests,
                flags: receipt.flags,
                remarks,
            });
        }
        Ok(Self { schema: SCHEMA, session: ledger.header.session.clone(), turns: all })
    }

    /// Only the turns of which there is something to say.
    pub fn text(&self) -> String {
        let lines: Vec<_> = self.turns.iter().flat_map(Turn::lines).collect();
        if lines.is_empty() { "no file was changed".into() } else { lines.join("\n") }
    }
}

fn may_write(record: &Record) -> bool {
    matches!(&record.entry, Entry::Step(step) if matches!(step.kind, Kind::Write | Kind::Run) && step.refused.is_none())
}

impl Turn {
    fn lines(&self) -> Vec<String> {
        let Some(files) = &self.files else {
            return vec![format!("turn {}: its changes were not recorded", self.turn)];
        };
        if files.is_empty() && self.remarks.is_empty() && self.moved.is_empty() {
            return Vec::new();
        }
        let facts = [vec![text::count(files.len(), "file")], self.remarks.clone()].concat();
        let mut lines = vec![format!("turn {}: {}", self.turn, facts.join(" · "))];
        lines.extend(files.iter().take(MOST_FILES).map(|file| {
            let remark = file.remark.map(|remark| format!(" ({remark})")).unwrap_or_default();
            format!("  {:<8} {}{remark}", file.change, text::line(&file.path))
        }));
        if files.len() > MOST_FILES {
            lines.push(format!("  and {} more", files.len() - MOST_FILES));
        }
        lines.extend(self.moved.iter().map(|found| format!("  moved    {found}")));
        lines
    }
}
