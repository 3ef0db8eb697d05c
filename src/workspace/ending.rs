//! Works out what a span did: from a second snapshot, the paths that were kept, and its calls.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::calls::Call;
use super::commits::GitState;
use super::copier::{Allowance, Copier, Job};
use super::effects;
use super::folder::{Folder, FolderId};
use super::kept::{Kept, Reader, Reason};
use super::listing::Listing;
use super::open_span::Ready;
use super::owners::{Calls, Owner, Owners, When};
use super::record::{Contested, Effects, Part, Root, Span};
use super::scan::{ScanMode, scan};
use super::scope::Scope;
use super::snapshot::{Snapshot, StatInfo};
use super::store::Store;
use super::tree::{Change, LeftOutReason, Node, RelPath};
use crate::storage::OsText;

/// All that was recorded while a span was open.
pub struct Recorded {
    /// As it was at the start.
    pub root: Root,
    /// With the workspace where it is now.
    pub scope: Scope,
    pub is_automatic: bool,
    pub is_ended_by_agent: bool,
    pub ready: Ready,
    pub start: Option<Listing>,
    pub git: Option<GitState>,
    pub kept: Vec<Kept>,
    pub calls: Vec<Call>,
    pub other_calls: Vec<(String, Vec<Call>)>,
    /// Other workspaces of the session that lie in this one.
    pub nested: Vec<RelPath>,
}

/// The changes in the workspace or outside it, as they are being collected.
struct Side<'a> {
    is_outside: bool,
    top: &'a Folder,
    before: &'a Snapshot,
    difference: &'a Snapshot,
    effects: Effects,
    /// The changes that the two snapshots do not show.
    extra: BTreeMap<RelPath, Change>,
    times: HashMap<RelPath, StatInfo>,
}

impl Recorded {
    pub fn span(&self, store: &Store) -> anyhow::Result<Span> {
        let (root, nothing) = (&self.scope.root, Snapshot::default());
        let (top, id) = (Folder::root(root)?, FolderId::of(root));
        let (mut difference, mut effects) = (Snapshot::default(), Effects::default());
        let mut end = std::thread::scope(|threads| {
            let git = threads.spawn(|| GitState::of(root));
            if let Some(start) = &self.start {
                let copier = Copier::new(store, Job::Finish, self.is_automatic, start);
                difference = scan(&self.scope, ScanMode::Copy(&copier), &start.snapshot)?;
                // The first release did not list the workspace's own `.git`.
                difference
                    .entries
                    .retain(|it| self.root.id.is_some() || it.path.bytes() != b".git");
                difference
                    .entries
                    .retain(|it| !self.nested.iter().any(|own| it.path.starts_with(own)));
                let same_inodes =
                    self.root.id.zip(id).is_some_and(|(then, now)| then.inode == now.inode);
                effects = effects::compare(&top, &start.snapshot, &difference, same_inodes)?;
            }
            anyhow::Ok(git.join().unwrap_or_default())
        })?;
        let others = self.other_calls.iter().map(|(session, calls)| Calls::new(session, calls));
        let mut owners = Owners { own: Calls::new("", &self.calls), others: others.collect() };
        if self.is_ended_by_agent {
            owners.own.went_on = i64::MAX;
        }
        let before = self.start.as_ref().map_or(&nothing, |start| &start.snapshot);
        let mut inside =
            self.finish(Side::new(false, &top, before, &difference, effects), store, &owners);

        // If the turn moved `.git`, an undo moves it back, so it is compared where it is now.
        let is_git = |was: &RelPath| was.bytes() == b".git";
        let moved_git = inside.moved_in().find(|found| found.was.as_ref().is_some_and(is_git));
        let git_top = moved_git.map(|found| root.join(found.path.parent().path()));
        git_top.iter().for_each(|top| end = GitState::of(top));
        if let Some(git) = &self.git {
            git.compare(&end, git_top.as_ref().unwrap_or(root), store, &mut inside);
        }
        let commits = self.root.commits.iter().cloned().chain(end.head).collect();
        let root = Some(Root { path: OsText::of(root), id, commits });
        let mut parts = vec![Part { root, effects: inside }];
        if self.kept.iter().any(|kept| kept.is_outside) {
            let top = Folder::root(Path::new("/"))?;
            let side = Side::new(true, &top, &nothing, &nothing, Effects::default());
            parts.push(Part { root: None, effects: self.finish(side, store, &owners) });
        }
        Ok(Span { parts })
    }

    fn finish(&self, mut side: Side, store: &Store, owners: &Owners) -> Effects {
        let kept: Vec<_> = self.kept.iter().filter(|it| it.is_outside == side.is_outside).collect();
        let mut compared = Vec::new();
        for kept in kept.iter().filter(|kept| side.needs(kept)).collect::<Vec<_>>() {
            side.add_kept(kept, &compared, store, &owners.own, self.ready.started);
            compared.push(&kept.path);
        }
        side.add_left_out(&compared, &owners.own);
        let (mut effects, extra) =
            (std::mem::take(&mut side.effects), std::mem::take(&mut side.extra));
        effects.ignored.extend(extra.keys().cloned());
        effects.changes.extend(extra.into_values());
        effects.changes.sort_by(|a, b| a.path.cmp(&b.path));
        let counts = |kept: &&&Kept| {
            kept.reason != Reason::Seen || side.is_changed_again(kept, owners, self.ready.started)
        };
        kept.iter().filter(counts).for_each(|kept| add_edit(&mut effects, kept, side.before));
        // A damaged store has lost some of what the snapshot held.
        let is_missing = |it: &mut Change| it.old.digest().is_some_and(|old| !store.has(&old));
        effects.lost.extend(effects.changes.extract_if(.., is_missing));
        effects.foreign.get_or_insert_default();
        owners.sort_out(&mut effects, side.is_outside, |path| side.when(path, self.ready.started));
        effects
    }
}

/// Takes in a file that someone else had changed before a call that names or changes it.
fn add_edit(effects: &mut Effects, kept: &Kept, before: &Snapshot) {
    let (Reason::Edited | Reason::EditedAgain | Reason::Seen, [(path, theirs, _)]) =
        (kept.reason, &kept.entries[..])
    else {
        return;
    };
    let found = effects.changes.binary_search_by(|change| change.path.cmp(path));
    let first = before.get(path).map_or(Node::Absent, |entry| entry.node.clone());
    let mut change = match found {
        Ok(at) => effects.changes[at].clone(),
        Err(_) => Change { path: path.clone(), old: first.clone(), new: first },
    };
    if change.old == *theirs || !theirs.is_stored() {
        return;
    }
    let is_new = effects.contested.iter().all(|it| it.path != *path);
    if is_new && (kept.reason != Reason::Seen || change.new != *theirs) {
        effects.contested.push(Contested { path: path.clone(), session: None });
    }
    if kept.reason != Reason::EditedAgain {
        match effects.others.iter_mut().find(|other| other.path == *path) {
            Some(earlier) => earlier.new = theirs.clone(),
            None => effects.others.push(Change { new: theirs.clone(), ..change.clone() }),
        }
        change.old = theirs.clone();
        let at = found.map_or_else(|at| at..at, |at| at..at + 1);
        effects.changes.splice(at, (change.old != change.new).then_some(change));
    }
}

impl<'a> Side<'a> {
    fn new(
        is_outside: bool,
        top: &'a Folder,
        before: &'a Snapshot,
        difference: &'a Snapshot,
        effects: Effects,
    ) -> Self {
        let (extra, times) = Default::default();
        Self { is_outside, top, before, difference, effects, extra, times }
    }

    fn needs(&self, kept: &Kept) -> bool {
        let is_left_out = |path: &RelPath| {
            self.difference.get(path).is_some_and(|it| matches!(it.node, Node::LeftOut(_)))
        };
        match kept.reason {
            Reason::Uncovered => true,
            Reason::New => {
                is_left_out(&kept.path) || kept.path.ancestors().any(|it| is_left_out(&it))
            }
            Reason::Edited | Reason::EditedAgain | Reason::Seen => false,
        }
    }

    /// Whether the turn changed a file after someone else had.
    fn is_changed_again(&self, seen: &Kept, owners: &Owners, started: i64) -> bool {
        // A call that was still running then is known by now to have lasted so long.
        let is_theirs = |(path, _, stat): &(RelPath, Node, StatInfo)| {
            !owners.own.can_have_changed(path.path(), stat.changed)
        };
        seen.entries.iter().all(is_theirs)
            && self.is_in_snapshots(&seen.path)
            && owners.of(seen.path.path(), self.when(&seen.path, started)) == Owner::Turn
    }

    fn is_in_snapshots(&self, path: &RelPath) -> bool {
        [self.before, self.difference]
            .iter()
            .any(|it| it.get(path).is_some_and(|it| it.node.is_stored()))
    }

    /// Whether it is in something that was moved, and is to be moved back as it is.
    fn is_moved(&self, path: &RelPath) -> bool {
        let mut moved = self.effects.moved_in();
        moved.any(|it| {
            path.starts_with(&it.path)
                || it.move_back && it.was.iter().any(|was| path.starts_with(was))
        })
    }

    /// `earlier` are the paths that were kept before it, and so show an earlier state.
    fn add_kept(
        &mut self,
        kept: &Kept,
        earlier: &[&RelPath],
        store: &Store,
        own: &Calls,
        started: i64,
    ) {
        let allowance = &Allowance::default();
        let found =
            Reader { top: self.top, is_outside: self.is_outside, store, allowance }.compare(kept);
        let is_new = |change: &Change| {
            let path = &change.path;
            !earlier.iter().any(|it| path.starts_with(it))
                && !self.is_in_snapshots(path)
                && !self.is_moved(path)
        };
        let lost: Vec<_> = found.lost.into_iter().filter(is_new).collect();
        let changes: Vec<_> = found.changes.into_iter().filter(is_new).collect();
        self.effects.lost.extend(lost);
        for mut change in changes {
            // A command may have changed it before a call named it.
            let then = kept.entries.iter().find(|(path, ..)| *path == change.path);
            if let Some(copy) = self.before.get(&change.path).and_then(|entry| entry.copy.clone())
                && then
                    .is_none_or(|(path, _, stat)| own.can_have_changed(path.path(), stat.changed))
            {
                change.old = *copy;
            }
            // It was moved here from somewhere that no call named.
            let is_old = found
                .times
                .get(&change.path)
                .is_some_and(|it| it.modified + StatInfo::lag(it.modified) < started);
            if change.old == Node::Absent && is_old {
                self.effects.left_out.push(change);
            } else if change.old != change.new {
                self.extra.insert(change.path.clone(), change);
            }
        }
        self.times.extend(found.times);
    }

    /// Sorts the changes to what the snapshots leave out, but for those at the `kept` paths.
    fn add_left_out(&mut self, kept: &[&RelPath], own: &Calls) {
        let kept: HashSet<_> = kept.iter().copied().collect();
        let renamed =
            self.effects.moved_in().filter(|it| !it.move_back).filter_map(|it| it.was.clone());
        let renamed = renamed
            .filter(|was| self.difference.get(was).is_some_and(|it| it.node == Node::Absent));
        let old = Node::LeftOut(LeftOutReason::Ignored);
        let renamed: HashSet<_> = renamed.collect();
        let gone = renamed.iter().map(|path| Change {
            path: path.clone(),
            old: old.clone(),
            new: Node::Absent,
        });
        for change in std::mem::take(&mut self.effects.left_out).into_iter().chain(gone) {
            let path = &change.path;
            let is_kept =
                kept.contains(path) || path.ancestors().any(|above| kept.contains(&above));
            let copy = self.before.get(path).and_then(|entry| entry.copy.clone());
            match (&change.old, &change.new, copy) {
                _ if self.extra.contains_key(path) => {}
                (_, Node::Absent, Some(copy)) => {
                    self.extra.insert(path.clone(), Change { old: *copy, ..change });
                }
                (_, new, _) if is_kept && !new.is_stored() || renamed.contains(path) => {}
                (Node::LeftOut(LeftOutReason::Special), ..) => self.effects.left_out.push(change),
                (_, Node::Absent, _) | (_, Node::LeftOut(LeftOutReason::TooLarge), _) => {
                    self.effects.lost.push(change);
                }
                (Node::LeftOut(_), ..) if own.names_exactly(path.path()) => {
                    self.effects.lost.push(change)
                }
                _ => self.effects.left_out.push(change),
            }
        }
    }

    fn when(&self, path: &RelPath, started: i64) -> When {
        let changed = |path: &RelPath| {
            let listed = self.difference.get(path).filter(|entry| entry.node != Node::Absent);
            self.times.get(path).or(listed.map(|entry| &entry.stat)).map(|stat| stat.changed)
        };
        let is_recent = |time: &i64| time + StatInfo::lag(*time) >= started;
        let above =
            || Vec::from_iter(path.ancestors()).iter().rev().filter_map(changed).find(is_recent);
        match changed(path) {
            Some(time) if is_recent(&time) => When::At(time),
            Some(_) => above().map_or(When::By(i64::MAX), When::WithFolder),
            None => When::By(above().unwrap_or(i64::MAX)),
        }
    }
}
