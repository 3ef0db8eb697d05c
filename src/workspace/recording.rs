//! Records a session's turns: a snapshot before the first call that writes, and another when it is over.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::calls::{self, Call, CallKind};
use super::copier::TooLarge;
use super::named;
use super::open_span::{self, Ready};
use super::owners::LONGEST_CALL;
use super::record::{FORMAT, OpenSpan, Root};
use super::scope::{Scope, name_for};
use super::snapshot::{self, Snapshot};
use super::store::Store;
use super::timeline::Timeline;
use super::tree::{LeftOutReason, Node, RelPath};
use crate::storage::{self, OsText};

/// No automatic snapshot is taken with less than this free.
const LEAST_FREE: u64 = 1 << 30;

/// Why a turn has no snapshot of its whole workspace.
pub enum Unscanned {
    Home,
    TooLarge,
    Fault(anyhow::Error),
}

/// What a checkpoint holds, and what it does not.
#[derive(Default)]
pub struct Coverage {
    pub files: usize,
    pub left_out: Vec<(LeftOutReason, RelPath)>,
    pub is_home: bool,
    /// The number of the session's earlier restores.
    pub earlier: u32,
    /// The number of the span that starts from it.
    pub first_span: u32,
}

/// Which of the calls that have not ended may still be running when a span is closed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Running {
    /// The session's process is gone.
    Nothing,
    /// The turn is over: a subagent's, and the program around it.
    Background,
    Any,
}

/// A timeline, locked.
pub struct Recording {
    timeline: Timeline,
    scope: Scope,
    _lock: File,
}

impl Recording {
    /// For the session that owns `folder`, which works in `scope` now.
    pub fn lock(scope: Scope, folder: &Path) -> anyhow::Result<Self> {
        let (timeline, _lock) = Timeline::locked(&scope, folder)?;
        Ok(Self { timeline, scope, _lock })
    }

    /// `None` if another process has the lock, or there is no timeline.
    pub fn try_lock(scope: Scope, folder: &Path) -> Option<Self> {
        let mut timeline = Timeline::open(&scope.gov_dir, folder).ok()??;
        let _lock = timeline.try_lock().ok()??;
        Some(Self { timeline, scope, _lock })
    }

    pub fn into_timeline(self) -> Timeline {
        self.timeline
    }

    /// Notes an approval. The snapshot that follows is a checkpoint; with `for_all`, every later one is.
    pub fn approve(&mut self, for_all: bool) -> anyhow::Result<()> {
        self.close(Running::Background)?;
        let index = &mut self.timeline.index;
        index.approved.get_or_insert(index.next);
        index.asked_until = Some(if for_all { u32::MAX } else { index.next });
        index.earlier = index.restores.len() as u32;
        self.timeline.save()
    }

    /// Approves a phase, and takes its checkpoint at once.
    pub fn checkpoint(&mut self, turn: u32) -> anyhow::Result<Coverage> {
        self.approve(true)?;
        let (earlier, scope) = (self.timeline.index.earlier, self.scope.clone());
        let open = self.add_span(&scope, turn)?;
        let (is_home, first_span) = (scope.is_home(), open.number);
        let mut coverage = Coverage { earlier, is_home, first_span, ..Coverage::default() };
        let snapshot = self.timeline.folder_of(&open).take_snapshot(&scope, false);
        if snapshot.is_err() {
            self.timeline.index.open.pop();
            self.timeline.save()?;
        }
        for entry in snapshot?.entries.into_iter().filter(|entry| entry.path.bytes() != b".git") {
            match entry.node {
                Node::LeftOut(why) => coverage.left_out.push((why, entry.path)),
                Node::Folder { .. } => {}
                _ => coverage.files += usize::from(entry.path.git_folder().is_none()),
            }
        }
        Ok(coverage)
    }

    /// The other sessions that are in a turn here, unless this one has begun its own.
    pub fn neighbours(&self) -> Vec<String> {
        let own = self.timeline.session();
        let place = self.timeline.store_folder().join(name_for(&self.scope.root).path());
        match self.open_here(&self.scope) {
            Some(_) => Vec::new(),
            None => open_span::open_in(&place).filter(|session| *session != own).collect(),
        }
    }

    fn open_here(&self, scope: &Scope) -> Option<usize> {
        self.timeline.index.open.iter().position(|open| open.root.path.path() == scope.root)
    }

    /// Before a call goes ahead. Its paths are as it names them. Returns what the person is to be told.
    pub fn begin_call(&mut self, turn: u32, call: Call) -> anyhow::Result<Option<Unscanned>> {
        let is_stale = |open: &OpenSpan| {
            let has_calls =
                || calls::read(&self.timeline.folder_of(open).path).map(|it| !it.is_empty());
            let is_renamed =
                open.root.path.path() != self.scope.root && open.root.is(&self.scope.root);
            is_renamed || open.turn != turn && has_calls().unwrap_or(true)
        };
        let closed = match self.timeline.index.open.iter().any(is_stale) {
            true => self.close(Running::Background),
            false => Ok(()),
        };
        let unscanned = self.add_call(&self.scope.clone(), turn, call)?;
        Ok(unscanned.or(closed.err().map(Unscanned::Fault)))
    }

    fn add_call(
        &mut self,
        scope: &Scope,
        turn: u32,
        call: Call,
    ) -> anyhow::Result<Option<Unscanned>> {
        let (mut unscanned, earlier) = (None, self.open_here(scope));
        let at = match earlier {
            Some(at) => at,
            None => {
                unscanned = self.open_span(scope, turn)?;
                self.timeline.index.open.len() - 1
            }
        };
        if std::mem::replace(&mut self.timeline.index.open[at].turn, turn) != turn {
            self.timeline.save()?;
        }
        let open = &self.timeline.index.open[at];
        let folder = self.timeline.folder_of(open);
        let ready = match folder.ready()? {
            Some(ready) => ready,
            None => {
                // The call that it was for has gone ahead.
                let ready = Ready::without_snapshot();
                folder.set_ready(&ready)?;
                calls::add(
                    &folder.path,
                    Call { end: Some(ready.started), ..Call::program(open.opened) },
                )?;
                unscanned = Some(Unscanned::Fault(anyhow::anyhow!("its snapshot was cut short")));
                ready
            }
        };
        let named: Vec<PathBuf> = call.paths.iter().map(|path| path.path().to_owned()).collect();
        let paths = named::resolve(scope, &named);
        let is_command = !call.only_paths || named.is_empty();
        let edits =
            if is_command && earlier.is_some() { folder.keep_edits(scope, &ready) } else { Ok(()) };
        let kept = folder.keep(&scope.root, &ready, &paths);
        // What could not be kept shows as a command that ran with no snapshot.
        let only_paths = !is_command && !ready.keeps_nothing && kept.is_ok();
        let paths = paths.into_iter().map(OsText::of).collect();
        calls::add(&folder.path, Call { paths, only_paths, start: snapshot::now(), ..call })?;
        kept.and(edits).map(|()| unscanned)
    }

    fn add_span(&mut self, scope: &Scope, turn: u32) -> anyhow::Result<OpenSpan> {
        let number = self.timeline.index.next;
        let name = calls::folder_name(&self.timeline.session(), number);
        let open = OpenSpan {
            number,
            turn,
            root: Root::of(&scope.root),
            folder: name_for(&scope.root).join(name.as_bytes()),
            excluded: scope.excluded().iter().map(OsText::of).collect(),
            opened: snapshot::now(),
        };
        self.timeline.index.next += 1;
        self.timeline.index.open.push(open.clone());
        self.timeline.save()?;
        Ok(open)
    }

    fn open_span(&mut self, scope: &Scope, turn: u32) -> anyhow::Result<Option<Unscanned>> {
        let open = self.add_span(scope, turn)?;
        let (folder, is_automatic) =
            (self.timeline.folder_of(&open), self.timeline.is_automatic(&open));
        let keeps_nothing = is_automatic && free_bytes(&scope.gov_dir) < LEAST_FREE;
        let take = || -> anyhow::Result<Snapshot> {
            ensure!(!keeps_nothing, "under 1 GiB is free in {}", scope.gov_dir.display());
            folder.take_snapshot(scope, is_automatic)
        };
        let lasting = match take() {
            Ok(_) if scope.is_home() => Unscanned::Home,
            Ok(_) => return Ok(None),
            Err(error) => {
                folder.set_ready(&Ready { keeps_nothing, ..Ready::without_snapshot() })?;
                if !error.is::<TooLarge>() {
                    return Ok(Some(Unscanned::Fault(error)));
                }
                Unscanned::TooLarge
            }
        };
        let has_said = std::mem::replace(&mut self.timeline.index.has_said_unscanned, true);
        self.timeline.save()?;
        Ok((!has_said).then_some(lasting))
    }

    /// Counts the time since `start` as one call, for an agent whose hooks did not tell of all of its own.
    pub fn add_unheard_calls(&self, start: i64) -> anyhow::Result<()> {
        let call = Call { end: Some(snapshot::now()), ..Call::program(start) };
        let mut folders = self.timeline.index.open.iter().map(|open| self.timeline.folder_of(open));
        folders.try_for_each(|folder| calls::add(&folder.path, call.clone()))
    }

    /// Ends every open span whose workspace can be found. A call that may still run gets a new one.
    pub fn close(&mut self, running: Running) -> anyhow::Result<()> {
        for open in self.timeline.index.open.clone() {
            let Some(scope) = self.timeline.scope_of(&open, &self.scope.root) else { continue };
            let folder = self.timeline.folder_of(&open);
            let mut unended = calls::read(&folder.path)?;
            unended.retain(|call| call.end.is_none());
            // The store stays locked until the span is saved, or its contents could be deleted.
            let mut store = Store::open(&folder.store)?;
            if let Some((row, span)) = self.timeline.work_out(&open, &scope, running, &mut store)? {
                storage::save(&self.timeline.span_file(row.number), FORMAT, &span)?;
                self.timeline.index.spans.push(row);
            }
            self.timeline.index.open.retain(|other| other.number != open.number);
            self.timeline.save()?;
            folder.clear(&unended);
            for call in unended {
                let is_recent = snapshot::now() < call.start + LONGEST_CALL;
                let kind = match (call.kind, running) {
                    (_, Running::Nothing) => continue,
                    (CallKind::Program, _) => CallKind::Program,
                    (CallKind::Subagent, _) | (_, Running::Any) if is_recent => CallKind::Carried,
                    _ => continue,
                };
                self.add_call(&scope, open.turn, Call { kind, ..call })?;
            }
        }
        Ok(())
    }
}

/// `GOV_TEST_FREE_MIB` stands in for it in tests.
fn free_bytes(folder: &Path) -> u64 {
    let pretended = std::env::var("GOV_TEST_FREE_MIB").ok().and_then(|it| it.parse::<u64>().ok());
    let real =
        || rustix::fs::statvfs(folder).ok().map(|it| it.f_bavail.saturating_mul(it.f_frsize));
    pretended.map(|mib| mib << 20).or_else(real).unwrap_or(u64::MAX)
}
