//! Takes back a turn, a session or an earlier restore. A journal is written first, so each can be finished
//! or reversed after a crash.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::Context;
use foldhash::HashSet;

use super::calls::{self, Call};
use super::folder::Folder;
use super::goal::{Goal, Task};
use super::plan::Plan;
use super::record::{self, FORMAT, Journal, JournalPart, Part, RestoreRow, Root};
use super::request::Request;
use super::scope::name_for;
use super::store::Store;
use super::timeline::Timeline;
use super::tree::{Change, RelPath};
use super::{apply, open_span, snapshot};
use crate::storage::{self, OsText};
use crate::text;

/// What a restore does in one workspace, or outside.
pub struct Planned {
    /// `None` for what is outside.
    pub root: Option<PathBuf>,
    pub plan: Plan,
    /// Folders that the turn created, and that stay because they now hold other files.
    pub kept_folders: Vec<RelPath>,
    top: Folder,
}

impl Planned {
    pub fn shown(&self, path: &RelPath) -> PathBuf {
        record::shown(self.root.is_none(), path)
    }
}

/// A restore that is planned, with the locks that keep the plan valid.
pub struct Restore {
    pub parts: Vec<Planned>,
    /// What the turns that it takes back did.
    pub done: Vec<Part>,
    /// The reasons for which it needs force.
    pub obstacles: Vec<String>,
    /// The turn that it takes back, if it is of one.
    pub turn: Option<u32>,
    /// Some of those turns ran a command with no snapshot.
    pub is_partial: bool,
    pub row: RestoreRow,
    pub number: u32,
    temp_name: RelPath,
    store: Store,
    _lock: Option<File>,
}

impl Restore {
    /// `None` if there is nothing to take back.
    pub fn plan(timeline: &mut Timeline, request: &Request) -> anyhow::Result<Option<Self>> {
        let _lock = (!request.dry_run).then(|| timeline.lock()).transpose()?;
        let Some(goal) = Goal::of(timeline, request)? else { return Ok(None) };
        let Goal { tasks, done, mut obstacles, turn, is_partial, row, temp_name } = goal;
        let (store, mut parts) = (Store::open(&timeline.store_folder())?, Vec::new());
        for Task { root, top, mut wanted } in tasks {
            wanted.temp_name = temp_name.clone();
            let plan = Plan::new(&top, &store, &wanted)?;
            parts.push(Planned { root, plan, kept_folders: Vec::new(), top });
        }
        let conflicts =
            parts.iter().flat_map(|part| part.plan.conflicts.iter().map(|it| part.shown(it)));
        let conflicts = text::short_list(conflicts.map(|path| path.display().to_string()), 20);
        if !conflicts.is_empty() {
            obstacles.push(format!("these have changed since: {conflicts}"));
        }
        let number = timeline.index.restores.len() as u32 + 1;
        Ok(Some(Self {
            parts,
            done,
            obstacles,
            turn,
            is_partial,
            row,
            number,
            temp_name,
            store,
            _lock,
        }))
    }

    /// Goes ahead in spite of any obstacles.
    pub fn apply(&mut self, timeline: &mut Timeline) -> anyhow::Result<()> {
        self.store.commit()?;
        for part in &self.parts {
            for Change { path, new, .. } in &part.plan.changes {
                let intact = new.digest().map(|digest| self.store.get(&digest, &mut io::sink()));
                let shown = || part.shown(path).display().to_string();
                intact
                    .transpose()
                    .with_context(|| format!("nothing was touched: cannot restore {}", shown()))?;
            }
        }
        let part = |part: &Planned| JournalPart {
            root: part.root.as_deref().map(Root::of),
            changes: part.plan.changes.clone(),
            moves: part.plan.moves.clone(),
        };
        let journal = Journal {
            parts: self.parts.iter().map(part).collect(),
            temp_name: self.temp_name.clone(),
        };
        storage::save(&timeline.journal_file(self.number), FORMAT, &journal)?;
        timeline.index.restores.push(self.row.clone());
        timeline.save()?;
        for part in &mut self.parts {
            let started = snapshot::now();
            let applied = apply::apply(&part.top, &self.store, &part.plan, self.temp_name.bytes());
            let _ = tell_other_sessions(timeline, part, self.number, started);
            part.kept_folders = applied.context(
                "stopped halfway, with nothing lost. Once this is mended, the same command finishes it, \
                 and the opposite one takes it back",
            )?;
            let kept: HashSet<_> = part.kept_folders.iter().collect();
            part.plan
                .changes
                .retain(|change| change.old != change.new && !kept.contains(&change.path));
        }
        timeline.index.restores.last_mut().into_iter().for_each(|row| row.is_finished = true);
        timeline.save()
    }
}

/// Keeps a turn that is under way in the workspace from taking these changes for its own.
fn tell_other_sessions(
    timeline: &Timeline,
    part: &Planned,
    number: u32,
    start: i64,
) -> anyhow::Result<()> {
    let Some(root) = &part.root else { return Ok(()) };
    let place = timeline.store_folder().join(name_for(root).path());
    if open_span::open_in(&place).next().is_none() {
        return Ok(());
    }
    let folder =
        place.join(calls::folder_name(&timeline.session(), format_args!("revert{number}")));
    storage::create_folder(&folder)?;
    let paths = part.plan.changes.iter().map(|change| OsText::from(change.path.clone())).collect();
    calls::add(
        &folder,
        Call { paths, only_paths: true, end: Some(snapshot::now()), ..Call::program(start) },
    )
}
