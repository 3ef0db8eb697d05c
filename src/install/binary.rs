//! The path by which installed hooks start this binary.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Context;

use crate::process::lookup;
use crate::{config, storage};

/// Folders of `npx`, `pnpm dlx`, `bunx`, `uvx`, `pipx run` and `gov run`, which do not last.
const TEMPORARY_FOLDERS: [&str; 6] =
    ["/_npx/", "/dlx/", "/bunx-", "/archive-v", "/pipx/.cache/", "/gov-run-"];

/// A binary in a folder that does not last is copied to one that does.
pub fn path(dry_run: bool) -> anyhow::Result<PathBuf> {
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
