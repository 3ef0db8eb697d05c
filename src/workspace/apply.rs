//! Applies a revert's plan to the workspace. Each step is idempotent, so a revert that was killed is
//! finished by running it again.

use std::fs::File;

use anyhow::{Context, ensure};
use foldhash::HashSet;
use rustix::fs::{self, AtFlags, Gid, OFlags, RenameFlags, Uid};
use rustix::io::Errno;

use super::folder::{Cursor, Folder, Metadata, mode};
use super::plan::Plan;
use super::record::Move;
use super::store::Store;
use super::tree::{Change, Node, RelPath};

/// Returns the folders that stay because something else is in them.
pub fn apply(
    root: &Folder,
    store: &Store,
    plan: &Plan,
    temp: &[u8],
) -> anyhow::Result<Vec<RelPath>> {
    let Plan { changes, moves, copied, .. } = plan;
    let mut cursor = Cursor::new(root);
    let folders = || changes.iter().filter(|it| it.old.is_folder() || it.new.is_folder());
    let above_moves: HashSet<_> =
        moves.iter().flat_map(|it| it.from.ancestors().chain(it.to.ancestors())).collect();
    for change in folders().filter(|change| above_moves.contains(&change.path)) {
        set_folder_mode(&mut cursor, &change.path, |bits| bits | 0o700)?;
    }
    for Move { from, via, to, inode } in moves {
        if let Some((place, _)) = cursor.find_inode([via, from, to], *inode)?
            && place != via
        {
            rename(root, place, via)?;
        }
    }
    // The folder that it has open may have been moved.
    cursor = Cursor::new(root);
    for change in folders() {
        set_folder_mode(&mut cursor, &change.path, |bits| bits | 0o700)?;
    }
    for parent in changes.iter().map(|change| change.path.parent()).collect::<HashSet<_>>() {
        at(&mut cursor, &parent.join(temp), |folder, meta| match meta {
            Some(_) => Ok(fs::unlinkat(&folder.fd, temp, AtFlags::empty())?),
            None => Ok(()),
        })?;
    }
    let ensure_copied = |path: &RelPath, now: Option<Metadata>| {
        let Some(now) = now.filter(|now| now.kind.is_file()).map(|now| now.stat) else {
            return Ok(());
        };
        let same = copied.get(path).is_some_and(|then| {
            (then.inode, then.size, then.modified) == (now.inode, now.size, now.modified)
        });
        ensure!(same, "something else has just written to it");
        Ok(())
    };
    let mut kept_folders = Vec::new();
    for Change { path, new, .. } in changes.iter().rev() {
        at(&mut cursor, path, |folder, meta| {
            ensure_copied(path, meta)?;
            if !remove(folder, path.name(), meta, new)? {
                kept_folders.push(path.clone());
            }
            Ok(())
        })?;
    }
    for Change { path, new, .. } in changes.iter().filter(|change| change.new.is_stored()) {
        at(&mut cursor, path, |folder, meta| {
            ensure_copied(path, meta)?;
            // On a full disk, what was half written would keep the space.
            create(folder, path.name(), meta, new, store, temp).inspect_err(|_| {
                let _ = fs::unlinkat(&folder.fd, temp, AtFlags::empty());
            })
        })?;
    }
    for Move { via, to, .. } in moves {
        rename(root, via, to)?;
    }
    let arrived: HashSet<_> = moves.iter().map(|moved| &moved.to).collect();
    for Change { path, old, new } in folders().rev() {
        let was_moved = arrived.contains(path) || path.ancestors().any(|it| arrived.contains(&it));
        if let (Node::Folder { mode }, _) | (_, Node::Folder { mode }) = (new, old)
            && !was_moved
        {
            set_folder_mode(&mut cursor, path, |_| *mode)?;
        }
    }
    Ok(kept_folders)
}

/// Runs `step` with the folder that holds `path`, if there is one, and with what is at `path`.
fn at(
    cursor: &mut Cursor,
    path: &RelPath,
    step: impl FnOnce(&Folder, Option<Metadata>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let run = || match cursor.parent(path)? {
        Some(folder) => step(folder, folder.lstat(path.name())?),
        None => Ok(()),
    };
    run().with_context(|| format!("cannot restore {path}"))
}

fn set_folder_mode(
    cursor: &mut Cursor,
    path: &RelPath,
    bits: impl Fn(u32) -> u32,
) -> anyhow::Result<()> {
    at(cursor, path, |folder, meta| match meta {
        Some(meta) if meta.kind.is_dir() && bits(meta.mode) != meta.mode => {
            Ok(fs::chmodat(&folder.fd, path.name(), mode(bits(meta.mode)), AtFlags::empty())?)
        }
        _ => Ok(()),
    })
}

/// Never replaces what is at `to`.
fn rename(root: &Folder, from: &RelPath, to: &RelPath) -> anyhow::Result<()> {
    let run = || -> anyhow::Result<()> {
        let parent = |path: &RelPath| root.descend(&path.parent())?.context("a folder is missing");
        let (source, target) = (parent(from)?, parent(to)?);
        let meta = source.lstat(from.name())?.context("it is missing")?;
        ensure!(target.lstat(to.name())?.is_none(), "something else is there");
        // A folder must be writable to get another parent.
        let is_locked = meta.kind.is_dir() && meta.mode & 0o200 == 0;
        if is_locked {
            fs::chmodat(&source.fd, from.name(), mode(meta.mode | 0o200), AtFlags::empty())?;
        }
        fs::renameat(&source.fd, from.name(), &target.fd, to.name())?;
        if is_locked {
            fs::chmodat(&target.fd, to.name(), mode(meta.mode), AtFlags::empty())?;
        }
        Ok(())
    };
    run().with_context(|| format!("cannot move {from} to {to}"))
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
    temp: &[u8],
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
            fs::symlinkat(&target.0, &folder.fd, temp)?;
            keep_owner(temp)?;
        }
        Node::File { mode: bits, digest } => {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(fs::openat(&folder.fd, temp, flags, mode(0o600))?);
            store.get(digest, &mut file)?;
            keep_owner(temp)?;
            fs::fchmod(&file, mode(*bits))?;
        }
    }
    // A rename over a file makes ext4 and btrfs write the new one to the disk at once. An exchange is as
    // atomic and does not wait, and both contents are in the store.
    let exchange = || fs::renameat_with(&folder.fd, temp, &folder.fd, name, RenameFlags::EXCHANGE);
    if meta.is_some() && exchange().is_ok() {
        return Ok(fs::unlinkat(&folder.fd, temp, AtFlags::empty())?);
    }
    Ok(fs::renameat(&folder.fd, temp, &folder.fd, name)?)
}
