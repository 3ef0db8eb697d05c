//! Writes the hooks of `gov install` to an agent's files, and takes them out again.

mod binary;
mod conversation;
pub mod guests;
pub mod host;
mod manifest;
pub mod upkeep;
mod write;

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::agents::Agent;
use crate::agents::install::{Edits, Invocation, Target, fallback_script};
use crate::ledger::{Store, origin};
use crate::process::lookup;
use crate::{config, storage};

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Install,
    Uninstall,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub action: Action,
    pub workspace: &'a Path,
    /// In the workspace's settings, and not the user's own.
    pub for_project: bool,
    pub dry_run: bool,
}

#[derive(Default)]
pub struct Report {
    /// Each file, and whether it is removed.
    pub changes: Vec<(PathBuf, bool)>,
    /// The copies that were made of the user's files.
    pub backups: Vec<PathBuf>,
    pub remarks: Vec<String>,
    /// Why the hooks do not run, each with its cure.
    pub obstacles: Vec<String>,
    /// Hooks of `gov`'s were there before.
    pub had_hooks: bool,
}

/// An editor's extension has a folder of settings, and no program on `PATH`.
pub fn is_found(agent: &dyn Agent) -> bool {
    lookup::programs(agent.info().name.as_ref()).next().is_some()
        || agent.home().is_some_and(|it| it.is_dir())
}

/// Whether the agent runs hooks of `gov`'s from the user's settings, or from this project's.
pub fn hooks_run(agent: &dyn Agent, for_project: bool) -> bool {
    let (workspace, mut edits) = (origin::workspace().unwrap_or_default(), Edits::default());
    // An uninstall that is worked out and not made. It has seen the hooks even if it cannot remove them.
    let target = Target { workspace: &workspace, for_project, gov: None };
    let _ = agent.edit_installed_hooks(&mut edits, &target);
    edits.found.iter().any(|(_, gov)| gov.for_project == for_project && gov.can_start())
}

/// If any of the agent's files cannot be read, parsed or written, none is changed.
pub fn apply(store: &Store, agent: &dyn Agent, request: Request<'_>) -> anyhow::Result<Report> {
    let Request { action, workspace, for_project, dry_run } = request;
    let _lock = (!dry_run).then(|| lock(store)).transpose()?;
    let manifest = manifest::Manifest::load(store)?;
    let gov = (action == Action::Install).then(|| invocation(store, agent, request)).transpose()?;
    let mut edits = Edits { created: manifest.created.clone(), ..Edits::default() };
    agent
        .edit_installed_hooks(&mut edits, &Target { workspace, for_project, gov: gov.as_ref() })?;
    edits.files.retain(|_, edit| edit.before != edit.after);
    let mut report = Report {
        changes: edits
            .files
            .iter()
            .map(|(path, edit)| (path.clone(), edit.after.is_none()))
            .collect(),
        backups: Vec::new(),
        remarks: std::mem::take(&mut edits.remarks),
        obstacles: edits.obstacles.drain(..).filter(|_| action == Action::Install).collect(),
        had_hooks: !edits.found.is_empty(),
    };
    if dry_run || action == Action::Uninstall && report.changes.is_empty() {
        return Ok(report);
    }
    // An uninstall leaves it, since the hooks of other projects may name it.
    if let Some(path) = gov.and_then(|gov| gov.fallback) {
        let script = fallback_script(agent, &store.root().join("read-only"));
        storage::replace(Path::new(&path), script.as_bytes())?;
    }
    report.backups = write::commit(store, manifest, edits)?;
    Ok(report)
}

/// Installs take turns, since each reads files that another may write.
fn lock(store: &Store) -> anyhow::Result<File> {
    storage::create_folder(store.root())?;
    let path = store.root().join("installed.lock");
    let file = File::options().append(true).create(true).mode(0o600).open(&path);
    let locked = file.and_then(|file| file.lock().map(|()| file));
    locked.with_context(|| format!("cannot lock {}", path.display()))
}

fn invocation(
    store: &Store,
    agent: &dyn Agent,
    request: Request<'_>,
) -> anyhow::Result<Invocation> {
    let text = |path: &Path| {
        let cause = || format!("{} is not UTF-8, so no settings file can name it", path.display());
        path.to_str().map(String::from).with_context(cause)
    };
    // An editor or a daemon may start the hook with other variables than this terminal's.
    let is_moved =
        ["GOV_DIR", "XDG_STATE_HOME"].iter().any(|name| config::path_variable(name).is_some());
    Ok(Invocation {
        gov: text(&binary::path(request.dry_run)?)?,
        for_project: request.for_project,
        dir: is_moved.then(|| text(store.root())).transpose()?,
        fallback: Some(text(&store.root().join(format!("fallback/{}.sh", agent.info().name)))?),
    })
}
