//! The state of the files that a request asks for, and what stands in its way.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};

use super::chosen::{chosen_in, is_chosen, select, touches};
use super::combine::{self, Series};
use super::folder::Folder;
use super::plan::Wanted;
use super::record::{JournalPart, Move, Part, RestoreKind, RestoreRow, Root, SpanRow, shown};
use super::request::{Request, Target};
use super::timeline::Timeline;
use super::tree::{Change, RelPath};
use super::{commits, snapshot};
use crate::exit::BadInput;
use crate::storage::OsText;
use crate::text;

/// What is wanted in one workspace, or with no `root` outside.
pub struct Task {
    pub root: Option<PathBuf>,
    pub top: Folder,
    pub wanted: Wanted,
}

pub struct Goal {
    pub tasks: Vec<Task>,
    pub done: Vec<Part>,
    pub obstacles: Vec<String>,
    pub turn: Option<u32>,
    pub is_partial: bool,
    pub row: RestoreRow,
    pub temp_name: RelPath,
}

impl Goal {
    pub fn of(timeline: &Timeline, request: &Request) -> anyhow::Result<Option<Self>> {
        let cut_short = timeline.cut_short();
        ensure!(
            cut_short.is_none()
                || request.paths.is_empty() && !matches!(request.target, Target::Restore(Some(_))),
            "an undo or revert was cut short. First finish it, or take it back, with no paths"
        );
        let mut goal = match (request.target, cut_short) {
            (target, Some((number, row))) => {
                let is_redo = matches!(target, Target::Restore(_));
                Self::from_journal(
                    timeline,
                    request,
                    number,
                    is_redo == (row.kind == RestoreKind::Revert),
                )?
            }
            (Target::Restore(Some(number)), _) => {
                Self::from_journal(timeline, request, number, true)?
            }
            (Target::Restore(None), _) => {
                let Some(number) = timeline.to_redo() else { return Ok(None) };
                ensure!(
                    number > timeline.index.earlier,
                    "the session was approved again since its last revert. `gov revert --undo={number}` \
                     takes that back all the same, and `gov revert --list` shows the others"
                );
                Self::from_journal(timeline, request, number, true)?
            }
            (Target::Turn(_) | Target::Session, _) => {
                timeline.ensure_found(&request.current)?;
                let Some(goal) = Self::from_spans(timeline, request)? else { return Ok(None) };
                goal
            }
        };
        goal.narrow(request)?;
        goal.find_obstacles(request);
        Ok(Some(goal))
    }

    fn new(row: RestoreRow) -> Self {
        let temp_name = format!(".gov-{:x}.tmp", snapshot::now());
        let temp_name = RelPath::default().join(temp_name.as_bytes());
        let row = RestoreRow { at: Some(snapshot::now()), is_finished: false, ..row };
        let (tasks, done, obstacles) = Default::default();
        Self { tasks, done, obstacles, turn: None, is_partial: false, row, temp_name }
    }

    /// Does again what an earlier restore did, or the opposite.
    fn from_journal(
        timeline: &Timeline,
        request: &Request,
        number: u32,
        is_reversed: bool,
    ) -> anyhow::Result<Self> {
        let missing = || anyhow!("there is no revert {number}. `gov revert --list` shows them");
        let row = timeline
            .restores()
            .find(|it| it.0 == number)
            .ok_or_else(|| BadInput::wrap(missing()))?
            .1;
        let (journal, resuming) = (timeline.journal(number)?, !row.is_finished);
        let is_redo = matches!(request.target, Target::Restore(_));
        let mut goal = Self::new(RestoreRow {
            kind: if is_redo { RestoreKind::Redo } else { RestoreKind::Revert },
            takes_back: row.takes_back != is_reversed,
            reverses: if is_reversed { Some(number) } else { row.reverses },
            ..row.clone()
        });
        if resuming {
            goal.temp_name = journal.temp_name;
        }
        for JournalPart { root, mut changes, mut moves } in journal.parts {
            let (root, top) = open(root.as_ref(), request, &changes)?;
            if is_reversed {
                let back =
                    |it: &Move| Move { from: it.to.clone(), to: it.from.clone(), ..it.clone() };
                (changes, moves) = (
                    changes.iter().map(Change::reversed).collect(),
                    moves.iter().map(back).collect(),
                );
            }
            goal.tasks.push(Task {
                root,
                top,
                wanted: Wanted { changes, moves, resuming, ..Wanted::default() },
            });
        }
        Ok(goal)
    }

    fn from_spans(timeline: &Timeline, request: &Request) -> anyhow::Result<Option<Self>> {
        let turn = match request.target {
            Target::Turn(None) => timeline.to_undo()?,
            Target::Turn(turn) => turn,
            _ => None,
        };
        let unrecorded = timeline.unrecorded();
        let is_meant = match request.target {
            Target::Turn(None) => unrecorded > turn,
            _ => unrecorded == turn,
        };
        if let Some(lost) = unrecorded.filter(|_| is_meant) {
            bail!(
                "turn {lost} has no snapshot, so it cannot be undone. --turn takes back an earlier one"
            );
        } else if request.target == Target::Turn(None) && turn.is_none() {
            return Ok(None);
        }
        let spans =
            turn.map_or_else(|| timeline.spans_of_session(), |it| timeline.spans_of_turn(it));
        // By force, even what others changed during a turn that is undone can be had back.
        let is_insistent = request.force && !request.paths.is_empty();
        let spans = if is_insistent { spans } else { timeline.in_place(&spans)? };
        if spans.is_empty() {
            return Ok(None);
        }
        let (spans, has_expired) = unexpired(spans, request.force)?;
        let mut goal = Self::new(RestoreRow {
            kind: RestoreKind::Revert,
            at: None,
            is_finished: false,
            takes_back: true,
            spans: spans.iter().map(|span| span.number).collect(),
            only: Vec::new(),
            reverses: None,
        });
        goal.turn = turn;
        goal.is_partial = has_expired
            || turn.is_none() && unrecorded >= spans.first().map(|span| span.turn)
            || spans.iter().any(|span| timeline.is_partial(span));
        for mut series in combine::series(timeline, &spans)? {
            let part = series.sum();
            let (root, top) = open(series.root.as_ref(), request, &part.effects.changes)?;
            if is_insistent {
                add_others(&mut series, &request.chosen_in(root.as_deref()));
            }
            let wanted = series.reverting(&top, timeline.folder())?;
            goal.tasks.push(Task { root, top, wanted });
            goal.done.push(part);
        }
        Ok(Some(goal))
    }

    /// Keeps only what is at or below the paths of the request.
    fn narrow(&mut self, request: &Request) -> anyhow::Result<()> {
        if request.paths.is_empty() {
            return Ok(());
        }
        request.paths.iter().try_for_each(|path| self.ensure_changed(request, path))?;
        let (mut only, mut is_narrower) = (Vec::new(), false);
        for (at, task) in self.tasks.iter_mut().enumerate() {
            let chosen = request.chosen_in(task.root.as_deref());
            is_narrower |= select(&mut task.wanted, &chosen);
            if let Some(Part { effects, .. }) = self.done.get_mut(at) {
                effects.lost.retain(|change| is_chosen(&chosen, &change.path));
                effects.others.retain(|it| {
                    is_chosen(&chosen, &it.path) && !(request.force && chosen.contains(&it.path))
                });
            }
            only.extend(chosen.iter().map(|path| OsText::of(shown(task.root.is_none(), path))));
        }
        if is_narrower {
            (self.row.only, self.row.reverses) = (only, None);
        }
        Ok(())
    }

    fn ensure_changed(&self, request: &Request, path: &PathBuf) -> anyhow::Result<()> {
        let mut inside = None;
        for (at, task) in self.tasks.iter().enumerate() {
            let chosen =
                chosen_in(task.root.as_deref(), &request.current, std::slice::from_ref(path));
            let mut lost = self.done.get(at).into_iter().flat_map(|done| &done.effects.lost);
            if touches(&task.wanted, &chosen) || lost.any(|it| is_chosen(&chosen, &it.path)) {
                return Ok(());
            }
            inside = inside.or(task.root.as_ref().and(chosen.into_iter().next()));
        }
        Err(BadInput::wrap(match inside {
            Some(path) => anyhow!(
                "nothing was touched: there is no change to take back at {path}. `gov diff --names` lists the changes"
            ),
            None => {
                anyhow!("{} is not in the workspace, and no change to it was kept", path.display())
            }
        }))
    }

    fn find_obstacles(&mut self, request: &Request) {
        for (task, part) in self.tasks.iter().zip(&self.done) {
            self.obstacles
                .extend(task.root.as_ref().and_then(|root| commits::obstacle(root, &part.effects)));
            let chosen = request.chosen_in(task.root.as_deref());
            // Who names a path has said which session's it is.
            let is_named =
                |path: &RelPath| chosen.iter().any(|it| !it.is_root() && path.starts_with(it));
            let is_wanted = |path: &RelPath| {
                task.wanted.changes.binary_search_by(|it| it.path.cmp(path)).is_ok()
            };
            let contested = part.effects.contested.iter().filter(|it| is_wanted(&it.path));
            let contested = contested.filter(|it| it.session.is_none() || !is_named(&it.path));
            let names = contested.map(|it| {
                let session = it.session.as_ref().map(|id| format!(" (session {id})"));
                format!("{}{}", part.shown(&it.path).display(), session.unwrap_or_default())
            });
            let names = text::short_list(std::collections::BTreeSet::from_iter(names), 20);
            if !names.is_empty() {
                self.obstacles.push(format!("someone else may have changed these too: {names}"));
            }
        }
    }
}

/// The spans whose contents are still kept, and whether any had to be dropped.
fn unexpired(mut spans: Vec<&SpanRow>, force: bool) -> anyhow::Result<(Vec<&SpanRow>, bool)> {
    let Some(last) = spans.iter().rfind(|span| span.is_expired).map(|span| span.turn) else {
        return Ok((spans, false));
    };
    spans.retain(|span| !span.is_expired);
    let expired = format!("nothing was touched, because the snapshot of turn {last} has expired");
    if spans.is_empty() {
        bail!("{expired}. The settings `undo_days` and `undo_max_mib` say when");
    }
    ensure!(force, "{expired}. --force takes back the later turns");
    Ok((spans, true))
}

/// Counts as the turn's what others changed meanwhile at exactly these paths.
fn add_others(series: &mut Series, chosen: &[RelPath]) {
    for effects in &mut series.effects {
        let others =
            effects.others.iter().filter(|it| chosen.contains(&it.path)).cloned().collect();
        effects.changes = combine::chain([others, std::mem::take(&mut effects.changes)]).0;
    }
}

fn open(
    root: Option<&Root>,
    request: &Request,
    changes: &[Change],
) -> anyhow::Result<(Option<PathBuf>, Folder)> {
    let root = root.map(|root| root.locate(&request.current, changes)).transpose()?;
    let top = root.as_deref().unwrap_or(Path::new("/"));
    let top = Folder::root(top).with_context(|| format!("cannot open {}", top.display()))?;
    Ok((root, top))
}
