//! Walks the workspace into a snapshot, reading only the files whose stamps are new.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Context;
use foldhash::HashSet;
use rayon::prelude::*;
use rustix::fs::FileType;

use super::Scope;
use super::folder::{Folder, Found, Locked};
use super::ignores::Ignores;
use super::snapshot::{Entry, Index, Snapshot, Stamp};
use super::store::{self, Store};
use super::tree::{Node, Place, Why};

const LARGEST: u64 = 1 << 30;
const RULES: &[u8] = b".gitignore";

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Hash the files, and keep none.
    List,
    /// As `List`, and also stamp everything in ignored folders.
    Watch,
    /// Copy the files into the store.
    Keep(&'a Store),
    /// As `Keep`, at the end of the phase that `known` began. What was kept or left out then still is,
    /// whatever the phase did to the ignore rules.
    Conclude(&'a Store),
}

struct Scan<'a> {
    scope: &'a Scope,
    purpose: Purpose<'a>,
    known: &'a Snapshot,
    index: Index<'a>,
    spared: Vec<Place>,
    /// What `known` leaves out.
    left_out: HashSet<Identity>,
}

/// What stays the same when a file or folder is renamed.
type Identity = (u64, i64);

fn identity(stamp: &Stamp) -> Identity {
    (stamp.inode, stamp.modified)
}

/// What holds for everything in a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Zone {
    Plain,
    /// The folder is ignored, and was entered for the tracked files in it.
    Ignored,
    /// The folder is left out, and was entered to watch it.
    LeftOut,
    /// No rule applies.
    Whole,
}

/// `known` is an earlier snapshot, whose hashes are used again.
pub fn scan(scope: &Scope, purpose: Purpose, known: &Snapshot) -> anyhow::Result<Snapshot> {
    let started = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |t| t.as_nanos() as i64);
    let left_out = known.entries.iter().filter(|entry| !entry.node.is_kept());
    let left_out = left_out.map(|entry| identity(&entry.stamp)).collect();
    let spared = scope.spared_places();
    let scan = Scan { scope, purpose, known, index: known.index(), spared, left_out };
    let walk = || {
        let root = Folder::root(&scope.root)?;
        scan.list(&root, &Place::default(), &root.names()?, &Ignores::default(), Zone::Plain)
    };
    // A pool of its own, so that no idle thread is left to take the signals meant for the supervisor.
    let pool = rayon::ThreadPoolBuilder::new().stack_size(64 << 20);
    let entries = pool.build_scoped(|thread| thread.run(), |pool| pool.install(walk))?;
    let entries = entries.with_context(|| format!("cannot take in {}", scope.root.display()))?;
    Ok(Snapshot { started, entries })
}

impl Scan<'_> {
    fn list(
        &self,
        folder: &Folder,
        path: &Place,
        names: &[Vec<u8>],
        outer: &Ignores,
        mut zone: Zone,
    ) -> anyhow::Result<Vec<Entry>> {
        let has = |wanted: &[u8]| names.binary_search_by(|name| name[..].cmp(wanted)).is_ok();
        let mut ignores = Cow::Borrowed(outer);
        if matches!(zone, Zone::Plain | Zone::Ignored) {
            if has(b".git")
                && let Some(own) = Ignores::of_repository(&self.scope.root, path)
            {
                (ignores, zone) = (Cow::Owned(own), Zone::Plain);
            }
            if let Some(text) = self.rules(folder, path, has(RULES)) {
                ignores.to_mut().add(path, &text);
            }
        }
        let visit = |mut entries: Vec<Entry>, name: &Vec<u8>| {
            self.visit(folder, path.join(name), &ignores, zone, &mut entries).map(|()| entries)
        };
        names.par_iter().try_fold(Vec::new, visit).try_reduce(Vec::new, |mut first, mut second| {
            if first.is_empty() {
                return Ok(second);
            }
            first.append(&mut second);
            Ok(first)
        })
    }

    /// The text of a folder's `.gitignore`.
    fn rules(&self, folder: &Folder, path: &Place, present: bool) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        if let Purpose::Conclude(store) = self.purpose {
            store.get(&self.index.get(&path.join(RULES))?.node.digest()?, &mut text).ok()?;
        } else {
            let found = present.then(|| folder.find(RULES).ok())???;
            let found = found.kind.is_file().then_some(found)?;
            folder.file(RULES, &found, Locked::Leave).ok()?.read_to_end(&mut text).ok()?;
        }
        Some(text)
    }

    fn visit(
        &self,
        folder: &Folder,
        path: Place,
        ignores: &Ignores,
        zone: Zone,
        entries: &mut Vec<Entry>,
    ) -> anyhow::Result<()> {
        if path.bytes() == b".git" || self.spared.contains(&path) {
            return Ok(());
        }
        let (mut stamp, mut inside) = (Stamp::default(), Vec::new());
        let seen = folder.find(path.name()).map_err(Into::into).and_then(|found| {
            let Some(found) = found else { return Ok(Node::Absent) };
            // A folder's stamp moves with every temporary file, so a watch goes by the contents alone.
            if !(found.kind.is_dir() && matches!(self.purpose, Purpose::Watch)) {
                stamp = found.stamp;
            }
            self.node(folder, &path, &found, ignores, zone, &mut inside)
        });
        let node = match seen {
            Ok(node) => node,
            Err(error) => match error.downcast_ref::<io::Error>().map(io::Error::kind) {
                Some(ErrorKind::NotFound) => Node::Absent,
                Some(ErrorKind::PermissionDenied) => Node::LeftOut(Why::Unreadable),
                Some(_) => anyhow::bail!("{path}: {error}"),
                None => return Err(error),
            },
        };
        if node != Node::Absent {
            entries.push(Entry { path, node, stamp });
            entries.append(&mut inside);
        }
        Ok(())
    }

    fn node(
        &self,
        folder: &Folder,
        path: &Place,
        found: &Found,
        ignores: &Ignores,
        zone: Zone,
        inside: &mut Vec<Entry>,
    ) -> anyhow::Result<Node> {
        let (name, is_folder) = (path.name(), found.kind.is_dir());
        let known = self.index.get(path).copied();
        let concluding = matches!(self.purpose, Purpose::Conclude(_));
        let before = known.filter(|_| concluding).map(|entry| &entry.node);
        let store = match self.purpose {
            Purpose::Keep(store) | Purpose::Conclude(store) => Some(store),
            Purpose::List | Purpose::Watch => None,
        };
        let locked = if store.is_some() { Locked::Open } else { Locked::Leave };
        if let Some(left_out @ Node::LeftOut(_)) = before {
            return Ok(left_out.clone());
        }
        let zone = match zone {
            // A revert has to clear away all of a folder that took the place of a file.
            _ if is_folder && before.is_some_and(|node| !node.is_folder()) => Zone::Whole,
            Zone::Plain if name == b".git" => Zone::Whole,
            Zone::Plain if name == RULES || !ignores.matches(path, is_folder) => Zone::Plain,
            Zone::Plain | Zone::Ignored if before.is_some() || ignores.may_track(path) => {
                Zone::Ignored
            }
            Zone::Plain | Zone::Ignored | Zone::LeftOut => Zone::LeftOut,
            Zone::Whole => Zone::Whole,
        };
        let is_new = concluding && before.is_none() && zone != Zone::Whole;
        let watched = is_folder && matches!(self.purpose, Purpose::Watch);
        // What was left out under another name has no copy, so a revert must not delete it.
        let renamed = is_new && self.left_out.contains(&identity(&found.stamp));
        if zone == Zone::LeftOut && !watched || renamed {
            return Ok(Node::LeftOut(Why::Ignored));
        }
        Ok(match found.kind {
            FileType::Directory => {
                let folder = folder.folder(name, found, locked)?;
                let names = folder.names()?;
                // Test runners and compilers mark their caches so, and rewrite them at every use.
                if is_new && names.iter().any(|name| name == b"CACHEDIR.TAG") {
                    return Ok(Node::LeftOut(Why::Ignored));
                }
                *inside = self.list(&folder, path, &names, ignores, zone)?;
                match zone {
                    Zone::LeftOut => Node::LeftOut(Why::Ignored),
                    _ => Node::Folder { mode: found.mode },
                }
            }
            FileType::Symlink => Node::Link(folder.link(name)?),
            FileType::RegularFile if found.stamp.size > LARGEST && before.is_none() => {
                Node::LeftOut(Why::TooLarge)
            }
            FileType::RegularFile => {
                let same =
                    |entry: &&Entry| entry.stamp == found.stamp && self.known.trusts(&entry.stamp);
                let cached = known.filter(same).and_then(|entry| entry.node.digest());
                let digest = match (cached, store) {
                    (Some(digest), _) if store.is_none_or(|store| store.has(&digest)) => digest,
                    (_, None) => store::digest_of(&mut folder.file(name, found, locked)?)?,
                    // Not an `io::Error`: a store that refuses must not pass for an unreadable file.
                    (_, Some(store)) => store
                        .put(&mut folder.file(name, found, locked)?, found.stamp.size)
                        .map_err(|error| anyhow::anyhow!("cannot copy {path}: {error}"))?,
                };
                Node::File { mode: found.mode, digest }
            }
            _ => Node::LeftOut(Why::Special),
        })
    }
}
