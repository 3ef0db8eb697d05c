//! Makes the edits of an install on disk.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::manifest::Manifest;
use crate::agents::install::{self, Edit, Edits};
use crate::ledger::Store;
use crate::storage;

/// Returns the copies that it made of the user's files.
pub fn commit(
    store: &Store,
    mut manifest: Manifest,
    mut edits: Edits,
) -> anyhow::Result<Vec<PathBuf>> {
    let mut copies = Vec::new();
    for (path, edit) in &edits.files {
        copies.extend(back_up(store, path, edit)?);
    }
    // What is about to be created is noted first, so that an uninstall also cleans up after a kill.
    let folders =
        edits.files.keys().flat_map(|path| path.ancestors().skip(1)).filter(|it| !it.exists());
    edits.created.extend(folders.map(|folder| folder.display().to_string()));
    manifest.created.extend(edits.created.iter().cloned());
    manifest.save(store)?;
    for (path, edit) in &edits.files {
        write(path, edit).with_context(|| format!("cannot write {}", path.display()))?;
        for folder in path.ancestors().skip(1).filter(|_| edit.after.is_none()) {
            let name = folder.display().to_string();
            if edits.created.contains(&name) && fs::remove_dir(folder).is_ok() {
                edits.created.remove(&name);
            }
        }
    }
    if manifest.created != edits.created {
        Manifest { created: edits.created }.save(store)?;
    }
    Ok(copies)
}

/// Keeps a shared file as it was before `gov` first changed it.
fn back_up(store: &Store, path: &Path, edit: &Edit) -> anyhow::Result<Option<PathBuf>> {
    let folder = store.root().join("backups");
    let copy = folder.join(path.strip_prefix("/").unwrap_or(path));
    let Some(text) = edit.before.as_ref().filter(|_| edit.is_shared && !copy.exists()) else {
        return Ok(None);
    };
    // Settings may hold keys, and `GOV_DIR` may lie in a repository.
    storage::replace(&folder.join(".gitignore"), b"*\n")?;
    storage::replace(&copy, text.as_bytes())?;
    Ok(Some(copy))
}

/// Replaces a file at once, so that a kill leaves it whole. A link stays a link, and the mode stays.
fn write(path: &Path, edit: &Edit) -> anyhow::Result<()> {
    let real = install::behind_links(path);
    let is_as_read = || -> anyhow::Result<()> {
        ensure!(
            install::read(&real)? == edit.before,
            "another program has just changed it. Try again"
        );
        Ok(())
    };
    let Some(text) = &edit.after else {
        is_as_read()?;
        return Ok(fs::remove_file(&real)?);
    };
    let folder = real.parent().context("it is no file")?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o644))
        .tempfile_in(folder)?;
    if let Ok(old) = real.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_data()?;
    is_as_read()?;
    file.persist(&real)?;
    Ok(())
}
