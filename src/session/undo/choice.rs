//! Chooses the session that `gov undo`, `gov redo`, `gov revert` or `gov diff` means.

use std::path::Path;

use anyhow::{Context, bail};

use crate::kind::Kind;
use crate::ledger::{Listed, Store};
use crate::rule::record::Entry;
use crate::session::select::{self, Stored};
use crate::workspace::{Running, Timeline};
use crate::{history, storage, text};

const HINT: &str = "gov records the turns of `gov run`, and of every agent after `gov install`";

pub struct Chosen {
    pub session: Stored,
    /// With what its open turn has done so far.
    pub timeline: Timeline,
}

impl Chosen {
    fn of(session: Stored, mut timeline: Timeline, current: &Path) -> anyhow::Result<Self> {
        timeline.look(current, running(&session))?;
        Ok(Self { session, timeline })
    }

    /// Its id and its title, and the workspace unless it was `here`.
    pub fn describe(&self, here: &Path) -> String {
        let root = self.timeline.roots().last().filter(|root| root.path.path() != here);
        let place =
            root.map(|root| root.locate(here, &[]).unwrap_or_else(|_| root.path.path().into()));
        let place = place.map(|place| format!(", in {}", place.display())).unwrap_or_default();
        text::line(&format!("session {}{place}", name(&self.session))).into_owned()
    }
}

pub fn running(session: &Stored) -> Running {
    if session.ledger.alive { Running::Any } else { Running::Nothing }
}

fn name(session: &Stored) -> String {
    match history::titles_of(&session.ledger).into_values().flatten().min() {
        Some(title) => format!("{} ({})", session.id(), text::shorten(&text::line(&title), 60)),
        None => session.id().to_owned(),
    }
}

pub fn named(store: &Store, id: &str, current: &Path) -> anyhow::Result<Chosen> {
    let session = select::named(store, id)?;
    let timeline = Timeline::open(store.root(), &session.folder())?;
    let timeline = timeline.with_context(|| format!("no change of session {id} was recorded"))?;
    Chosen::of(session, timeline, current)
}

/// The timelines that have been in `workspace`, with their sessions' ids.
fn timelines(store: &Store, workspace: &Path) -> anyhow::Result<Vec<(String, Timeline)>> {
    let is_gone = |path: &String| !Path::new(path).exists();
    let may_be_here = |it: Listed| it.ran_in(workspace) || it.header.workspace.iter().any(is_gone);
    let mut found = Vec::new();
    for path in store.paths()? {
        let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        match Timeline::open(store.root(), &Store::folder_beside(&path)) {
            Ok(Some(timeline)) if timeline.roots().any(|root| root.is(workspace)) => {
                found.push((id, timeline))
            }
            Err(error) if store.find(&id).is_ok_and(may_be_here) => return Err(error),
            _ => {}
        }
    }
    Ok(found)
}

/// The session of `workspace` that was last undone, reverted or redone.
pub fn latest_restored(store: &Store, workspace: &Path, current: &Path) -> anyhow::Result<Chosen> {
    let last = |timeline: &Timeline| timeline.restores().next_back().map(|(_, row)| row.at);
    let restored = timelines(store, workspace)?.into_iter().filter(|(_, it)| last(it).is_some());
    let can_redo = |it: &Timeline| it.to_redo().is_some() || it.cut_short().is_some();
    match restored.max_by_key(|(_, timeline)| (can_redo(timeline), last(timeline))) {
        Some((id, timeline)) => Ok(Chosen { session: select::named(store, &id)?, timeline }),
        None => latest_changed(store, workspace, current),
    }
}

/// The session of `workspace` that last changed files. It is an error if another may be meant.
pub fn latest_changed(store: &Store, workspace: &Path, current: &Path) -> anyhow::Result<Chosen> {
    let mut all = Vec::new();
    for (id, mut timeline) in timelines(store, workspace)? {
        if timeline.is_open() {
            timeline.look(current, running(&select::named(store, &id)?))?;
        }
        let changed = timeline.spans().iter().filter(|span| span.changed_files || span.is_partial);
        let order =
            (changed.map(|span| span.ended).max(), timeline.spans().last().map(|it| it.ended));
        all.push((order, id, timeline));
    }
    all.sort_by_key(|(order, ..)| std::cmp::Reverse(*order));
    let mut live = Vec::new();
    for (_, id, timeline) in
        all.iter().filter(|((changed_at, _), ..)| changed_at.is_some()).take(20)
    {
        let session = select::named(store, id)?;
        if session.ledger.alive && timeline.to_undo()?.is_some() {
            live.push(session);
        }
    }
    if live.len() > 1 {
        bail!("several live sessions have changed files here. Name one:\n{}", list(&live));
    }
    let none = || format!("no session has changed a file in {}. {HINT}", workspace.display());
    let ((changed_at, ended), id, timeline) = all.into_iter().next().with_context(none)?;
    let session = select::named(store, &id)?;
    if let Some(later) =
        wrote_unseen(store, workspace, &id, changed_at.or(ended).unwrap_or(i64::MAX))?
    {
        let both = [later, session];
        bail!(
            "a later session, {}, wrote here with no snapshot, so it cannot be taken back. Name one:\n{}",
            both[0].id(),
            list(&both)
        );
    }
    Ok(Chosen { session, timeline })
}

fn list(sessions: &[Stored]) -> String {
    Vec::from_iter(sessions.iter().map(|session| format!("  {}", name(session)))).join("\n")
}

/// Another session that has no timeline, and that let a `write` or `run` through after `time`.
fn wrote_unseen(
    store: &Store,
    workspace: &Path,
    own: &str,
    time: i64,
) -> anyhow::Result<Option<Stored>> {
    let time = chrono::DateTime::from_timestamp_nanos(time);
    let fits = |listed: &Listed| {
        listed.header.session != own
            && listed.ran_in(workspace)
            && storage::modified(&listed.path).is_some_and(|written| written > time.into())
            && matches!(Timeline::open(store.root(), &Store::folder_beside(&listed.path)), Ok(None))
    };
    let wrote = |session: &Stored| {
        session.ledger.records.iter().any(|record| match &record.entry {
            Entry::Step(step) if record.at > time => {
                matches!(step.kind, Kind::Write | Kind::Run) && step.refused.is_none()
            }
            _ => false,
        })
    };
    Ok(select::latest_first(store, fits)?.flatten().find(wrote))
}
