//! Walks the workspace into a snapshot, reading only the files whose `lstat` data has changed.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read};

use anyhow::Context;
use foldhash::HashMap;
use rayon::prelude::*;
use rustix::fs::FileType;

use super::folder::{Folder, Metadata, OnDenied};
use super::foreign::is_same;
use super::ignores::Ignores;
use super::scope::Scope;
use super::snapshot::{self, Entry, Index, Snapshot, StatInfo};
use super::store::{self, Store};
use super::tree::{LeftOutReason, Node, RelPath};

const MAX_FILE_SIZE: u64 = 1 << 30;
const GITIGNORE: &[u8] = b".gitignore";

#[derive(Clone, Copy)]
pub enum ScanMode<'a> {
    /// Hash the files, and store none.
    Hash,
    /// As `Hash`, and also record the `lstat` data of everything in ignored folders.
    Baseline,
    /// Copy the files into the store, at the start of a phase.
    Start(&'a Store),
    /// As `Start`, at the end of the phase. The ignore rules from its start apply, so that editing
    /// them cannot hide a change.
    Finish(&'a Store),
}

struct Scan<'a> {
    scope: &'a Scope,
    mode: ScanMode<'a>,
    known: &'a Snapshot,
    index: Index<'a>,
    excluded: Vec<RelPath>,
    /// What `known` leaves out, by inode.
    left_out: HashMap<u64, &'a Entry>,
}

/// Which entries of a folder are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Filter {
    ByRules,
    /// The folder is ignored, and was entered for the tracked files in it.
    Tracked,
    /// The folder is left out, and was entered only to detect changes.
    LeftOut,
    /// No ignore rule applies.
    All,
}

/// `known` is an earlier snapshot, whose hashes are used again.
pub fn scan(scope: &Scope, mode: ScanMode, known: &Snapshot) -> anyhow::Result<Snapshot> {
    let started = snapshot::now();
    let left_out = known.entries.iter().filter(|entry| !entry.node.is_stored());
    let left_out = left_out.map(|entry| (entry.stat.inode, entry)).collect();
    let excluded = scope.excluded_paths();
    let scan = Scan { scope, mode, known, index: known.index(), excluded, left_out };
    let walk = || {
        let root = Folder::root(&scope.root)?;
        scan.list(&root, &RelPath::default(), &root.names()?, &Ignores::default(), Filter::ByRules)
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
        path: &RelPath,
        names: &[Vec<u8>],
        outer: &Ignores,
        mut filter: Filter,
    ) -> anyhow::Result<Vec<Entry>> {
        let has = |wanted: &[u8]| names.binary_search_by(|name| name[..].cmp(wanted)).is_ok();
        let mut ignores = Cow::Borrowed(outer);
        if matches!(filter, Filter::ByRules | Filter::Tracked) {
            if has(b".git")
                && let Some(own) = Ignores::of_repository(&self.scope.root, path)
            {
                (ignores, filter) = (Cow::Owned(own), Filter::ByRules);
            }
            if let Some(text) = self.gitignore(folder, path, has(GITIGNORE)) {
                ignores.to_mut().add(path, &text);
            }
        }
        let visit = |mut entries: Vec<Entry>, name: &Vec<u8>| {
            self.visit(folder, path.join(name), &ignores, filter, &mut entries).map(|()| entries)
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
    fn gitignore(&self, folder: &Folder, path: &RelPath, present: bool) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        if let ScanMode::Finish(store) = self.mode {
            store.get(&self.index.get(&path.join(GITIGNORE))?.node.digest()?, &mut text).ok()?;
        } else {
            let meta = present.then(|| folder.lstat(GITIGNORE).ok())???;
            let meta = meta.kind.is_file().then_some(meta)?;
            folder.file(GITIGNORE, &meta, OnDenied::Fail).ok()?.read_to_end(&mut text).ok()?;
        }
        Some(text)
    }

    fn visit(
        &self,
        folder: &Folder,
        path: RelPath,
        ignores: &Ignores,
        filter: Filter,
        entries: &mut Vec<Entry>,
    ) -> anyhow::Result<()> {
        if self.excluded.contains(&path) {
            return Ok(());
        }
        if path.bytes() == b".git" {
            // Its inode is enough to find it again if the phase moves it.
            if let ScanMode::Start(_) | ScanMode::Finish(_) = self.mode
                && let Some(meta) = folder.lstat(path.name())?
            {
                let stat = StatInfo { inode: meta.stat.inode, ..StatInfo::default() };
                entries.push(Entry { path, node: Node::LeftOut(LeftOutReason::Ignored), stat });
            }
            return Ok(());
        }
        let (mut stat, mut inside) = (StatInfo::default(), Vec::new());
        let seen = folder.lstat(path.name()).map_err(Into::into).and_then(|meta| {
            let Some(meta) = meta else { return Ok(Node::Absent) };
            // A folder's times change with every temporary file, so a baseline compares only its contents.
            if !(meta.kind.is_dir() && matches!(self.mode, ScanMode::Baseline)) {
                stat = meta.stat;
            }
            self.node(folder, &path, &meta, ignores, filter, &mut inside)
        });
        let node = match seen {
            Ok(node) => node,
            Err(error) => match error.downcast_ref::<io::Error>().map(io::Error::kind) {
                Some(ErrorKind::NotFound) => Node::Absent,
                Some(ErrorKind::PermissionDenied) => Node::LeftOut(LeftOutReason::Unreadable),
                Some(_) => anyhow::bail!("{path}: {error}"),
                None => return Err(error),
            },
        };
        if node != Node::Absent {
            entries.push(Entry { path, node, stat });
            entries.append(&mut inside);
        }
        Ok(())
    }

    fn node(
        &self,
        folder: &Folder,
        path: &RelPath,
        meta: &Metadata,
        ignores: &Ignores,
        filter: Filter,
        inside: &mut Vec<Entry>,
    ) -> anyhow::Result<Node> {
        let (name, is_folder) = (path.name(), meta.kind.is_dir());
        let known = self.index.get(path).copied();
        let finishing = matches!(self.mode, ScanMode::Finish(_));
        let before = known.filter(|_| finishing).map(|entry| &entry.node);
        let store = match self.mode {
            ScanMode::Start(store) | ScanMode::Finish(store) => Some(store),
            ScanMode::Hash | ScanMode::Baseline => None,
        };
        let denied = if store.is_some() { OnDenied::Chmod } else { OnDenied::Fail };
        if let Some(left_out @ Node::LeftOut(_)) = before {
            return Ok(left_out.clone());
        }
        let filter = match filter {
            // A revert has to delete all of a folder that replaced a file.
            _ if is_folder && before.is_some_and(|node| !node.is_folder()) => Filter::All,
            Filter::ByRules if name == b".git" => Filter::All,
            Filter::ByRules if name == GITIGNORE || !ignores.matches(path, is_folder) => {
                Filter::ByRules
            }
            Filter::ByRules | Filter::Tracked if before.is_some() || ignores.may_track(path) => {
                Filter::Tracked
            }
            Filter::ByRules | Filter::Tracked | Filter::LeftOut => Filter::LeftOut,
            Filter::All => Filter::All,
        };
        let is_new = finishing && before.is_none() && filter != Filter::All;
        let in_baseline = is_folder && matches!(self.mode, ScanMode::Baseline);
        // What was left out under another name is not copied now either.
        let old = self.left_out.get(&meta.stat.inode).filter(|_| finishing && before.is_none());
        let renamed =
            old.is_some_and(|old| is_same(old, self.known.started, path, meta, folder.born(name)));
        if filter == Filter::LeftOut && !in_baseline || renamed {
            return Ok(Node::LeftOut(LeftOutReason::Ignored));
        }
        Ok(match meta.kind {
            FileType::Directory => {
                let folder = folder.folder(name, meta, denied)?;
                let names = folder.names()?;
                // Test runners and compilers mark their caches with this file, and rewrite them at every use.
                if is_new && names.iter().any(|name| name == b"CACHEDIR.TAG") {
                    return Ok(Node::LeftOut(LeftOutReason::Ignored));
                }
                *inside = self.list(&folder, path, &names, ignores, filter)?;
                match filter {
                    Filter::LeftOut => Node::LeftOut(LeftOutReason::Ignored),
                    _ => Node::Folder { mode: meta.mode },
                }
            }
            FileType::Symlink => Node::Link(folder.link(name)?),
            FileType::RegularFile if meta.stat.size > MAX_FILE_SIZE && before.is_none() => {
                Node::LeftOut(LeftOutReason::TooLarge)
            }
            FileType::RegularFile => {
                let same =
                    |entry: &&Entry| entry.stat == meta.stat && self.known.trusts(&entry.stat);
                let cached = known.filter(same).and_then(|entry| entry.node.digest());
                let digest = match (cached, store) {
                    (Some(digest), _) if store.is_none_or(|store| store.has(&digest)) => digest,
                    (_, None) => store::digest_of(&mut folder.file(name, meta, denied)?)?,
                    // Not an `io::Error`: a failed write must not be mistaken for an unreadable file.
                    (_, Some(store)) => store
                        .put(&mut folder.file(name, meta, denied)?, meta.stat.size)
                        .map_err(|error| anyhow::anyhow!("cannot copy {path}: {error}"))?,
                };
                Node::File { mode: meta.mode, digest }
            }
            _ => Node::LeftOut(LeftOutReason::Special),
        })
    }
}
