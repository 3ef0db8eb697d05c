//! Finds the session that `gov approve` or `--reuse` means.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::approval::Terminal;
use super::state::{self, Stage, State};
use crate::exit::BadInput;
use crate::git;
use crate::ledger::{Listed, Store, origin};
use crate::session::select;
use crate::text;
use crate::workspace::{self, Likeness, Timeline, has_listed_files};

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

/// For a session that was chosen with no id. If a later one has run `here`, asks at a terminal whether to
/// approve this one, and elsewhere says so.
fn confirm_latest(store: &Store, chosen: &Listed, here: &Path) -> anyhow::Result<()> {
    let is_later = |it: &Listed| it.ran_in(here) && it.header.started_at > chosen.header.started_at;
    let Some(later) = select::latest_first(store, is_later)?.flatten().next() else {
        return Ok(());
    };
    let id = &chosen.header.session;
    let fact = format!("a later session, {}, has run in this workspace", later.id());
    match Terminal::open() {
        None => text::tell(format_args!("{fact}, but the one to approve is {id}")),
        Some(mut terminal) => {
            if !terminal.confirms(&text::line(&format!("{fact}. Still approve session {id}?"))) {
                bail!("nothing was done. `gov approve SESSION` names a session");
            }
        }
    }
    Ok(())
}

/// Whether the session with this folder has written in `workspace`, under that name or another.
fn has_been_in(store: &Store, folder: &Path, workspace: &Path) -> bool {
    Timeline::open(store.root(), folder)
        .is_ok_and(|it| it.is_some_and(|it| it.has_been_in(workspace)))
}

/// Where the phases of the session with this folder stand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// It was not started with phases.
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
            confirm_latest(store, &listed, here)?;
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
    confirm_latest(store, &listed, here)?;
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
        && !has_been_in(store, &folder, original)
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
    let listing = state::snapshot_path(&folder);
    let is_itself = |path: &Path| {
        has_been_in(store, &folder, path) || has_listed_files(path, &listing, Likeness::Inodes)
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
