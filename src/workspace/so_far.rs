//! What the open spans of a timeline have done so far.

use std::path::Path;

use anyhow::Context;

use super::calls::{self, Call, CallKind};
use super::ending::Recorded;
use super::folder::FolderId;
use super::legacy::{self, Checkpoint};
use super::listing::Listing;
use super::open_span::{Ready, SpanFolder};
use super::record::{OpenSpan, Span, SpanRow};
use super::recording::Running;
use super::scope::Scope;
use super::snapshot;
use super::store::Store;
use super::timeline::Timeline;
use super::tree::RelPath;
use crate::storage::OsText;

impl Timeline {
    pub(super) fn folder_of(&self, open: &OpenSpan) -> SpanFolder {
        let store = self.store_folder();
        SpanFolder { path: store.join(open.folder.path()), store }
    }

    /// It takes no lock, since it only appends.
    pub fn end_call(&self, step: u32, denied: bool) -> anyhow::Result<()> {
        let mut folders = self.index.open.iter().map(|open| self.folder_of(open));
        folders.try_for_each(|folder| calls::end(&folder.path, step, snapshot::now(), denied))
    }

    pub(super) fn is_automatic(&self, open: &OpenSpan) -> bool {
        self.index.asked_until.is_none_or(|last| last != open.number && last != u32::MAX)
    }

    pub(super) fn scope_of(&self, open: &OpenSpan, current: &Path) -> Option<Scope> {
        let then = open.root.path.path();
        // An overlay file system gives a folder a new birth time when it is first written to.
        let ids = open.root.id.zip(FolderId::of(then));
        let is_there = ids.is_some_and(|(old, new)| old.inode == new.inode);
        let root = open.root.locate(current, &[]).ok().or(is_there.then(|| then.to_owned()))?;
        let moved = |path: &OsText| Some(root.join(path.path().strip_prefix(then).ok()?));
        let excluded = open.excluded.iter().filter_map(moved).map(|it| it.components().collect());
        let excluded = excluded.collect();
        Some(Scope::restored(root, &self.gov_dir, excluded))
    }

    /// Adds what the open spans have done so far, without ending them. The timeline must not be saved then.
    pub fn look(&mut self, current: &Path, running: Running) -> anyhow::Result<()> {
        for open in self.index.open.clone() {
            let Some(scope) = self.scope_of(&open, current) else { continue };
            let mut store = Store::open(&self.store_folder())?;
            if let Some((row, span)) = self.work_out(&open, &scope, running, &mut store)? {
                self.so_far.insert(row.number, span);
                self.index.spans.push(row);
            }
        }
        Ok(())
    }

    /// An error if the latest turn that wrote is in a workspace that cannot be found.
    pub(super) fn ensure_found(&self, current: &Path) -> anyhow::Result<()> {
        let latest = self.index.spans.last().map(|span| span.turn);
        let mut lost = self.index.open.iter().filter(|open| Some(open.turn) > latest);
        lost.try_for_each(|open| match self.scope_of(open, current) {
            Some(_) => Ok(()),
            None => open.root.locate(current, &[]).map(drop),
        })
    }

    /// `None` if it did nothing that is worth keeping.
    pub(super) fn work_out(
        &self,
        open: &OpenSpan,
        scope: &Scope,
        running: Running,
        store: &mut Store,
    ) -> anyhow::Result<Option<(SpanRow, Span)>> {
        let mut recorded = self.recorded(open, scope)?;
        recorded.is_ended_by_agent = running == Running::Background;
        let now = snapshot::now();
        for call in &mut recorded.calls {
            if call.kind == CallKind::Program && running != Running::Nothing {
                call.end.get_or_insert(now);
            }
        }
        recorded.calls.retain(Call::counts);
        if recorded.calls.is_empty() && recorded.is_automatic {
            return Ok(None);
        }
        let span = recorded.span(store).context("cannot tell what the turn changed")?;
        store.commit()?;
        let effects = || span.parts.iter().map(|part| &part.effects);
        let is_whole = recorded.start.is_some() && recorded.ready.is_whole;
        let row = SpanRow {
            number: open.number,
            turn: open.turn,
            root: span.parts[0].root.clone().unwrap_or(open.root.clone()),
            ended: recorded
                .calls
                .iter()
                .map(|it| it.end.unwrap_or(it.start))
                .max()
                .unwrap_or(open.opened),
            changed_files: effects().any(|it| it.changed_files() || !it.lost.is_empty()),
            is_partial: !is_whole && recorded.calls.iter().any(|call| !call.only_paths),
            is_expired: false,
        };
        let has_news = effects().any(|it| !it.others.is_empty() || !it.lost_refs.is_empty());
        let is_kept = row.changed_files || row.is_partial || has_news || !recorded.is_automatic;
        Ok(is_kept.then_some((row, span)))
    }

    fn recorded(&self, open: &OpenSpan, scope: &Scope) -> anyhow::Result<Recorded> {
        let folder = self.folder_of(open);
        let nested = self
            .index
            .open
            .iter()
            .filter_map(|it| RelPath::inside(&scope.root, it.root.path.path()));
        let mut recorded = Recorded {
            root: open.root.clone(),
            scope: scope.clone(),
            is_automatic: self.is_automatic(open),
            is_ended_by_agent: false,
            ready: Ready { started: open.opened, ..Ready::default() },
            start: None,
            git: folder.git()?,
            kept: folder.kept()?,
            calls: calls::read(&folder.path)?,
            other_calls: folder.other_calls(open.opened),
            nested: nested.filter(|path| !path.is_root()).collect(),
        };
        if open.number == legacy::SPAN {
            recorded.start = Some(Listing::load(&legacy::snapshot_file(&self.folder))?);
            recorded.git = Some(Checkpoint::load(&self.folder)?.git());
            recorded.ready.is_whole = true;
            recorded.calls.push(Call { end: Some(snapshot::now()), ..Call::program(open.opened) });
            return Ok(recorded);
        }
        match folder.ready()? {
            Some(ready) => {
                recorded.start = ready.has_snapshot.then(|| folder.start(&ready).ok()).flatten();
                recorded.ready = ready;
            }
            None => recorded.calls.push(Call::program(open.opened)),
        }
        // What a file tool changed is unknown too, if the snapshot that had its file is damaged.
        if recorded.ready.has_snapshot && recorded.start.is_none() {
            recorded.calls.push(Call::program(open.opened));
        }
        Ok(recorded)
    }
}
