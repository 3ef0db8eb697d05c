//! Finds the session that `gov approve`, `gov diff`, `gov revert` or `--reuse` means.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::approval::Terminal;
use super::state::{self, Stage, State};
use crate::exit::BadInput;
use crate::git;
use crate::ledger::{Listed, Store, origin};
use crate::text;
use crate::workspace::{self, Checkpoint, Likeness, has_listed_files};

fn named(store: &Store, id: &str) -> anyhow::Result<Listed> {
    store.find(id).map_err(BadInput::wrap)
}

/// The sessions with phases, the latest first. An unreadable state is an error only if it belongs to `here`.
fn with_state(
    store: &Store,
    here: &Path,
) -> anyhow::Result<impl Iterator<Item = anyhow::Result<(Listed, State)>>> {
    let here = here.to_string_lossy().into_owned();
    Ok(store.list()?.0.into_iter().rev().filter_map(move |listed| {
        match State::load(&Store::folder_beside(&listed.path)) {
            Ok(state) => state.map(|state| Ok((listed, state))),
            Err(error) => (listed.header.workspace.as_ref() == Some(&here)).then_some(Err(error)),
        }
    }))
}

/// The named session and its checkpoint, or the latest checkpoint of this workspace.
pub fn checkpoint(store: &Store, id: Option<&str>) -> anyhow::Result<(Listed, Checkpoint)> {
    const HINT: &str =
        "`gov run --checkpoint` takes one, and so does `--two-phase` before it executes";
    let open = |of: &Listed| Checkpoint::open(store.root(), &Store::folder_beside(&of.path));
    if let Some(id) = id {
        let listed = named(store, id)?;
        let found = open(&listed)?;
        let found = found.with_context(|| format!("session {id} has no checkpoint. {HINT}"))?;
        return Ok((listed, found));
    }
    let here = origin::workspace()?;
    let mut found = Vec::new();
    for listed in store.list()?.0 {
        let folder = Store::folder_beside(&listed.path);
        let went_on_here =
            || matches!(State::load(&folder), Ok(Some(it)) if it.workspace.path() == here);
        match Checkpoint::summary(&folder) {
            Ok(Some(it)) if it.root.path() == here || it.was_taken_in(&here) => {
                found.push((it.taken_at, listed));
            }
            Err(error) if ran_in(&listed, &here) || went_on_here() => return Err(error),
            _ => {}
        }
    }
    // Sessions may be approved in another order than they were started in.
    let latest = found.into_iter().max_by_key(|(taken_at, _)| *taken_at).map(|(_, listed)| listed);
    let none = || format!("no session in {} has a checkpoint. {HINT}", here.display());
    let listed = latest.with_context(none)?;
    let found = open(&listed)?.with_context(none)?;
    Ok((listed, found))
}

fn ran_in(listed: &Listed, workspace: &Path) -> bool {
    listed.header.workspace.as_deref() == Some(&workspace.to_string_lossy())
}

/// A session of the workspace `here` that started after `chosen` did, and after its checkpoint.
pub fn later_session(
    store: &Store,
    chosen: &Listed,
    checkpoint: Option<&Checkpoint>,
    here: &Path,
) -> anyhow::Result<Option<String>> {
    let taken_at = checkpoint.map(|it| chrono::DateTime::from_timestamp_nanos(it.taken_at()));
    let since = taken_at.max(Some(chosen.header.started_at));
    let is_later = |it: &Listed| {
        ran_in(it, here) && Some(it.header.started_at) > since && it.path != chosen.path
    };
    Ok(store.list()?.0.into_iter().rfind(is_later).map(|later| later.header.session))
}

/// For a session that was chosen with no id. If there is a later one, asks at a terminal whether to
/// `verb` this one, and elsewhere says so.
pub fn confirm_latest(
    store: &Store,
    chosen: &Listed,
    checkpoint: Option<&Checkpoint>,
    here: &Path,
    verb: &str,
) -> anyhow::Result<()> {
    let Some(later) = later_session(store, chosen, checkpoint, here)? else { return Ok(()) };
    let id = &chosen.header.session;
    let fact = format!("a later session, {later}, has run in this workspace");
    match Terminal::open() {
        None => text::tell(format_args!("{fact}, but the one to {verb} is {id}")),
        Some(mut terminal) => {
            if !terminal.confirms(&text::line(&format!("{fact}. Still {verb} session {id}?"))) {
                bail!("nothing was done. `gov {verb} SESSION` names a session");
            }
        }
    }
    Ok(())
}

/// Where the phases of the session with this folder stand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// It was not started with phases, though it may have been given a checkpoint from its prompt box.
    NoPhases,
    WaitsForApproval,
    Other,
}

pub fn progress(folder: &Path) -> anyhow::Result<Progress> {
    Ok(match State::load(folder)?.map(|state| state.stage) {
        None => Progress::NoPhases,
        Some(Stage::Paused) => Progress::WaitsForApproval,
        Some(_) => Progress::Other,
    })
}

/// The folder and state of a session that has findings.
pub(super) fn findings(store: &Store, id: &str) -> anyhow::Result<(PathBuf, State)> {
    let folder = Store::folder_beside(&named(store, id)?.path);
    let state = State::load(&folder)?.filter(|state| state.findings.is_some());
    let none =
        || format!("session {id} has no findings. Only --read-only and --two-phase gather them");
    Ok((folder, state.with_context(none)?))
}

/// The named session; else the latest with phases here; else the one that was paused in another checkout.
pub(super) fn resumable(
    store: &Store,
    id: Option<&str>,
    here: &Path,
) -> anyhow::Result<(Listed, State)> {
    if let Some(id) = id {
        let listed = named(store, id)?;
        let state = State::load(&Store::folder_beside(&listed.path))?;
        let state = state.with_context(|| format!("session {id} has no plan to approve"))?;
        ensure_not_replaced(here, store, &listed, &state)?;
        return Ok((listed, state));
    }
    let mut elsewhere = Vec::new();
    for session in with_state(store, here)? {
        let (listed, state) = session?;
        if state.workspace.path() == here && state.stage != Stage::Gathered {
            ensure_not_replaced(here, store, &listed, &state)?;
            confirm_latest(store, &listed, None, here, "approve")?;
            return Ok((listed, state));
        }
        if state.stage == Stage::Paused && is_checkout_of(here, store, &listed, &state) {
            elsewhere.push((listed, state));
        }
    }
    if elsewhere.len() > 1 {
        let ids = text::short_list(elsewhere.iter().map(|(listed, _)| &listed.header.session), 10);
        bail!("several sessions wait for approval: {ids}. Name one");
    }
    let (listed, state) = elsewhere.pop().with_context(|| {
        let here = here.display();
        format!("no session in {here} waits for approval. `gov run --two-phase` starts one")
    })?;
    confirm_latest(store, &listed, None, here, "approve")?;
    Ok((listed, state))
}

/// Fails if a workspace with no git has given its path to a newer folder with other files, and is not `here`.
fn ensure_not_replaced(
    here: &Path,
    store: &Store,
    listed: &Listed,
    state: &State,
) -> anyhow::Result<()> {
    let (folder, original) = (Store::folder_beside(&listed.path), state.workspace.path());
    let listing = state::snapshot_path(&folder);
    if listed.header.repo.is_none()
        && workspace::created(original) > listed.header.started_at.timestamp_nanos_opt()
        && !Checkpoint::summary(&folder)?.is_some_and(|it| it.was_taken_in(original))
        && !has_listed_files(original, &listing, Likeness::Contents)
        && !is_checkout_of(here, store, listed, state)
    {
        bail!(
            "{} is not the folder that session {} ran in. If that was renamed, run this in it",
            original.display(),
            listed.header.session
        );
    }
    Ok(())
}

/// Whether `here` is the session's workspace under a new name, or another checkout of it, as in a later CI job.
pub(super) fn is_checkout_of(here: &Path, store: &Store, listed: &Listed, state: &State) -> bool {
    let (folder, original) = (Store::folder_beside(&listed.path), state.workspace.path());
    let (listing, summary) =
        (state::snapshot_path(&folder), Checkpoint::summary(&folder).ok().flatten());
    let is_itself = |path: &Path| {
        summary.as_ref().is_some_and(|it| it.was_taken_in(path))
            || has_listed_files(path, &listing, Likeness::Inodes)
    };
    if is_itself(here) && !is_itself(original) {
        return true;
    }
    let was_copied = state.gov_dir.path() != store.root();
    let header = origin::header(String::new(), listed.header.started_at, here, &state.settings);
    match &listed.header.repo {
        None => was_copied && has_listed_files(here, &listing, Likeness::Contents),
        Some(repo) => {
            (was_copied || !original.is_dir())
                && (header.repo.as_ref() == Some(repo)
                    || state.commit.is_some() && git::head(here) == state.commit)
        }
    }
}
