//! Reads format 1, in which a session had one checkpoint, as a timeline. The checkpoint is its span 0.
//!
//! The files stay as they are: `checkpoint.json`, `checkpoint.snapshot` and `reverts/N.json`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Deserialize;

use super::commits::GitState;
use super::folder::FolderId;
use super::record::{
    Effects, GitRef, Index, Journal, JournalPart, Move, OpenSpan, Part, RestoreKind, RestoreRow,
    Root, Span, SpanRow,
};
use super::tree::{Change, RelPath};
use crate::ledger::Ledger;
use crate::rule::turns;
use crate::storage::{self, OsText};

const FORMAT: u32 = 1;
pub const SPAN: u32 = 0;

#[derive(Deserialize)]
pub struct Checkpoint {
    pub taken_at: i64,
    finished_at: Option<i64>,
    root: OsText,
    root_id: Option<FolderId>,
    spared: Vec<OsText>,
    store: RelPath,
    head: Option<String>,
    #[serde(default)]
    refs: Vec<GitRef>,
    /// `None` if the phase did not end.
    effects: Option<Effects>,
    /// The latest revert or undo, which has no file of its own yet.
    journal: Option<Revert>,
    /// How many reverts belong to earlier checkpoints.
    #[serde(default)]
    earlier: u32,
}

#[derive(Clone, Deserialize)]
struct Revert {
    direction: Direction,
    finished: bool,
    changes: Vec<Change>,
    #[serde(default)]
    moves: Vec<Move>,
    #[serde(default)]
    extent: Extent,
    number: Option<u32>,
    at: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Direction {
    Back,
    Forth,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Extent {
    #[default]
    Whole,
    Paths,
    /// It took back a numbered revert.
    Entry,
    Phase,
}

pub fn snapshot_file(folder: &Path) -> PathBuf {
    folder.join("checkpoint.snapshot")
}

impl Checkpoint {
    pub fn find(folder: &Path) -> anyhow::Result<Option<Self>> {
        storage::load(&folder.join("checkpoint.json"), FORMAT)
    }

    pub fn load(folder: &Path) -> anyhow::Result<Self> {
        Self::find(folder)?.with_context(|| format!("{} has lost a file", folder.display()))
    }

    fn root(&self) -> Root {
        let moved = self.effects.as_ref().and_then(|effects| effects.moved_head.clone()?.1);
        let commits = self.head.clone().into_iter().chain(moved).collect();
        Root { path: self.root.clone(), id: self.root_id, commits }
    }

    pub fn git(&self) -> GitState {
        GitState { head: self.head.clone(), refs: self.refs.clone(), ..GitState::default() }
    }

    pub fn span(self) -> Span {
        let root = Some(self.root());
        Span { parts: vec![Part { root, effects: self.effects.unwrap_or_default() }] }
    }

    fn revert(&self, folder: &Path, number: u32) -> anyhow::Result<Option<Revert>> {
        match &self.journal {
            Some(latest) if latest.number.unwrap_or(1) == number => Ok(Some(latest.clone())),
            _ => storage::load(&folder.join(format!("reverts/{number}.json")), FORMAT),
        }
    }

    pub fn journal(&self, folder: &Path, number: u32) -> anyhow::Result<Option<Journal>> {
        Ok(self.revert(folder, number)?.map(|Revert { changes, moves, .. }| Journal {
            parts: vec![JournalPart { root: Some(self.root()), changes, moves }],
            temp_name: RelPath::default().join(b".gov-revert.tmp"),
        }))
    }

    pub fn index(&self, folder: &Path) -> anyhow::Result<Index> {
        let mut index = Index { store: self.store.clone(), next: 1, ..Index::default() };
        (index.approved, index.asked_until, index.earlier) = (Some(SPAN), Some(SPAN), self.earlier);
        let (turn, root) = (self.turn(folder), self.root());
        match &self.effects {
            Some(effects) => index.spans.push(SpanRow {
                number: SPAN,
                turn,
                root,
                ended: self.finished_at.unwrap_or(self.taken_at),
                changed_files: effects.changed_files(),
                is_partial: false,
                is_expired: false,
            }),
            None => index.open.push(OpenSpan {
                number: SPAN,
                turn,
                root,
                folder: self.store.join(b"checkpoint"),
                excluded: self.spared.clone(),
                opened: self.taken_at,
            }),
        }
        while let Some(revert) = self.revert(folder, index.legacy + 1)? {
            index.legacy += 1;
            index.restores.push(self.row(&revert, index.legacy));
        }
        index.told = index.legacy;
        Ok(index)
    }

    fn row(&self, revert: &Revert, number: u32) -> RestoreRow {
        let kind = match (revert.extent, revert.direction) {
            (Extent::Phase, _) => RestoreKind::Phase,
            (_, Direction::Back) => RestoreKind::Revert,
            (_, Direction::Forth) => RestoreKind::Redo,
        };
        // A conversation that went on after a revert had its effects worked out anew.
        let is_current = number > self.earlier && self.journal.is_some();
        let paths = revert.changes.iter().filter(|it| !it.new.is_folder() || it.old.is_folder());
        let paths = paths.map(|change| OsText::from(change.path.clone()));
        RestoreRow {
            kind,
            at: revert.at,
            is_finished: revert.finished,
            takes_back: kind == RestoreKind::Revert,
            spans: Vec::from_iter(is_current.then_some(SPAN)),
            only: if revert.extent == Extent::Whole { Vec::new() } else { paths.collect() },
            reverses: (kind == RestoreKind::Redo && revert.extent == Extent::Whole)
                .then(|| number - 1),
        }
    }

    /// The last turn that had begun when the phase ended.
    fn turn(&self, folder: &Path) -> u32 {
        let records = Ledger::read(&folder.with_extension("jsonl")).map(|ledger| ledger.records);
        let (records, end) = (records.unwrap_or_default(), self.finished_at.unwrap_or(i64::MAX));
        let has_begun = |turn: &turns::Turn| {
            records
                .get(turn.records.start)
                .is_some_and(|it| it.at.timestamp_nanos_opt() <= Some(end))
        };
        turns::list(&records).into_iter().rfind(has_begun).map_or(1, |turn| turn.number)
    }
}
