//! Copies a scan's files into the store, within the limits of one snapshot.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};

use super::folder::{Folder, Metadata, OnDenied};
use super::listing::Listing;
use super::snapshot::Entry;
use super::store::Store;
use super::tree::{Digest, LeftOutReason, Node};

/// The limits of an automatic snapshot.
const LARGEST_AUTOMATIC: u64 = 16 << 20;
const MOST_PATHS: u64 = 1_000_000;
const MOST_BYTES: u64 = 4 << 30;
/// Less than any agent lets a hook take.
const LONGEST: Duration = Duration::from_secs(50);
/// An ignored file up to this size is kept, if it lies among tracked ones.
const SMALL_IGNORED: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("it is past the limits of a snapshot: a million paths, 4 GiB and 50 seconds")]
pub struct TooLarge;

/// What one call or one snapshot may keep of the files that git could not give back.
#[derive(Default)]
pub struct Allowance {
    files: AtomicU64,
    bytes: AtomicU64,
}

impl Allowance {
    const BYTES: u64 = 64 << 20;
    const FILES: u64 = 2_000;

    pub fn is_spent(&self) -> bool {
        self.files.load(Ordering::Relaxed) >= Self::FILES
    }

    /// Whether there is room for one more file. One that is too large does not use up the bytes.
    pub fn take(&self, size: u64) -> bool {
        let add = |used: u64| Some(used.saturating_add(size)).filter(|sum| *sum <= Self::BYTES);
        self.files.fetch_add(1, Ordering::Relaxed) < Self::FILES
            && self.bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Job {
    /// Only count what `Start` would copy.
    Measure,
    /// The snapshot at the start of a turn.
    Start,
    /// The one at its end. The ignore rules from the start apply, so that editing them cannot hide a change.
    Finish,
}

pub struct Copier<'a> {
    pub store: &'a Store,
    pub job: Job,
    /// A file that last changed before this time is passed over.
    pub since: i64,
    /// Nobody asked for this snapshot, so it has limits.
    is_automatic: bool,
    /// No pack has gone since the earlier snapshot, so its contents need not be looked for.
    is_intact: bool,
    started: Instant,
    paths: AtomicU64,
    bytes: AtomicU64,
    ignored: Allowance,
}

impl<'a> Copier<'a> {
    pub const LARGEST: u64 = 1 << 30;

    pub fn new(store: &'a Store, job: Job, is_automatic: bool, earlier: &Listing) -> Self {
        let stamps = store.stamps();
        let is_intact =
            !earlier.stamps.is_empty() && earlier.stamps.iter().all(|it| stamps.contains(it));
        let (paths, bytes, ignored) = Default::default();
        let (since, started) = (i64::MIN, Instant::now());
        Self { store, job, since, is_automatic, is_intact, started, paths, bytes, ignored }
    }

    fn has_limits(&self) -> bool {
        self.is_automatic && self.job != Job::Finish
    }

    pub fn count_paths(&self, more: usize) -> anyhow::Result<()> {
        if self.has_limits() {
            let before = self.paths.fetch_add(more as u64, Ordering::Relaxed);
            ensure!(before + more as u64 <= MOST_PATHS, TooLarge);
        }
        self.check_time()
    }

    fn check_time(&self) -> anyhow::Result<()> {
        ensure!(!self.has_limits() || self.started.elapsed() < LONGEST, TooLarge);
        Ok(())
    }

    fn is_too_large(&self, size: u64) -> bool {
        size > if self.is_automatic { LARGEST_AUTOMATIC } else { Self::LARGEST }
    }

    fn holds(&self, digest: &Digest) -> bool {
        self.is_intact || self.store.has(digest)
    }

    /// Whether a file that has not changed can stay as the earlier snapshot has it.
    pub fn still_holds(&self, known: &Entry) -> bool {
        known.digest().is_some_and(|digest| self.holds(&digest))
            && (self.job == Job::Finish || !self.is_too_large(known.stat.size))
    }

    /// `cached` is its digest, if it has not changed. `is_needed`: the turn's first snapshot has its path.
    pub fn copy(
        &self,
        folder: &Folder,
        name: &[u8],
        meta: &Metadata,
        cached: Option<Digest>,
        is_needed: bool,
    ) -> anyhow::Result<Node> {
        let (too_large, size) = (Node::LeftOut(LeftOutReason::TooLarge), meta.stat.size);
        if self.is_too_large(size) && !is_needed || size > Self::LARGEST {
            return Ok(too_large);
        }
        if let Some(digest) = cached.filter(|digest| self.holds(digest)) {
            return Ok(Node::File { mode: meta.mode, digest });
        }
        if self.is_automatic && self.bytes.fetch_add(size, Ordering::Relaxed) + size > MOST_BYTES {
            ensure!(self.job == Job::Finish, TooLarge);
            return Ok(too_large);
        }
        if self.job == Job::Measure || !meta.stat.may_have_changed_since(self.since) {
            return Ok(Node::Absent);
        }
        self.check_time()?;
        let mut file = folder.file(name, meta, OnDenied::Chmod)?;
        // Not an `io::Error`: a failed write must not be mistaken for an unreadable file.
        let failed = |error| anyhow!("cannot copy {}: {error}", String::from_utf8_lossy(name));
        Ok(Node::File { mode: meta.mode, digest: self.store.put(&mut file, size).map_err(failed)? })
    }

    /// A hidden file, such as `.env`, is kept however many others there are.
    pub fn copy_ignored(
        &self,
        folder: &Folder,
        name: &[u8],
        meta: &Metadata,
        cached: Option<Digest>,
    ) -> anyhow::Result<Option<Node>> {
        let is_kept = meta.stat.size <= SMALL_IGNORED
            && meta.mode & 0o400 != 0
            && (cached.is_some() || name.starts_with(b".") || self.ignored.take(meta.stat.size));
        match is_kept.then(|| self.copy(folder, name, meta, cached, false)) {
            Some(Err(error)) if error.is::<std::io::Error>() => Ok(None),
            copy => Ok(copy.transpose()?.filter(Node::is_stored)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_automatic_snapshot_at_a_turn_s_start_is_limited_in_paths_and_time() {
        let top = tempfile::tempdir().unwrap();
        let (store, folder) = (Store::open(top.path()).unwrap(), Folder::root(top.path()).unwrap());
        let meta = folder.lstat(b"lock").unwrap().unwrap();
        for (job, is_automatic, is_limited) in
            [(Job::Start, true, true), (Job::Start, false, false), (Job::Finish, true, false)]
        {
            let new = || Copier::new(&store, job, is_automatic, &Listing::default());
            let (full, slow) = (new(), Copier { started: Instant::now() - LONGEST, ..new() });
            full.count_paths(1_000_000).unwrap();
            let copied = slow.copy(&folder, b"lock", &meta, None, false).map(drop);
            for result in [full.count_paths(1), slow.count_paths(1), copied] {
                assert_eq!(result.is_err_and(|error| error.is::<TooLarge>()), is_limited);
            }
        }
    }
}
