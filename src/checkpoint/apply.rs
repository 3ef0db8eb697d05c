//! The second half of a revert: makes each path what it should be. Any step can be done twice, so a
//! revert that was killed is finished by running it again.

use std::collections::BTreeSet;
use std::fs::File;

use anyhow::Context;
use rustix::fs::{self, AtFlags, Gid, OFlags, Uid};
use rustix::io::Errno;

use super::folder::{Folder, Found, mode};
use super::store::Store;
use super::tree::{Change, Node, Place};

/// A file is written under this name and then renamed, so none is ever half written.
pub const SCRATCH: &[u8] = b".gov-revert.tmp";

/// Returns the folders that stay because something else is in them. `changes` are in the order of their paths.
pub fn apply(root: &Folder, store: &Store, changes: &[Change]) -> anyhow::Result<Vec<Place>> {
    let at = |path: &Place, step: &mut dyn FnMut(&Folder, Option<Found>) -> anyhow::Result<()>| {
        let mut run = || match root.descend(&path.parent())? {
            Some(folder) => step(&folder, folder.find(path.name())?),
            None => Ok(()),
        };
        run().with_context(|| format!("cannot restore {path}"))
    };
    let set_folder_mode = |path: &Place, bits: &dyn Fn(u32) -> u32| {
        at(path, &mut |folder, found| match found {
            Some(found) if found.kind.is_dir() && bits(found.mode) != found.mode => {
                Ok(fs::chmodat(&folder.fd, path.name(), mode(bits(found.mode)), AtFlags::empty())?)
            }
            _ => Ok(()),
        })
    };
    for change in changes {
        set_folder_mode(&change.path, &|bits| bits | 0o700)?;
    }
    for parent in changes.iter().map(|change| change.path.parent()).collect::<BTreeSet<_>>() {
        at(&parent.join(SCRATCH), &mut |folder, found| match found {
            Some(_) => Ok(fs::unlinkat(&folder.fd, SCRATCH, AtFlags::empty())?),
            None => Ok(()),
        })?;
    }
    let mut staying = Vec::new();
    for Change { path, new, .. } in changes.iter().rev() {
        at(path, &mut |folder, found| {
            if !remove(folder, path.name(), found, new)? {
                staying.push(path.clone());
            }
            Ok(())
        })?;
    }
    for Change { path, new, .. } in changes {
        at(path, &mut |folder, found| create(folder, path.name(), found, new, store))?;
    }
    for Change { path, old, new } in changes.iter().rev() {
        if let (Node::Folder { mode }, _) | (_, Node::Folder { mode }) = (new, old) {
            set_folder_mode(path, &|_| *mode)?;
        }
    }
    Ok(staying)
}

/// Removes what a rename cannot replace. False if that is a folder with something in it.
fn remove(folder: &Folder, name: &[u8], found: Option<Found>, new: &Node) -> anyhow::Result<bool> {
    let Some(is_folder) = found.map(|found| found.kind.is_dir()) else { return Ok(true) };
    if new.is_kept() && is_folder == new.is_folder() {
        return Ok(true);
    }
    let flags = if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
    match fs::unlinkat(&folder.fd, name, flags) {
        Err(Errno::NOTEMPTY | Errno::EXIST) if !new.is_kept() => Ok(false),
        removed => Ok(removed.map(|()| true)?),
    }
}

fn create(
    folder: &Folder,
    name: &[u8],
    found: Option<Found>,
    new: &Node,
    store: &Store,
) -> anyhow::Result<()> {
    // Root, in a container, would otherwise take the user's files from them.
    let hand_over = |name: &[u8]| -> anyhow::Result<()> {
        if rustix::process::geteuid().is_root() {
            let (user, group) = found.unwrap_or(fs::fstat(&folder.fd)?.into()).owner;
            let (user, group) = (Some(Uid::from_raw(user)), Some(Gid::from_raw(group)));
            let _ = fs::chownat(&folder.fd, name, user, group, AtFlags::SYMLINK_NOFOLLOW);
        }
        Ok(())
    };
    match new {
        Node::Folder { .. } if found.is_none() => {
            fs::mkdirat(&folder.fd, name, mode(0o700))?;
            return hand_over(name);
        }
        Node::Folder { .. } | Node::Absent | Node::LeftOut(_) => return Ok(()),
        Node::Link(target) => {
            fs::symlinkat(&target.0, &folder.fd, SCRATCH)?;
            hand_over(SCRATCH)?;
        }
        Node::File { mode: bits, digest } => {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(fs::openat(&folder.fd, SCRATCH, flags, mode(0o600))?);
            store.get(digest, &mut file)?;
            hand_over(SCRATCH)?;
            fs::fchmod(&file, mode(*bits))?;
        }
    }
    Ok(fs::renameat(&folder.fd, SCRATCH, &folder.fd, name)?)
}
