//! Tells whose a change is, from its time and the calls that ran meanwhile.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::calls::Call;
use super::foreign;
use super::record::{Contested, Effects, shown};
use super::snapshot::{SECOND, StatInfo};
use super::tree::{Change, RelPath};

/// The user's hooks, such as a formatter, run on a tool's file after `gov` has heard that the call ended.
const HOOKS: i64 = 3 * SECOND;
/// Past this, a call that was never heard to end was probably over.
pub const LONGEST_CALL: i64 = 600 * SECOND;

#[derive(Clone, Copy)]
pub enum When {
    At(i64),
    /// It came with a folder above it, which last changed then.
    WithFolder(i64),
    /// It vanished, no later than this.
    By(i64),
}

#[derive(PartialEq, Eq)]
pub enum Owner {
    Turn,
    Others,
    /// The turn's, and perhaps also the person's or this session's.
    Both(Option<String>),
}

/// The calls of one session.
pub struct Calls<'a> {
    session: &'a str,
    /// Those that can change any path.
    commands: Vec<&'a Call>,
    naming: HashMap<&'a Path, Vec<&'a Call>>,
    /// When the agent was last heard to go on, which it does only once its hooks are over.
    pub went_on: i64,
}

/// What a session's calls have to do with one change.
#[derive(Default)]
struct Claim {
    /// One names the path.
    names_it: bool,
    /// One names the path or a folder above it, and ran at the time.
    named_then: bool,
    /// One names a folder above it.
    names_above: bool,
    /// A command ran at the time.
    ran_then: bool,
    /// A call that never ended had begun long before.
    may_have_run: bool,
}

fn ran_at(call: &Call, when: When, after: i64) -> bool {
    match when {
        When::By(time) => call.start - StatInfo::lag(time) <= time,
        When::At(time) | When::WithFolder(time) => {
            let end = call.end.unwrap_or(call.start + LONGEST_CALL);
            (call.start - StatInfo::lag(time)..=end + after).contains(&time)
        }
    }
}

impl<'a> Calls<'a> {
    pub fn new(session: &'a str, calls: &'a [Call]) -> Self {
        let mut all =
            Self { session, commands: Vec::new(), naming: HashMap::default(), went_on: 0 };
        for call in calls.iter().filter(|call| call.counts()) {
            all.went_on = all.went_on.max(call.start);
            all.commands.extend((!call.only_paths).then_some(call));
            for path in &call.paths {
                all.naming.entry(path.path()).or_default().push(call);
            }
        }
        all
    }

    fn claim(&self, path: &Path, when: When) -> Claim {
        let mut claim = Claim::default();
        for named in path.ancestors().take_while(|_| !self.naming.is_empty()) {
            for call in self.naming.get(named).into_iter().flatten() {
                let is_exact = named == path;
                claim.names_it |= is_exact;
                claim.names_above |= !is_exact;
                let until_next = call.end.map_or(0, |end| self.went_on.saturating_sub(end));
                let after = if call.only_paths { until_next.clamp(0, HOOKS) } else { 0 };
                claim.named_then |= ran_at(call, when, after);
            }
        }
        claim.ran_then = self.commands.iter().any(|call| ran_at(call, when, 0));
        if let When::At(time) | When::WithFolder(time) = when {
            claim.may_have_run =
                self.commands.iter().any(|it| it.end.is_none() && it.start <= time);
        }
        claim
    }

    pub fn names(&self, path: &Path) -> bool {
        path.ancestors().any(|named| self.naming.contains_key(named))
    }

    pub fn names_exactly(&self, path: &Path) -> bool {
        self.naming.contains_key(path)
    }

    pub fn can_have_changed(&self, path: &Path, time: i64) -> bool {
        let claim = self.claim(path, When::At(time));
        claim.named_then || claim.ran_then
    }
}

pub struct Owners<'a> {
    pub own: Calls<'a>,
    pub others: Vec<Calls<'a>>,
}

impl Owners<'_> {
    pub fn of(&self, path: &Path, when: When) -> Owner {
        let own = self.own.claim(path, when);
        let is_named = own.named_then || own.names_above && matches!(when, When::WithFolder(_));
        let theirs: Vec<_> =
            self.others.iter().map(|it| (it.session, it.claim(path, when))).collect();
        let with = |session: &str| Owner::Both(Some(session.to_owned()));
        if let Some((session, claim)) = theirs.iter().find(|(_, it)| it.names_it || it.named_then) {
            let is_ours_too = own.names_it || is_named || own.ran_then && !claim.named_then;
            return if is_ours_too { with(session) } else { Owner::Others };
        }
        let command = theirs.iter().find(|(_, claim)| claim.ran_then);
        match command {
            _ if is_named => Owner::Turn,
            Some((session, _)) if own.ran_then || own.names_it => with(session),
            None if own.ran_then => Owner::Turn,
            None if own.names_it || own.may_have_run => Owner::Both(None),
            _ => Owner::Others,
        }
    }

    /// Leaves in `effects` only what the turn's calls can have done.
    pub fn sort_out(
        &self,
        effects: &mut Effects,
        is_outside: bool,
        when: impl Fn(&RelPath) -> When,
    ) {
        let owner = |path: &RelPath| self.of(&shown(is_outside, path), when(path));
        let (mut own, mut others) = (Vec::new(), Vec::new());
        // Backwards, since a folder is the turn's if anything in it is.
        let mut own_folders = HashSet::default();
        for change in std::mem::take(&mut effects.changes).into_iter().rev() {
            let is_folder = change.old.is_folder() || change.new.is_folder();
            let is_needed = change.old.is_folder() != change.new.is_folder();
            match owner(&change.path) {
                _ if is_needed && own_folders.contains(&change.path) => {}
                Owner::Turn => {}
                Owner::Both(_) if is_folder => {}
                Owner::Both(session) => {
                    effects.contested.push(Contested { path: change.path.clone(), session });
                }
                Owner::Others => {
                    others.push(change);
                    continue;
                }
            }
            own_folders.insert(change.path.parent());
            own.push(change);
        }
        effects.changes = own.into_iter().rev().collect();
        effects.contested.reverse();
        effects.others.extend(others);
        effects.others.sort_by(|a, b| a.path.cmp(&b.path));

        let is_own = |change: &Change| owner(&change.path) != Owner::Others;
        effects.left_out.retain(is_own);
        effects.lost.retain(is_own);
        if let Some(moved) = &mut effects.foreign {
            moved.retain(|it| owner(&it.path) != Owner::Others || own_folders.contains(&it.path));
            effects.displaced.retain(|change| foreign::covers(moved, &change.path));
        }
    }
}
