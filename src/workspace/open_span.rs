//! A span that is being recorded, and its folder in the store.
//!
//! That holds `start`, a link to the workspace's snapshots; `git`; `ready`, which is written once the
//! snapshot is taken or has failed; `kept`; `looked`, the times of its looks for edits; and `calls`, which outlives the others.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use super::calls::{self, Call};
use super::commits::GitState;
use super::copier::{Allowance, Copier, Job, TooLarge};
use super::folder::{Folder, Metadata};
use super::kept::{self, Kept, Reader, Reason};
use super::listing::Listing;
use super::owners::Calls;
use super::scan::{ScanMode, scan};
use super::scope::{LATEST, Scope};
use super::snapshot::{self, Snapshot};
use super::store::{Store, lock_file};
use super::tree::{Node, RelPath};
use crate::storage;

const READY: &str = "ready";
pub const LOOKED: &str = "looked";
/// Marks a workspace that was past the limits. It is measured again after an hour.
const TOO_LARGE: &str = "too_large";

/// What the calls of a span need to know of its snapshot.
#[derive(Default, Serialize, Deserialize)]
pub struct Ready {
    /// In nanoseconds since 1970.
    pub started: i64,
    pub has_snapshot: bool,
    /// The snapshot holds all of the workspace but `holes`.
    pub is_whole: bool,
    /// How many paths the snapshot lists.
    #[serde(default)]
    pub paths: i64,
    /// Sorted.
    pub holes: Vec<RelPath>,
    /// The disk is too full even for the paths that calls name.
    pub keeps_nothing: bool,
}

impl Ready {
    pub fn without_snapshot() -> Self {
        Self { started: snapshot::now(), ..Self::default() }
    }

    pub fn covers(&self, path: &RelPath) -> bool {
        let before = &self.holes[..self.holes.partition_point(|hole| hole <= path)];
        self.is_whole && !before.last().is_some_and(|hole| path.starts_with(hole))
    }
}

pub struct SpanFolder {
    pub path: PathBuf,
    pub store: PathBuf,
}

/// The sessions that have an open span in the workspace whose folder in the store is `place`.
pub fn open_in(place: &Path) -> impl Iterator<Item = String> + use<> {
    calls::spans_in(place).filter(|(_, span)| span.join(READY).exists()).map(|it| it.0)
}

impl SpanFolder {
    /// The workspace's own folder in the store.
    pub fn place(&self) -> &Path {
        self.path.parent().unwrap_or(&self.store)
    }

    /// `None` if the snapshot was cut short.
    pub fn ready(&self) -> anyhow::Result<Option<Ready>> {
        Ok(calls::lines(&self.path.join(READY))?.pop())
    }

    pub fn set_ready(&self, ready: &Ready) -> anyhow::Result<()> {
        storage::create_folder(&self.path)?;
        calls::append(&self.path.join(READY), ready)
    }

    pub fn git(&self) -> anyhow::Result<Option<GitState>> {
        Ok(calls::lines(&self.path.join("git"))?.pop())
    }

    pub fn kept(&self) -> anyhow::Result<Vec<Kept>> {
        calls::lines(&self.path.join("kept"))
    }

    pub fn add_kept(&self, kept: &Kept) -> anyhow::Result<()> {
        calls::append(&self.path.join("kept"), kept)
    }

    pub fn start(&self, ready: &Ready) -> anyhow::Result<Listing> {
        Listing::load_until(&self.path.join("start"), Some(ready.started))
    }

    /// Takes the snapshot at the span's start.
    pub fn take_snapshot(&self, scope: &Scope, is_automatic: bool) -> anyhow::Result<Snapshot> {
        let mut store = Store::open(&self.store)?;
        let lock = lock_file(&self.place().join("lock"))?;
        lock.lock()?;
        store.refresh()?;
        let (latest, marker) = (self.place().join(LATEST), self.place().join(TOO_LARGE));
        let age = storage::age(&marker);
        ensure!(!is_automatic || age.is_none_or(|age| age.as_secs() > 3600), TooLarge);
        let mut listing = Listing::load(&latest).unwrap_or_default();
        let run = |job: Job| {
            let copier = Copier::new(&store, job, is_automatic, &listing);
            scan(scope, ScanMode::Copy(&copier), &listing.snapshot)
        };
        let (difference, git) = std::thread::scope(|threads| {
            let git = threads.spawn(|| GitState::of(&scope.root));
            // Nothing is copied of a tree that turns out to be past the limits.
            let is_unknown = listing.snapshot.entries.is_empty() || age.is_some();
            let measured =
                if is_automatic && is_unknown { run(Job::Measure).map(drop) } else { Ok(()) };
            (measured.and_then(|()| run(Job::Start)), git.join().unwrap_or_default())
        });
        if difference.as_ref().is_err_and(|error| error.is::<TooLarge>()) {
            storage::replace(&marker, &[])?;
        }
        let difference = difference?;
        age.iter().try_for_each(|_| fs::remove_file(&marker))?;
        store.commit()?;
        listing.extend(&latest, difference, store.stamps())?;

        storage::create_folder(&self.path)?;
        let start = self.path.join("start");
        fs::hard_link(&latest, &start).or_else(|_| fs::copy(&latest, &start).map(drop))?;
        calls::append(&self.path.join("git"), &git)?;
        let Snapshot { started, entries } = &listing.snapshot;
        let left_out = entries.iter().filter(|entry| matches!(entry.node, Node::LeftOut(_)));
        let mut holes: Vec<_> = left_out.map(|entry| entry.path.clone()).collect();
        holes.extend(scope.excluded_paths());
        holes.sort();
        holes.dedup_by(|later, earlier| later.starts_with(earlier));
        let (started, is_whole) = (*started, !scope.is_home());
        self.set_ready(&Ready {
            started,
            has_snapshot: true,
            is_whole,
            paths: entries.len() as i64,
            holes,
            keeps_nothing: false,
        })?;
        snapshot::wait_for_tick_after(started);
        Ok(listing.snapshot)
    }

    /// Keeps what a call is about to change, as far as the snapshot does not have it.
    pub fn keep(&self, root: &Path, ready: &Ready, named: &[PathBuf]) -> anyhow::Result<()> {
        if named.is_empty() || ready.keeps_nothing {
            return Ok(());
        }
        let (earlier_calls, earlier) = (calls::read(&self.path)?, self.kept()?);
        let mut own = Calls::new("", &earlier_calls);
        own.went_on = snapshot::now();
        let mut wanted = Vec::new();
        for shown in named {
            let is_outside = shown.is_absolute();
            let top = if is_outside { Path::new("/") } else { root };
            let Some(path) = RelPath::inside(top, &top.join(shown)) else { continue };
            let is_kept = |path: &RelPath| {
                earlier.iter().any(|it| it.is_outside == is_outside && path.starts_with(&it.path))
            };
            let is_covered = !is_outside && ready.covers(&path);
            let found = rustix::fs::lstat(top.join(shown)).ok().map(Metadata::from);
            let edited_at = found.filter(|it| !it.kind.is_dir()).map(|it| it.stat.changed);
            let is_edited =
                edited_at.is_some_and(|at| at > ready.started && !own.can_have_changed(shown, at));
            let mut add = |path: RelPath, reason| wanted.push((is_outside, path, reason));
            match found {
                _ if is_edited && own.names(shown) => add(path, Reason::EditedAgain),
                _ if is_edited && is_covered => add(path, Reason::Edited),
                _ if is_kept(&path) || path.bytes() == b".git" => {}
                None if is_covered => add(path, Reason::New),
                None => add(kept::first_missing(top, &path), Reason::Uncovered),
                Some(_) if is_covered => {
                    let below =
                        ready.holes.iter().filter(|it| it.starts_with(&path) && !is_kept(it));
                    below.for_each(|hole| add(hole.clone(), Reason::Uncovered));
                }
                Some(_) => add(path, Reason::Uncovered),
            }
        }
        self.copy(root, wanted)
    }

    fn copy(&self, root: &Path, mut wanted: Vec<(bool, RelPath, Reason)>) -> anyhow::Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        // A file such as `.env` must not find the allowance used up by `node_modules`.
        wanted.sort_by_cached_key(|(is_outside, path, _)| {
            (if *is_outside { Path::new("/") } else { root }).join(path.path()).is_dir()
        });
        let (mut store, allowance) = (Store::open(&self.store)?, &Allowance::default());
        let tops = [Folder::root(root)?, Folder::root("/".as_ref())?];
        let keep = |(is_outside, path, reason): (bool, RelPath, Reason)| {
            let top = &tops[usize::from(is_outside)];
            Reader { top, is_outside, store: &store, allowance }.keep(&path, reason)
        };
        let kept: Vec<_> = wanted.into_iter().map(keep).collect();
        store.commit()?;
        kept.iter().try_for_each(|kept| self.add_kept(kept))
    }

    /// The calls of the workspace's other spans that had not ended by `time`, by session.
    pub fn other_calls(&self, time: i64) -> Vec<(String, Vec<Call>)> {
        let others = calls::spans_in(self.place()).filter(|(_, span)| *span != self.path);
        let recent = |(session, span): (String, PathBuf)| {
            let mut calls = calls::read(&span).unwrap_or_default();
            calls.retain(|call| call.end.is_none_or(|end| end >= time));
            (!calls.is_empty()).then_some((session, calls))
        };
        others.filter_map(recent).collect()
    }

    /// Deletes all but its calls, and once no span is open in the workspace, those too.
    pub fn clear(&self, running: &[Call]) {
        for call in running {
            let _ = calls::end(&self.path, call.step, snapshot::now(), false);
        }
        for name in [READY, "start", "git", "kept", LOOKED] {
            let _ = fs::remove_file(self.path.join(name));
        }
        // A span that is taking its snapshot holds this lock, and is not ready yet.
        let lock = lock_file(&self.place().join("lock")).ok().filter(|it| it.try_lock().is_ok());
        if lock.is_some() && open_in(self.place()).next().is_none() {
            calls::spans_in(self.place()).for_each(|(_, span)| drop(fs::remove_dir_all(span)));
        }
    }
}
