//! Writes an agent's lasting hooks to its files, and takes them out again.

mod conversation;
pub mod host;

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::agents::Agent;
use crate::agents::install::{Edit, Edits, Target};
use crate::ledger::Store;
use crate::process::lookup;
use crate::{config, storage};

const FORMAT: u32 = 1;
/// Folders of `npx`, `pnpm dlx`, `bunx`, `uvx`, `pipx run` and `gov run`, which do not last.
const TEMPORARY_FOLDERS: [&str; 6] =
    ["/_npx/", "/dlx/", "/bunx-", "/archive-v", "/pipx/.cache/", "/gov-run-"];

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Install,
    Uninstall,
}

/// `installed.json` in `GOV_DIR`. This is a stored format.
#[derive(Default, PartialEq, Clone, Serialize, Deserialize)]
pub struct Manifest {
    /// The agents that have hooks for the user, beside which a project's keep silent.
    pub agents: BTreeSet<String>,
    /// See [`Edits::created`].
    created: BTreeSet<String>,
}

impl Manifest {
    pub fn load(store: &Store) -> anyhow::Result<Self> {
        Ok(storage::load(&store.root().join("installed.json"), FORMAT)?.unwrap_or_default())
    }

    fn save(&self, store: &Store) -> anyhow::Result<()> {
        storage::save(&store.root().join("installed.json"), FORMAT, self)
    }
}

pub struct Report {
    /// Each file, and whether it is removed.
    pub changes: Vec<(PathBuf, bool)>,
    pub remarks: Vec<String>,
}

/// An editor's extension has a folder of settings, and no program on `PATH`.
pub fn is_found(agent: &dyn Agent) -> bool {
    lookup::programs(agent.info().name.as_ref()).next().is_some()
        || agent.home().is_some_and(|it| it.is_dir())
}

/// If any of the agent's files cannot be read or parsed, none is changed.
pub fn apply(
    agent: &dyn Agent,
    project: Option<&Path>,
    action: Action,
    dry_run: bool,
) -> anyhow::Result<Report> {
    let store = Store::locate()?;
    let mut manifest = Manifest::load(&store)?;
    let gov = (action == Action::Install).then(|| lasting_binary(dry_run)).transpose()?;
    let text = |path: &Path| {
        path.to_str().map(String::from).with_context(|| {
            format!("{} is not UTF-8, so no settings file can name it", path.display())
        })
    };
    let mut flags = Vec::from_iter(project.map(|_| "--project".to_owned()));
    // An editor or a daemon may start the hook with other variables than this terminal's.
    if ["GOV_DIR", "XDG_STATE_HOME"].iter().any(|name| config::path_variable(name).is_some()) {
        flags.extend(["--dir".to_owned(), text(store.root())?]);
    }
    let gov = gov.as_deref().map(text).transpose()?;
    let mut edits = Edits { created: manifest.created.clone(), ..Edits::default() };
    agent.edit_lasting_hooks(&mut edits, &Target { project, gov: gov.as_deref(), flags })?;
    edits.files.retain(|_, edit| edit.before != edit.after);
    let changes =
        edits.files.iter().map(|(path, edit)| (path.clone(), edit.after.is_none())).collect();
    let report = Report { changes, remarks: std::mem::take(&mut edits.remarks) };
    if dry_run {
        return Ok(report);
    }

    // What is about to be created is noted first, so that an uninstall also cleans up after a kill.
    let folders =
        edits.files.keys().flat_map(|path| path.ancestors().skip(1)).filter(|it| !it.exists());
    edits.created.extend(folders.map(|folder| folder.display().to_string()));
    let stored = manifest.clone();
    manifest.created.extend(edits.created.iter().cloned());
    if manifest != stored {
        manifest.save(&store)?;
    }
    let stored = manifest.clone();
    for (path, edit) in &edits.files {
        write(path, edit).with_context(|| format!("cannot write {}", path.display()))?;
        for folder in path.ancestors().skip(1).filter(|_| edit.after.is_none()) {
            let name = folder.display().to_string();
            if edits.created.contains(&name) && fs::remove_dir(folder).is_ok() {
                edits.created.remove(&name);
            }
        }
    }
    manifest.created = edits.created;
    match (project, action) {
        (None, Action::Install) => _ = manifest.agents.insert(agent.info().name.into()),
        (None, Action::Uninstall) => _ = manifest.agents.remove(agent.info().name),
        (Some(_), _) => {}
    }
    if manifest != stored {
        manifest.save(&store)?;
    }
    Ok(report)
}

/// Replaces a file at once, so that a kill leaves it whole. A link stays a link, and the mode stays.
fn write(path: &Path, edit: &Edit) -> io::Result<()> {
    let follow = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    let real =
        std::iter::successors(Some(path.to_owned()), follow).take(40).last().unwrap_or_default();
    let Some(text) = &edit.after else { return fs::remove_file(real) };
    let folder = real.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o644))
        .tempfile_in(folder)?;
    if let Ok(old) = real.metadata() {
        rustix::fs::access(&real, rustix::fs::Access::WRITE_OK)?;
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_data()?;
    file.persist(real).map(drop).map_err(Into::into)
}

/// The path by which hooks start this binary.
fn lasting_binary(dry_run: bool) -> anyhow::Result<PathBuf> {
    let own = env::current_exe()?.canonicalize()?;
    if !TEMPORARY_FOLDERS.iter().any(|folder| own.to_string_lossy().contains(folder)) {
        // A link on PATH outlives an upgrade, where a package manager's folder for one version does not.
        let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
        let link = lookup::programs("gov".as_ref())
            .find(|it| it.is_absolute() && identity(it) == identity(&own));
        return Ok(link.unwrap_or(own));
    }
    let folder =
        config::xdg_folder("XDG_DATA_HOME", ".local/share").context("there is no home folder")?;
    let (copy, bytes) = (folder.join("gov/bin/gov"), fs::read(&own)?);
    if !dry_run && storage::read(&copy)?.is_none_or(|old| old != bytes) {
        storage::replace(&copy, &bytes)?;
    }
    if !dry_run {
        fs::set_permissions(&copy, fs::Permissions::from_mode(0o700))?;
    }
    Ok(copy)
}
