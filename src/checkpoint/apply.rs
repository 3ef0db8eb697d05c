//! Applies a revert's plan to the workspace. Each step is idempotent, so a revert that was killed is
//! finished by running it again.

use std::collections::BTreeSet;
use std::fs::File;

use anyhow::Context;
use rustix::fs::{self, AtFlags, Gid, OFlags, Uid};
use rustix::io::Errno;

use super::folder::{Folder, Metadata, mode};
use super::store::Store;
use super::tree::{Change, Node, RelPath};

/// A file is written under this name and then renamed, so none is ever half written.
pub const TEMP_NAME: &[u8] = b".gov-revert.tmp";

/// Returns the folders that stay because something else is in them. `changes` are sorted by path.
pub fn apply(root: &Folder, store: &Store, changes: &[Change]) -> anyhow::Result<Vec<RelPath>> {
    let at = |path: &RelPath,
              step: &mut dyn FnMut(&Folder, Option<Metadata>) -> anyhow::Result<()>| {
        let mut run = || match root.descend(&path.parent())? {
            Some(folder) => step(&folder, folder.lstat(path.name())?),
            None => Ok(()),
        };
        run().with_context(|| format!("cannot restore {path}"))
    };
    let set_folder_mode = |path: &RelPath, bits: &dyn Fn(u32) -> u32| {
        at(path, &mut |folder, meta| match meta {
            Some(meta) if meta.kind.is_dir() && bits(meta.mode) != meta.mode => {
                Ok(fs::chmodat(&folder.fd, path.name(), mode(bits(meta.mode)), AtFlags::empty())?)
            }
            _ => Ok(()),
        })
    };
    for change in changes {
        set_folder_mode(&change.path, &|bits| bits | 0o700)?;
    }
    for parent in changes.iter().map(|change| change.path.parent()).collect::<BTreeSet<_>>() {
        at(&parent.join(TEMP_NAME), &mut |folder, meta| match meta {
            Some(_) => Ok(fs::unlinkat(&folder.fd, TEMP_NAME, AtFlags::empty())?),
            None => Ok(()),
        })?;
    }
    let mut kept_folders = Vec::new();
    for Change { path, new, .. } in changes.iter().rev() {
        at(path, &mut |folder, meta| {
            if !remove(folder, path.name(), meta, new)? {
                kept_folders.push(path.clone());
            }
            Ok(())
        })?;
    }
    for Change { path, new, .. } in changes {
        at(path, &mut |folder, meta| create(folder, path.name(), meta, new, store))?;
    }
    for Change { path, old, new } in changes.iter().rev() {
        if let (Node::Folder { mode }, _) | (_, Node::Folder { mode }) = (new, old) {
            set_folder_mode(path, &|_| *mode)?;
        }
    }
    Ok(kept_folders)
}

/// Removes what a rename cannot replace. False if that is a folder with something in it.
fn remove(
    folder: &Folder,
    name: &[u8],
    meta: Option<Metadata>,
    new: &Node,
) -> anyhow::Result<bool> {
    let Some(is_folder) = meta.map(|meta| meta.kind.is_dir()) else { return Ok(true) };
    if new.is_stored() && is_folder == new.is_folder() {
        return Ok(true);
    }
    let flags = if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
    match fs::unlinkat(&folder.fd, name, flags) {
        Err(Errno::NOTEMPTY | Errno::EXIST) if !new.is_stored() => Ok(false),
        removed => Ok(removed.map(|()| true)?),
    }
}

fn create(
    folder: &Folder,
    name: &[u8],
    meta: Option<Metadata>,
    new: &Node,
    store: &Store,
) -> anyhow::Result<()> {
    // Otherwise a revert run as root, as in a container, would leave the user's files owned by root.
    let keep_owner = |name: &[u8]| -> anyhow::Result<()> {
        if rustix::process::geteuid().is_root() {
            let (user, group) = meta.unwrap_or(fs::fstat(&folder.fd)?.into()).owner;
            let (user, group) = (Some(Uid::from_raw(user)), Some(Gid::from_raw(group)));
            let _ = fs::chownat(&folder.fd, name, user, group, AtFlags::SYMLINK_NOFOLLOW);
        }
        Ok(())
    };
    match new {
        Node::Folder { .. } if meta.is_none() => {
            fs::mkdirat(&folder.fd, name, mode(0o700))?;
            return keep_owner(name);
        }
        Node::Folder { .. } | Node::Absent | Node::LeftOut(_) => return Ok(()),
        Node::Link(target) => {
            fs::symlinkat(&target.0, &folder.fd, TEMP_NAME)?;
            keep_owner(TEMP_NAME)?;
        }
        Node::File { mode: bits, digest } => {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(fs::openat(&folder.fd, TEMP_NAME, flags, mode(0o600))?);
            store.get(digest, &mut file)?;
            keep_owner(TEMP_NAME)?;
            fs::fchmod(&file, mode(*bits))?;
        }
    }
    Ok(fs::renameat(&folder.fd, TEMP_NAME, &folder.fd, name)?)
}
