//! What a turn did to git: where `HEAD` went, which refs were lost, and what came with others' commits.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::record::{Effects, GitRef, Pulled};
use super::store::Store;
use super::tree::{Change, Node, RelPath};
use crate::git::{self, Repository};

/// How many files that both a pull and the turn changed are told apart. Each takes a run of git.
const MOST_FURTHER: usize = 200;

#[derive(Default, Serialize, Deserialize)]
pub struct GitState {
    pub head: Option<String>,
    pub branch: Option<String>,
    /// When the index was last written, in seconds and nanoseconds.
    pub index: Option<(i64, i64)>,
    pub refs: Vec<GitRef>,
}

impl GitState {
    pub fn of(root: &Path) -> Self {
        let Some(repository) = Repository::at(root) else { return Self::default() };
        let refs = repository.saved_commits().into_iter();
        let index = repository.git_dir.join("index").metadata().ok();
        Self {
            head: git::head(root),
            branch: repository.branch(),
            index: index.map(|index| (index.mtime(), index.mtime_nsec())),
            refs: refs.map(|(name, commit)| GitRef { name, commit }).collect(),
        }
    }

    /// Adds to `effects` what has happened between this and `end`, in the repository at `top`.
    pub fn compare(&self, end: &Self, top: &Path, store: &Store, effects: &mut Effects) {
        effects.moved_head = (self.head != end.head).then(|| (self.head.clone(), end.head.clone()));
        effects.branch = end.branch.clone();
        let Some(repository) = Repository::at(top) else { return };
        effects.lost_refs = lost_refs(&repository, &self.refs, &end.refs);
        if self.head != end.head {
            effects.pulled = self.pulled(&repository, end, store, &effects.changes);
        } else if self.index != end.index && !effects.changes.is_empty() {
            let staged = HashSet::from_iter(repository.differing(&["diff", "--cached"]));
            effects.staged = effects.changes.iter().any(|it| staged.contains(it.path.bytes()));
        }
    }

    fn pulled(
        &self,
        repository: &Repository,
        end: &Self,
        store: &Store,
        changes: &[Change],
    ) -> Option<Pulled> {
        let start = self.head.as_deref()?;
        let moves = foreign_moves(&repository.moves(), start, end.head.as_deref()?);
        let (_, base) = moves.first()?;
        let brought = moves.iter().flat_map(|(from, to)| repository.differing(&["diff", from, to]));
        let brought = HashSet::from_iter(brought);
        // Unlike `git diff`, this never writes the index.
        let edited = HashSet::from_iter(repository.differing(&["diff-index", base]));
        let (commit, branch) = (start.to_owned(), self.branch.clone());
        let mut pulled = Pulled { commit, branch, paths: Vec::new(), further: Vec::new() };
        for change in changes.iter().filter(|change| brought.contains(change.path.bytes())) {
            let own = || own_part(repository, base, store, change);
            let is_edited =
                edited.contains(change.path.bytes()) && pulled.further.len() < MOST_FURTHER;
            match is_edited.then(own).flatten() {
                Some(own) => pulled.further.push(own),
                None => pulled.paths.push(change.path.clone()),
            }
        }
        Some(pulled)
    }
}

/// The change from what the commit `base` has, if there is one.
fn own_part(repository: &Repository, base: &str, store: &Store, change: &Change) -> Option<Change> {
    let mode = if let Node::File { mode, .. } = change.new { mode } else { 0o644 };
    let old = match repository.blob(base, change.path.path().to_str()?) {
        Some(bytes) => Node::File { mode, digest: store.put_bytes(&bytes).ok()? },
        None => Node::Absent,
    };
    (old != change.new).then(|| Change { old, ..change.clone() })
}

/// The moves of `HEAD` from `start` to `end` that were not a new commit, newest first, as their two ends.
fn foreign_moves(moves: &[(String, String)], start: &str, end: &str) -> Vec<(String, String)> {
    let Some(count) = moves.iter().position(|(commit, _)| commit == start) else {
        // With no reflog, nothing shows who made the commits.
        return vec![(start.to_owned(), end.to_owned())];
    };
    let is_own =
        |words: &str| ["commit", "revert", "cherry-pick"].iter().any(|own| words.starts_with(own));
    let steps = moves[..=count].windows(2).map(|pair| (&pair[1].0, &pair[0].0, &pair[0].1));
    let is_foreign = |words: &str| !is_own(words) || words.starts_with("commit (merge)");
    let foreign = steps.filter(|(from, to, words)| from != to && is_foreign(words));
    // A rebase takes the turn's own commits away and brings them back, so a run of moves counts as one.
    let mut runs = Vec::<(String, String)>::new();
    for (from, to, _) in foreign {
        match runs.last_mut() {
            Some(later) if later.0 == *to => later.0.clone_from(from),
            _ => runs.push((from.clone(), to.clone())),
        }
    }
    runs
}

fn lost_refs(repository: &Repository, start: &[GitRef], end: &[GitRef]) -> Vec<GitRef> {
    let kept: HashSet<_> = end.iter().map(|it| (&it.name, &it.commit)).collect();
    let advanced = |old: &GitRef| {
        let now = end.iter().find(|now| now.name == old.name && now.name != git::STASH);
        now.is_some_and(|now| repository.is_ancestor(&old.commit, &now.commit))
    };
    let lost = start.iter().filter(|old| !kept.contains(&(&old.name, &old.commit)));
    lost.filter(|old| !advanced(old)).cloned().collect()
}

impl Pulled {
    /// `changes`, without what those commits brought.
    pub fn own(&self, changes: Vec<Change>) -> Vec<Change> {
        let folders: HashSet<_> = self.paths.iter().flat_map(RelPath::ancestors).collect();
        let own = changes.into_iter().filter(|change| {
            self.paths.binary_search(&change.path).is_err() && !folders.contains(&change.path)
        });
        let further = |it: &Change| self.further.iter().find(|own| own.path == it.path).cloned();
        own.map(|change| further(&change).unwrap_or(change)).collect()
    }
}

/// Why the workspace at `root` is not on the commits that `effects` can be taken back on, with the cure.
pub fn obstacle(root: &Path, effects: &Effects) -> Option<String> {
    let repository = Repository::at(root)?;
    let quote = |name: &str| shlex::try_quote(name).unwrap_or_default().into_owned();
    let branch = repository.branch();
    match &effects.pulled {
        Some(pulled) if git::head(root).as_ref() == Some(&pulled.commit) => None,
        Some(Pulled { commit, branch: first, .. }) => {
            let commit = commit.get(..12).unwrap_or(commit);
            let command = match first {
                None => format!("git switch --detach {commit}"),
                _ if *first == branch => format!("git reset --keep {commit}"),
                Some(first) => format!("git switch {}", quote(first)),
            };
            Some(format!(
                "the turn pulled, switched, rebased or reset, and gov never moves HEAD. First run: {command}"
            ))
        }
        None => effects.branch.as_ref().filter(|then| Some(*then) != branch.as_ref()).map(|then| {
            format!("the turn was on the branch {then}. First run: git switch {}", quote(then))
        }),
    }
}
