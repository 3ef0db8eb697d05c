//! A session's timeline: what each of its turns changed, and each undo, revert and redo.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use foldhash::HashMap;

use super::legacy::{self, Checkpoint};
use super::record::{FORMAT, Index, Journal, RestoreKind, RestoreRow, Root, Span, SpanRow};
use super::scope::{STORES, Scope};
use super::store::lock_file;
use crate::storage;

const INDEX: &str = "timeline.json";
const LOCK: &str = "checkpoint.lock";
/// Followed by the number of a turn, it names an empty file.
const FAULT: &str = "fault-";

pub struct Timeline {
    pub(super) gov_dir: PathBuf,
    /// That of its session.
    pub(super) folder: PathBuf,
    pub(super) index: Index,
    /// What the open spans have done so far, if someone has looked.
    pub(super) so_far: HashMap<u32, Span>,
}

fn load_index(folder: &Path) -> anyhow::Result<Option<Index>> {
    match storage::load(&folder.join(INDEX), FORMAT)? {
        Some(index) => Ok(Some(index)),
        None => Checkpoint::find(folder)?.map(|old| old.index(folder)).transpose(),
    }
}

impl Timeline {
    /// `None` if the session with this folder has never written.
    pub fn open(gov_dir: &Path, folder: &Path) -> anyhow::Result<Option<Self>> {
        Ok(load_index(folder)?.map(|index| Self::with(gov_dir, folder, index)))
    }

    /// The timeline, or a new one, with the lock that keeps other processes from changing it.
    pub(super) fn locked(scope: &Scope, folder: &Path) -> anyhow::Result<(Self, File)> {
        let lock = lock(folder)?;
        let new = || Index { store: scope.store_name(), next: 1, ..Index::default() };
        Ok((Self::with(&scope.gov_dir, folder, load_index(folder)?.unwrap_or_else(new)), lock))
    }

    fn with(gov_dir: &Path, folder: &Path, index: Index) -> Self {
        let (gov_dir, folder) = (gov_dir.to_owned(), folder.to_owned());
        Self { gov_dir, folder, index, so_far: HashMap::default() }
    }

    /// Takes the lock, and reads the timeline again.
    pub(super) fn lock(&mut self) -> anyhow::Result<File> {
        let lock = lock(&self.folder)?;
        self.reload()?;
        Ok(lock)
    }

    /// As [`Self::lock`], but `None` if it is in use.
    pub(super) fn try_lock(&mut self) -> anyhow::Result<Option<File>> {
        let lock = Some(lock_file(&self.folder.join(LOCK))?).filter(|it| it.try_lock().is_ok());
        self.reload()?;
        Ok(lock)
    }

    fn reload(&mut self) -> anyhow::Result<()> {
        self.index = load_index(&self.folder)?.context("the session has just been pruned")?;
        self.so_far.clear();
        Ok(())
    }

    pub(super) fn save(&self) -> anyhow::Result<()> {
        storage::save(&self.folder.join(INDEX), FORMAT, &self.index)
    }

    /// The folder of its session.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn session(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(super) fn store_folder(&self) -> PathBuf {
        self.gov_dir.join(STORES).join(self.index.store.path())
    }

    pub(super) fn span_file(&self, number: u32) -> PathBuf {
        self.folder.join(format!("turns/{number}.json"))
    }

    pub(super) fn span(&self, number: u32) -> anyhow::Result<Span> {
        if let Some(span) = self.so_far.get(&number) {
            return Ok(span.clone());
        }
        let file = self.span_file(number);
        match storage::load(&file, FORMAT)? {
            None if number == legacy::SPAN => Ok(Checkpoint::load(&self.folder)?.span()),
            span => span.with_context(|| format!("{} is missing", file.display())),
        }
    }

    pub(super) fn journal_file(&self, number: u32) -> PathBuf {
        self.folder.join(format!("reverts/{number}.json"))
    }

    pub fn journal(&self, number: u32) -> anyhow::Result<Journal> {
        let file = self.journal_file(number);
        let journal = match number <= self.index.legacy {
            true => Checkpoint::load(&self.folder)?.journal(&self.folder, number)?,
            false => storage::load(&file, FORMAT)?,
        };
        journal.with_context(|| format!("{} is missing", file.display()))
    }

    /// Each with its number, oldest first.
    pub fn restores(&self) -> impl DoubleEndedIterator<Item = (u32, &RestoreRow)> {
        self.index.restores.iter().enumerate().map(|(at, row)| (at as u32 + 1, row))
    }

    /// The latest restore, if it did not run to its end.
    pub fn cut_short(&self) -> Option<(u32, &RestoreRow)> {
        self.restores().next_back().filter(|(_, row)| !row.is_finished)
    }

    /// The latest undo or revert that has not been taken back.
    pub fn to_redo(&self) -> Option<u32> {
        let is_reversed = |number: u32| {
            self.index.restores.iter().any(|row| row.is_finished && row.reverses == Some(number))
        };
        let mut reverts = self.restores().filter(|(_, row)| row.kind == RestoreKind::Revert);
        reverts.rfind(|(number, row)| row.is_finished && !is_reversed(*number)).map(|it| it.0)
    }

    /// Whether some turn has begun to write, and is not known to be over.
    pub fn is_open(&self) -> bool {
        !self.index.open.is_empty()
    }

    pub fn is_approved(&self) -> bool {
        self.index.approved.is_some()
    }

    /// Notes, in a way that a full disk mostly allows, that some of a turn could not be recorded.
    /// Returns whether that is news.
    pub fn note_fault(folder: &Path, turn: u32) -> bool {
        let _ = storage::create_folder(folder);
        let mut new = File::options();
        let created = new
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(folder.join(format!("{FAULT}{turn}")));
        !created.is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
    }

    /// Whether a command may have run with no snapshot before it.
    pub(super) fn is_partial(&self, span: &SpanRow) -> bool {
        span.is_partial || self.folder.join(format!("{FAULT}{}", span.turn)).exists()
    }

    /// The latest turn that met a fault, and of which nothing was recorded.
    pub(super) fn unrecorded(&self) -> Option<u32> {
        let names = fs::read_dir(&self.folder).ok()?.flatten().map(|entry| entry.file_name());
        let turns = names.filter_map(|name| name.to_str()?.strip_prefix(FAULT)?.parse().ok());
        turns.filter(|turn| self.spans_of_turn(*turn).is_empty()).max()
    }

    pub fn spans(&self) -> &[SpanRow] {
        &self.index.spans
    }

    pub fn roots(&self) -> impl Iterator<Item = &Root> {
        let closed = self.index.spans.iter().map(|row| &row.root);
        closed.chain(self.index.open.iter().map(|open| &open.root))
    }

    /// Whether a turn has written in `folder`, under that name or another.
    pub fn has_been_in(&self, folder: &Path) -> bool {
        self.roots().any(|root| root.id.is_some_and(|id| id.is(folder)))
    }

    /// Whether all that the span changed has been taken back.
    pub fn is_undone(&self, span: &SpanRow) -> anyhow::Result<bool> {
        let concerns = |row: &&RestoreRow| row.is_finished && row.spans.contains(&span.number);
        let rows: Vec<_> = self.index.restores.iter().filter(concerns).collect();
        match rows.last() {
            None => return Ok(false),
            Some(last) if last.only.is_empty() => return Ok(last.takes_back),
            Some(_) => {}
        }
        let is_back = |path: PathBuf| {
            let covers = |row: &&&RestoreRow| {
                row.only.is_empty() || row.only.iter().any(|above| path.starts_with(above.path()))
            };
            rows.iter().rfind(covers).is_some_and(|row| row.takes_back)
        };
        Ok(self.span(span.number)?.parts.iter().all(|part| {
            let changed = part.effects.changes.iter().chain(&part.effects.lost).map(|it| &it.path);
            let mut paths = changed.chain(part.effects.moved_in().map(|found| &found.path));
            paths.all(|path| is_back(part.shown(path)))
        }))
    }

    /// Those of `spans` that are still in place, in whole or in part.
    pub fn in_place<'a>(&self, spans: &[&'a SpanRow]) -> anyhow::Result<Vec<&'a SpanRow>> {
        let keep = |span: &&'a SpanRow| Ok((!self.is_undone(span)?).then_some(*span));
        spans.iter().filter_map(|span| keep(span).transpose()).collect()
    }

    pub fn spans_of_turn(&self, turn: u32) -> Vec<&SpanRow> {
        self.index.spans.iter().filter(|span| span.turn == turn).collect()
    }

    /// All, or those from the first approval on.
    pub fn spans_of_session(&self) -> Vec<&SpanRow> {
        self.index.spans.iter().filter(|span| Some(span.number) >= self.index.approved).collect()
    }

    /// The latest turn that changed files, or may have, and has not been taken back.
    pub fn to_undo(&self) -> anyhow::Result<Option<u32>> {
        for span in self.index.spans.iter().rev() {
            if (span.changed_files || span.is_partial) && !self.is_undone(span)? {
                return Ok(Some(span.turn));
            }
        }
        Ok(None)
    }

    /// Whether the session's changes have been taken back, all of them.
    pub fn is_reverted(&self) -> anyhow::Result<bool> {
        let was_taken_back = self.index.restores.last().is_some_and(|row| row.takes_back);
        Ok(was_taken_back && self.cut_short().is_none() && !self.has_changes()?)
    }

    /// Whether `gov revert` has anything to take back.
    pub fn has_changes(&self) -> anyhow::Result<bool> {
        let mut spans = self.spans_of_session();
        spans.retain(|span| span.changed_files);
        Ok(!self.in_place(&spans)?.is_empty())
    }

    /// The restores since the last call, each as whether it took changes back, and its files.
    pub fn take_untold(&mut self) -> anyhow::Result<Vec<(bool, Vec<PathBuf>)>> {
        if self.index.told as usize == self.index.restores.len() {
            return Ok(Vec::new());
        }
        let (_lock, mut untold) = (self.lock()?, Vec::new());
        for (number, row) in self.restores().filter(|(number, _)| *number > self.index.told) {
            let journal = self.journal(number)?;
            untold.push((row.takes_back, journal.files().map(|(path, _)| path).collect()));
        }
        self.index.told = self.index.restores.len() as u32;
        self.save()?;
        Ok(untold)
    }
}

fn lock(folder: &Path) -> anyhow::Result<File> {
    let file = lock_file(&folder.join(LOCK))?;
    file.lock().with_context(|| format!("cannot lock {}", folder.display()))?;
    Ok(file)
}
