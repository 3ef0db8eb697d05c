//! Reverts a phase, or undoes a revert. A journal is written first, so either can resume after a crash.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, bail, ensure};

use super::folder::{Cursor, Folder};
use super::foreign::{self, Start};
use super::plan::{Plan, Wanted};
use super::record::{Direction, Effects, Extent, Foreign, Journal, Move};
use super::store::Store;
use super::tree::{Change, Node, RelPath};
use super::{Checkpoint, apply, snapshot};
use crate::exit::BadInput;
use crate::text;

#[derive(Clone)]
pub struct Request {
    pub direction: Direction,
    /// Overwrite later edits.
    pub force: bool,
    /// Only these paths and what is below them, unless there are none.
    pub paths: Vec<RelPath>,
    /// For an undo: the entry of the history to take back, instead of the latest revert.
    pub entry: Option<u32>,
    /// The plan will not be applied, so nothing is to be recorded.
    pub dry_run: bool,
}

impl Request {
    pub fn new(direction: Direction, force: bool) -> Self {
        Self { direction, force, paths: Vec::new(), entry: None, dry_run: false }
    }
}

/// A plan, with the locks that keep it valid.
pub struct Prepared {
    pub plan: Plan,
    /// It is the first attempt at reverting the phase's changes.
    pub is_fresh: bool,
    request: Request,
    extent: Extent,
    root: Folder,
    store: Store,
    _lock: File,
}

pub struct Restored {
    /// What was done. Its conflicts were overwritten by force.
    pub plan: Plan,
    /// Folders that the phase created, and that stay because they now hold other files.
    pub kept_folders: Vec<RelPath>,
    /// Its number in the session's history.
    pub number: u32,
    pub extent: Extent,
}

impl Checkpoint {
    /// The direction of the latest revert or undo, and whether it ran to its end.
    /// A revert of only some paths leaves the phase in place, as an undo does.
    pub fn latest_restore(&self) -> Option<(Direction, bool)> {
        self.record.journal.as_ref().map(|journal| match journal.extent {
            Extent::Paths if journal.finished => (Direction::Undo, true),
            _ => (journal.direction, journal.finished),
        })
    }

    pub fn is_reverted(&self) -> bool {
        self.latest_restore() == Some((Direction::Revert, true))
    }

    /// Returns `None` if the workspace is in that state already.
    pub fn prepare(&mut self, request: &Request) -> anyhow::Result<Option<Prepared>> {
        let lock = self.lock()?;
        if !self.is_finished() && request.direction == Direction::Revert && !request.dry_run {
            self.extend()?;
        }
        let Some((mut wanted, mut extent, is_fresh)) = self.wanted(request)? else {
            return Ok(None);
        };
        if !is_fresh && request.direction == Direction::Revert {
            // A journal does not list what stayed, which is to be named again.
            let foreign = self.record.effects.iter().flat_map(Effects::moved_in);
            let stayed =
                foreign.filter(|it| wanted.moves.iter().all(|moved| moved.inode != it.inode));
            wanted.foreign = stayed.map(|it| Foreign { move_back: false, ..it.clone() }).collect();
        }
        if !request.paths.is_empty() {
            ensure!(
                !wanted.resuming,
                "a revert was cut short. First finish or undo it, with no paths"
            );
            if select(&mut wanted, &request.paths)? && extent == Extent::Whole {
                extent = Extent::Paths;
            }
        }
        let (root, store) = (open(self.root())?, Store::open(&self.store_folder())?);
        let plan = Plan::new(&root, &store, &wanted)?;
        let request = request.clone();
        Ok(Some(Prepared { plan, is_fresh, request, extent, root, store, _lock: lock }))
    }

    fn wanted(&self, request: &Request) -> anyhow::Result<Option<(Wanted, Extent, bool)>> {
        let (direction, last) = (request.direction, self.record.journal.as_ref());
        if let Some(last) = last.filter(|last| !last.finished) {
            ensure!(request.entry.is_none(), "a revert was cut short. First finish or undo it");
            let (changes, moves) = (last.changes.clone(), last.moves.clone());
            let again = Wanted { changes, moves, resuming: true, ..Wanted::default() };
            let wanted = if last.direction == direction { again } else { reversed(last) };
            // Only a whole revert may leave the session marked as reverted.
            let is_part = last.extent != Extent::Whole && direction == Direction::Revert;
            return Ok(Some((wanted, if is_part { Extent::Paths } else { last.extent }, false)));
        }
        if let Some(number) = request.entry {
            let entry = self.entry(number)?.ok_or_else(|| {
                BadInput::wrap(anyhow::anyhow!(
                    "there is no revert {number}. `gov revert --list` shows them"
                ))
            })?;
            return Ok(Some((reversed(&entry), Extent::Entry, false)));
        }
        Ok(match (direction, last) {
            (Direction::Revert, Some(last)) if last.extent == Extent::Whole => {
                (last.direction != direction).then(|| (reversed(last), Extent::Whole, false))
            }
            (Direction::Revert, _) => {
                Some((self.reverting(&self.effects()?)?, Extent::Whole, true))
            }
            (Direction::Undo, Some(last)) if last.direction != direction => {
                Some((reversed(last), last.extent, false))
            }
            // After an undo of some paths, the rest of that revert is still to be undone.
            (Direction::Undo, Some(last)) if last.extent != Extent::Whole => {
                let own = self.history()?.into_iter().filter(|it| it.number > self.record.earlier);
                let revert = own.rev().find(|journal| journal.direction == Direction::Revert);
                revert.map(|revert| (reversed(&revert), Extent::Paths, false))
            }
            (Direction::Undo, _) => None,
        })
    }

    /// What takes `effects` back without deleting anything foreign.
    pub(super) fn reverting(&self, effects: &Effects) -> anyhow::Result<Wanted> {
        let foreign = match &effects.foreign {
            Some(foreign) => foreign.clone(),
            // An older record has no inodes, so the files themselves must show that they are new.
            None => {
                let (root, mut start) = (open(self.root())?, Start::new(self.record.taken_at));
                start.add_contents(effects.changes.iter().map(|change| &change.old));
                let new = effects.changes.iter().filter(|it| {
                    it.new.is_stored()
                        && (it.old == Node::Absent || it.old.is_folder() != it.new.is_folder())
                });
                let new = new.map(|change| (&change.path, &change.new, false));
                start.find_foreign(&mut Cursor::new(&root), new)?
            }
        };
        let mut changes: Vec<_> = effects.displaced.iter().map(Change::reversed).collect();
        for change in &effects.changes {
            if !foreign::covers(&foreign, &change.path) {
                changes.push(change.reversed());
            } else if effects.foreign.is_none() && change.old.is_stored() {
                changes.push(Change { old: Node::Absent, ..change.reversed() });
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Wanted { changes, foreign, ..Wanted::default() })
    }

    pub fn apply(&mut self, prepared: Prepared) -> anyhow::Result<Restored> {
        let Prepared { mut plan, request, extent, root, mut store, _lock, .. } = prepared;
        if !plan.conflicts.is_empty() && !request.force {
            let since = match request.direction {
                Direction::Revert => "the phase ended",
                Direction::Undo => "the revert",
            };
            bail!(
                "nothing was touched, because these have changed since {since}: {}\n\
                 With --force they are overwritten, and that can itself be taken back",
                text::short_list(&plan.conflicts, 20)
            );
        }
        store.commit()?;
        for Change { path, new, .. } in &plan.changes {
            let intact = new.digest().map(|digest| store.get(&digest, &mut io::sink())).transpose();
            intact.with_context(|| format!("nothing was touched: cannot restore {path}"))?;
        }
        self.record.journal.iter().try_for_each(|journal| self.archive(journal))?;
        let number = self.latest_number() + 1;
        self.record.journal = Some(Journal {
            direction: request.direction,
            finished: false,
            changes: plan.changes.clone(),
            moves: plan.moves.clone(),
            extent,
            number,
            at: Some(snapshot::now()),
        });
        self.save()?;
        let kept_folders = apply::apply(&root, &store, &plan).context(
            "stopped halfway, with nothing lost. Run `gov revert` or `gov revert --undo` once this is mended",
        )?;
        self.record.journal.iter_mut().for_each(|journal| journal.finished = true);
        self.save()?;
        let kept: foldhash::HashSet<_> = kept_folders.iter().collect();
        plan.changes.retain(|change| change.old != change.new && !kept.contains(&change.path));
        Ok(Restored { plan, kept_folders, number, extent })
    }
}

fn open(root: &Path) -> anyhow::Result<Folder> {
    Folder::root(root).with_context(|| format!("cannot open {}", root.display()))
}

fn reversed(journal: &Journal) -> Wanted {
    let back = |it: &Move| Move { from: it.to.clone(), to: it.from.clone(), ..it.clone() };
    Wanted {
        changes: journal.changes.iter().map(Change::reversed).collect(),
        foreign: Vec::new(),
        moves: journal.moves.iter().map(back).collect(),
        resuming: !journal.finished,
    }
}

/// Keeps what is at or below `paths`, and the folders that those need. Returns whether anything was dropped.
fn select(wanted: &mut Wanted, paths: &[RelPath]) -> anyhow::Result<bool> {
    let size = |it: &Wanted| it.changes.len() + it.foreign.len() + it.moves.len();
    let all = size(wanted);
    let chosen = |path: &RelPath| paths.iter().any(|above| path.starts_with(above));
    // Something foreign that stands where a chosen path's folder belongs has to go too.
    let meets = |path: &RelPath| chosen(path) || paths.iter().any(|it| it.starts_with(path));
    wanted.foreign.retain(|found| meets(&found.path) || found.was.as_ref().is_some_and(chosen));
    wanted.moves.retain(|moved| meets(&moved.from) || chosen(&moved.to));
    let mut ends: Vec<_> = wanted.moves.iter().flat_map(|it| [&it.from, &it.to]).collect();
    ends.extend(wanted.foreign.iter().flat_map(|found| found.was.iter().chain([&found.path])));
    for path in paths.iter().filter(|path| !path.is_root()) {
        let mut touched =
            wanted.changes.iter().map(|change| &change.path).chain(ends.iter().copied());
        if !touched.any(|touched| touched.starts_with(path)) {
            let error = anyhow::anyhow!(
                "nothing was touched: there is no change to take back at {path}. \
                 `gov diff --names` lists the changes"
            );
            return Err(BadInput::wrap(error));
        }
    }
    let above: foldhash::HashSet<_> =
        paths.iter().chain(ends).flat_map(RelPath::ancestors).collect();
    wanted.changes.retain(|Change { path, old, new }| {
        chosen(path) || new.is_folder() && !old.is_folder() && above.contains(path)
    });
    Ok(size(wanted) < all)
}
