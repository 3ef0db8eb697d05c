//! Finds what someone else has edited between a turn's calls.
//!
//! A file has one change time, so a command that changed it again would hide the edit, and an undo would
//! take back both.

use rustix::fs::{AtFlags, statat};

use super::calls;
use super::copier::{Copier, Job};
use super::folder::{Folder, Metadata};
use super::kept::Kept;
use super::open_span::{LOOKED, Ready, SpanFolder};
use super::owners::Calls;
use super::scan::{ScanMode, scan};
use super::scope::Scope;
use super::snapshot::{self, Entry, SECOND, StatInfo};
use super::store::Store;
use super::tree::RelPath;

/// The least time between two looks, for each path: about a hundred times what a look takes.
const PAUSE: i64 = SECOND / 5_000;

impl SpanFolder {
    /// Before a command, keeps the files that have changed while no call ran.
    pub fn keep_edits(&self, scope: &Scope, ready: &Ready) -> anyhow::Result<()> {
        let (now, looked) = (snapshot::now(), self.path.join(LOOKED));
        let last = calls::lines(&looked)?.pop().unwrap_or(ready.started);
        if !ready.is_whole || now - last < ready.paths * PAUSE {
            return Ok(());
        }
        // A damaged snapshot is reported when the turn ends.
        let Ok(start) = self.start(ready) else { return Ok(()) };
        let is_new = |stat: &StatInfo| stat.may_have_changed_since(last);
        // Nearly always there is no edit, which `lstat` alone can tell.
        let (top, root) = (Folder::root(&scope.root)?, RelPath::default());
        let stored = start.snapshot.entries.iter().filter(|entry| entry.node.is_stored());
        let stats = stored.filter_map(|Entry { path, .. }| {
            let found = statat(&top.fd, path.bytes(), AtFlags::SYMLINK_NOFOLLOW).ok()?;
            Some((path, Metadata::from(found).stat))
        });
        let mut changed =
            stats.chain([(&root, top.metadata()?.stat)]).filter(|it| is_new(&it.1)).peekable();
        let calls = if changed.peek().is_some() { calls::read(&self.path)? } else { Vec::new() };
        let mut own = Calls::new("", &calls);
        own.went_on = now;
        let is_edited = |path: &RelPath, stat: &StatInfo| {
            is_new(stat) && !own.can_have_changed(path.path(), stat.changed)
        };
        if changed.any(|(path, stat)| is_edited(path, &stat)) {
            let mut store = Store::open(&self.store)?;
            let mut copier = Copier::new(&store, Job::Finish, true, &start);
            copier.since = last;
            let mut edits = scan(scope, ScanMode::Copy(&copier), &start.snapshot)?.entries;
            store.commit()?;
            edits.retain(|it| it.node.is_stored() && !it.node.is_folder());
            edits.retain(|it| it.path.git_folder().is_none() && is_edited(&it.path, &it.stat));
            edits.into_iter().try_for_each(|entry| self.add_kept(&Kept::seen(entry, now)))?;
        }
        calls::append(&looked, &now)
    }
}
