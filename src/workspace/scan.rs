//! Walks the workspace, and finds how it differs from an earlier snapshot. It reads only the files and
//! folders whose `lstat` data has changed.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read};

use anyhow::Context;
use foldhash::HashMap;
use rayon::prelude::*;
use rustix::fs::FileType;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::children::{Child, add_names, children, gone};
use super::copier::{Copier, Job};
use super::folder::{Folder, Metadata, OnDenied};
use super::foreign::is_same;
use super::ignores::Ignores;
use super::scope::Scope;
use super::snapshot::{self, Entry, Snapshot, StatInfo};
use super::store;
use super::tree::{LeftOutReason, Node, RelPath};
use crate::git::Repository;

const GITIGNORE: &[u8] = b".gitignore";
const IGNORED: Node = Node::LeftOut(LeftOutReason::Ignored);

#[derive(Clone, Copy)]
pub enum ScanMode<'a> {
    /// Hash the files, and store none.
    Hash,
    /// As `Hash`, and also record the `lstat` data of everything in ignored folders.
    Baseline,
    /// Copy the files into the store.
    Copy(&'a Copier<'a>),
}

struct Scan<'a> {
    scope: &'a Scope,
    mode: ScanMode<'a>,
    copier: Option<&'a Copier<'a>>,
    is_finishing: bool,
    known: &'a Snapshot,
    excluded: Vec<RelPath>,
    /// The XXH3 hash of `excluded`.
    seed: u64,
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
    /// What git does not track is not even looked at, as in a home folder.
    OnlyTracked,
}

/// A folder that is being listed.
struct Place<'a> {
    folder: &'a Folder,
    path: &'a RelPath,
    ignores: &'a Ignores,
    filter: Filter,
    /// The earlier snapshot judged its entries by the same rules.
    has_same_rules: bool,
}

/// Returns the difference from `known`.
pub fn scan(scope: &Scope, mode: ScanMode, known: &Snapshot) -> anyhow::Result<Snapshot> {
    let started = snapshot::now();
    let copier = match mode {
        ScanMode::Copy(copier) => Some(copier),
        ScanMode::Hash | ScanMode::Baseline => None,
    };
    let mut left_out = HashMap::default();
    let is_finishing = copier.is_some_and(|copier| copier.job == Job::Finish);
    if is_finishing {
        let entries = known.entries.iter().filter(|entry| !entry.node.is_stored());
        left_out.extend(entries.map(|entry| (entry.stat.inode, entry)));
    }
    let excluded = scope.excluded_paths();
    let seed = xxh3_64(&Vec::from_iter(excluded.iter().map(RelPath::bytes)).join(&0));
    let scan = Scan { scope, mode, copier, is_finishing, known, excluded, seed, left_out };
    let is_home = copier.is_some() && scope.is_home();
    let filter = if is_home { Filter::OnlyTracked } else { Filter::ByRules };
    let walk = || {
        let (folder, path) = (&Folder::root(&scope.root)?, &RelPath::default());
        let top =
            Place { folder, path, ignores: &Ignores::default(), filter, has_same_rules: false };
        scan.list(top, &known.entries, None, false)
    };
    // A pool of its own, so that no idle thread is left to take the signals meant for the supervisor.
    let pool = rayon::ThreadPoolBuilder::new().stack_size(64 << 20);
    let listed = pool.build_scoped(|thread| thread.run(), |pool| pool.install(walk))?;
    let (entries, _) =
        listed.with_context(|| format!("cannot take in {}", scope.root.display()))?;
    Ok(Snapshot { started, entries })
}

impl Scan<'_> {
    /// The differences in a folder, and the hash of its rules. `is_unchanged`: it has the names that it had.
    fn list(
        &self,
        mut place: Place,
        below: &[Entry],
        earlier_rules: Option<u64>,
        is_unchanged: bool,
    ) -> anyhow::Result<(Vec<Entry>, u64)> {
        let Place { folder, path, .. } = place;
        let names = if is_unchanged { Vec::new() } else { folder.names()? };
        let mut children = children(below);
        if !is_unchanged {
            add_names(&mut children, &names);
        }
        let child = |wanted: &[u8]| children.binary_search_by_key(&wanted, |it| it.0).ok();
        let mut ignores = Cow::Borrowed(place.ignores);
        let is_judged = matches!(place.filter, Filter::ByRules | Filter::Tracked);
        if (is_judged || path.is_root())
            && child(b".git").is_some()
            && let Some(own) = Ignores::of_repository(&self.scope.root, path)
        {
            ignores = Cow::Owned(own);
            place.filter = if is_judged { Filter::ByRules } else { place.filter };
        }
        if let Some(at) = child(GITIGNORE).filter(|_| is_judged)
            && let Some(text) = self.gitignore(folder, children[at].1.first())
        {
            ignores.to_mut().add(path, &text);
        }
        let rules = xxh3_64_with_seed(&[place.filter as u8], ignores.hash ^ self.seed);
        let has_same_rules = earlier_rules == Some(rules) && place.filter != Filter::OnlyTracked;
        // Other rules may list what these left out.
        let all_names = if is_unchanged && !has_same_rules { folder.names()? } else { Vec::new() };
        if !all_names.is_empty() {
            add_names(&mut children, &all_names);
        }
        self.copier.iter().try_for_each(|copier| copier.count_paths(children.len()))?;

        let place = Place { ignores: &ignores, has_same_rules, ..place };
        let visit = |mut found: Vec<Entry>, child: &Child| {
            self.visit(&place, *child, &mut found).map(|()| found)
        };
        // Looking at a few known files costs less than handing them to another thread.
        let batch = if children.len() == below.len() { 256 } else { 1 };
        let parts = children.par_iter().with_min_len(batch).try_fold(Vec::new, visit);
        let found = parts.try_reduce(Vec::new, |mut first, mut second| {
            if first.is_empty() {
                return Ok(second);
            }
            first.append(&mut second);
            Ok(first)
        })?;
        Ok((found, rules))
    }

    fn is_unchanged(&self, known: &Entry, meta: &Metadata) -> bool {
        known.stat == meta.stat && known.stat.is_settled_at(self.known.started)
    }

    /// The text of a folder's `.gitignore`.
    fn gitignore(&self, folder: &Folder, known: Option<&Entry>) -> Option<Vec<u8>> {
        let meta = folder.lstat(GITIGNORE).ok()?.filter(|meta| meta.kind.is_file());
        let mut text = Vec::new();
        if let Some(copier) = self.copier.filter(|_| self.is_finishing)
            && !known.zip(meta).is_some_and(|(known, meta)| self.is_unchanged(known, &meta))
        {
            copier.store.get(&known?.node.digest()?, &mut text).ok()?;
        } else {
            folder.file(GITIGNORE, &meta?, OnDenied::Fail).ok()?.read_to_end(&mut text).ok()?;
        }
        Some(text)
    }

    fn visit(&self, place: &Place, child: Child, found: &mut Vec<Entry>) -> anyhow::Result<()> {
        let (name, known, below) = (child.0, child.1.first(), child.1.get(1..).unwrap_or_default());
        let meta = place.folder.lstat(name);
        if let (Some(known), Ok(Some(meta))) = (known, &meta)
            && known.is_plain
            && place.has_same_rules
            && self.is_unchanged(known, meta)
            && self.copier.is_none_or(|copier| copier.still_holds(known))
        {
            return Ok(());
        }
        let mut entry = Entry::new(place.path.join(name), Node::Absent, StatInfo::default());
        let seen = meta.map_err(Into::into).and_then(|meta| match meta {
            Some(meta) => self.look(place, &mut entry, &meta, known, below),
            None => Ok(None),
        });
        let inside = match seen {
            Ok(inside) => inside,
            Err(error) => {
                entry.node = match error.downcast_ref::<io::Error>().map(io::Error::kind) {
                    Some(ErrorKind::NotFound) => Node::Absent,
                    Some(ErrorKind::PermissionDenied) => Node::LeftOut(LeftOutReason::Unreadable),
                    Some(_) => anyhow::bail!("{}: {error}", entry.path),
                    None => return Err(error),
                };
                None
            }
        };
        if known.map_or(entry.node != Node::Absent, |known| *known != entry) {
            found.push(entry);
        }
        match inside {
            Some(mut inside) => found.append(&mut inside),
            None => found.extend(gone(below)),
        }
        Ok(())
    }

    /// The filter for what is at `path`, or `None` if it is not listed. `before` is from the turn's start.
    fn filter(
        &self,
        &Place { ignores, filter, .. }: &Place,
        path: &RelPath,
        is_folder: bool,
        before: Option<&Node>,
    ) -> Option<Filter> {
        let is_tracked = || before.is_some() || ignores.tracks(path) == Some(true);
        // If git fails, no file that it may track is left out.
        let may_be_tracked = || before.is_some() || ignores.tracks(path) != Some(false);
        if self.excluded.contains(path) {
            // An agent's own folder may hold files that the person tracks.
            let is_entered = self.copier.is_some() && is_folder && is_tracked();
            return is_entered.then_some(Filter::OnlyTracked);
        }
        Some(match filter {
            Filter::OnlyTracked => is_tracked().then_some(filter)?,
            // A revert has to delete all of a folder that replaced a file.
            _ if is_folder && before.is_some_and(|node| !node.is_folder()) => Filter::All,
            Filter::ByRules if path.name() == b".git" => Filter::All,
            Filter::ByRules if path.name() == GITIGNORE || !ignores.matches(path, is_folder) => {
                filter
            }
            Filter::ByRules | Filter::Tracked if may_be_tracked() => Filter::Tracked,
            Filter::ByRules | Filter::Tracked | Filter::LeftOut => Filter::LeftOut,
            Filter::All => filter,
        })
    }

    /// Fills in `entry`. Returns the differences inside, if it is a folder that was entered.
    fn look(
        &self,
        place: &Place,
        entry: &mut Entry,
        meta: &Metadata,
        known: Option<&Entry>,
        below: &[Entry],
    ) -> anyhow::Result<Option<Vec<Entry>>> {
        let (path, folder, is_folder) = (&entry.path, place.folder, meta.kind.is_dir());
        if path.bytes() == b".git" {
            // Its inode is enough to find it again if the turn moves it.
            if self.copier.is_some() {
                (entry.node, entry.stat.inode) = (IGNORED, meta.stat.inode);
            }
            return Ok(None);
        }
        let (name, finishing) = (path.name(), self.is_finishing);
        let before = known.filter(|_| finishing).map(|known| &known.node);
        let Some(filter) = self.filter(place, path, is_folder, before) else { return Ok(None) };
        // A folder's times change with every temporary file, so a baseline compares only its contents.
        let in_baseline = is_folder && matches!(self.mode, ScanMode::Baseline);
        if !in_baseline {
            entry.stat = meta.stat;
        }
        let denied = if self.copier.is_some() { OnDenied::Chmod } else { OnDenied::Fail };
        let cached = known.filter(|known| self.is_unchanged(known, meta)).and_then(Entry::digest);

        // What was left out under another name is not copied now either.
        let old = self.left_out.get(&meta.stat.inode).filter(|_| before.is_none());
        let is_renamed =
            old.is_some_and(|old| is_same(old, self.known.started, path, meta, folder.born(name)));
        let is_ignored = filter == Filter::LeftOut && !in_baseline || is_renamed;
        if let Some(node) = before.filter(|it| !it.is_stored()).or(is_ignored.then_some(&IGNORED)) {
            entry.node = node.clone();
            if let Some(copier) = self.copier.filter(|_| *node == IGNORED && meta.kind.is_file()) {
                entry.copy = copier.copy_ignored(folder, name, meta, cached)?.map(Box::new);
            }
            return Ok(None);
        }
        entry.node = match meta.kind {
            FileType::Directory => {
                let folder = &folder.folder(name, meta, denied)?;
                if finishing
                    && before.is_none()
                    && filter != Filter::All
                    && self.is_apart(folder, path)
                {
                    entry.node = IGNORED;
                    return Ok(None);
                }
                let listed = known.filter(|known| known.node.is_folder());
                let is_unchanged = listed.is_some_and(|known| self.is_unchanged(known, meta));
                let inner = Place { folder, path, filter, ..*place };
                let (inside, rules) =
                    self.list(inner, below, listed.map(|it| it.rules), is_unchanged)?;
                let is_left_out = filter == Filter::LeftOut;
                entry.node = if is_left_out { IGNORED } else { Node::Folder { mode: meta.mode } };
                entry.rules = rules;
                return Ok(Some(inside));
            }
            FileType::Symlink => Node::Link(folder.link(name)?),
            FileType::RegularFile => match self.copier {
                Some(copier) => copier.copy(folder, name, meta, cached, before.is_some())?,
                None if meta.stat.size > Copier::LARGEST => Node::LeftOut(LeftOutReason::TooLarge),
                None => {
                    let hash = || store::digest_of(&mut folder.file(name, meta, denied)?);
                    Node::File { mode: meta.mode, digest: cached.map_or_else(hash, Ok)? }
                }
            },
            _ => Node::LeftOut(LeftOutReason::Special),
        };
        let is_file = matches!(entry.node, Node::File { .. });
        entry.is_plain = is_file && matches!(filter, Filter::ByRules | Filter::All);
        Ok(None)
    }

    /// Whether a folder that the turn made is no part of the workspace: a worktree, which is a workspace of
    /// its own, or a cache, which test runners and compilers mark and rewrite at every use.
    fn is_apart(&self, folder: &Folder, path: &RelPath) -> bool {
        let has = |name: &[u8]| matches!(folder.lstat(name), Ok(Some(_)));
        let is_worktree = || {
            let repository = Repository::at(&self.scope.root.join(path.path()));
            repository.is_some_and(|it| it.git_dir != it.common_dir)
                && folder.born(b".").is_none_or(|born| born > self.known.started)
        };
        has(b"CACHEDIR.TAG") || has(b".git") && is_worktree()
    }
}
