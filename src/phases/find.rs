//! Finds the session that `gov approve`, `gov diff`, `gov revert` or `--reuse` means.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::state::{Stage, State};
use crate::checkpoint::Checkpoint;
use crate::exit::BadInput;
use crate::git;
use crate::ledger::{Listed, Store, origin};
use crate::text;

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
    const HINT: &str = "The execution phase of `gov run --two-phase` takes one";
    let open = |of: &Listed| Checkpoint::open(store.root(), &Store::folder_beside(&of.path));
    if let Some(id) = id {
        let listed = named(store, id)?;
        let found = open(&listed)?;
        let found = found.with_context(|| format!("session {id} has no checkpoint. {HINT}"))?;
        return Ok((listed, found));
    }
    let here = origin::workspace()?;
    let mut found = Vec::new();
    for session in with_state(store, &here)? {
        let (listed, state) = session?;
        if state.workspace.path() == here {
            found.extend(open(&listed)?.map(|checkpoint| (listed, checkpoint)));
        }
    }
    // Sessions may be approved in another order than they were started in.
    let latest = found.into_iter().max_by_key(|(_, checkpoint)| checkpoint.taken_at());
    latest.with_context(|| format!("no session in {} has a checkpoint. {HINT}", here.display()))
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
        return Ok((listed, state));
    }
    let mut elsewhere = Vec::new();
    for session in with_state(store, here)? {
        let (listed, state) = session?;
        if state.workspace.path() == here && state.stage != Stage::Gathered {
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
    elsewhere.pop().with_context(|| {
        let here = here.display();
        format!("no session in {here} waits for approval. `gov run --two-phase` starts one")
    })
}

/// Whether `here` is another checkout of the session's workspace, as in a later CI job.
pub(super) fn is_checkout_of(here: &Path, store: &Store, listed: &Listed, state: &State) -> bool {
    let moved = state.gov_dir.path() != store.root() || !state.workspace.path().is_dir();
    let header = origin::header(String::new(), listed.header.started_at, here, &state.settings);
    moved
        && (header.repo == listed.header.repo
            || state.commit.is_some() && git::head(here) == state.commit)
}
