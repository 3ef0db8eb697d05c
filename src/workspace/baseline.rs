//! Tells whether the workspace changed: while it was to be read-only, or since findings were made.

use std::fs;
use std::path::Path;

use super::listing::{self, Listing};
use super::scan::{ScanMode, scan};
use super::scope::Scope;
use super::snapshot::Snapshot;
use super::tree::{Change, Node, changes_to_list};
use crate::git::Repository;

/// The workspace at the start of gathering, ignored files and the state of git included.
pub struct Baseline {
    scope: Scope,
    files: Snapshot,
    git: Vec<(&'static str, Option<Vec<u8>>)>,
    /// The last comparison found a file or folder of which only the mode had changed.
    pub mode_changed: bool,
}

impl Baseline {
    pub fn take(scope: Scope) -> anyhow::Result<Self> {
        let mut files = scope.known_hashes();
        files.apply(scan(&scope, ScanMode::Baseline, &files)?);
        Ok(Self { git: git_state(&scope.root), scope, files, mode_changed: false })
    }

    /// Describes each path that has changed. `now` may exclude more paths than were known at the start.
    pub fn compare(&mut self, now: &Scope) -> anyhow::Result<Vec<String>> {
        let difference = scan(&self.scope, ScanMode::Baseline, &self.files)?;
        let (mut changes, excluded) = (self.files.changes(&difference), now.excluded_paths());
        changes.retain(|change| !excluded.contains(&change.path));
        self.mode_changed = changes.iter().any(|change| match (&change.old, &change.new) {
            (Node::File { digest: old, .. }, Node::File { digest: new, .. }) => old == new,
            (old, new) => old.is_folder() && new.is_folder(),
        });
        let mut changed = describe(&changes);
        let history = changes.iter().filter(|change| change.path.is_git_history());
        changed.extend(history.map(Change::to_string));
        let git = git_state(&self.scope.root);
        if git.len() != self.git.len() {
            changed.push(format!(".git ({})", if git.is_empty() { "deleted" } else { "created" }));
        }
        let moved = self.git.iter().zip(&git).filter(|(old, new)| old != new);
        changed.extend(moved.map(|((part, _), _)| format!("git's {part} (modified)")));
        self.files.apply(difference);
        Ok(changed)
    }

    /// Saves the workspace as it was last compared, for [`changed_since`].
    pub fn save(mut self, file: &Path) -> anyhow::Result<()> {
        self.files.entries.retain(|entry| entry.node.is_stored());
        listing::save(file, &self.files)
    }
}

/// The files that differ from a listing that [`Baseline::save`] saved, perhaps in another checkout.
/// So only what git carries counts: not ignored files, folders, or mode bits other than "executable".
pub fn changed_since(scope: &Scope, listing: &Path) -> anyhow::Result<Vec<String>> {
    let then = Listing::load(listing)?.snapshot;
    let portable = |node: &Node| match *node {
        Node::File { mode, digest } => Node::File { mode: mode & 0o100, digest },
        Node::Link(_) => node.clone(),
        Node::Absent | Node::Folder { .. } | Node::LeftOut(_) => Node::Absent,
    };
    let mut changes = then.changes(&scan(scope, ScanMode::Hash, &then)?);
    changes.retain(|change| portable(&change.old) != portable(&change.new));
    Ok(describe(&changes))
}

fn describe(changes: &[Change]) -> Vec<String> {
    changes_to_list(changes).into_iter().map(Change::to_string).collect()
}

fn git_state(root: &Path) -> Vec<(&'static str, Option<Vec<u8>>)> {
    let Some(repository) = Repository::at(root) else { return Vec::new() };
    let folder = |name: &str| {
        let entries = fs::read_dir(repository.common_dir.join(name)).ok()?.flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(|p| p.is_file()).collect();
        files.sort();
        let contents = |file: &Path| fs::read(file).unwrap_or_default();
        let named = |file: &Path| [file.as_os_str().as_encoded_bytes(), &contents(file)].concat();
        Some(files.iter().flat_map(|file| named(file)).collect())
    };
    let own_refs = crate::agents::ALL.map(|agent| agent.info().phases.own_refs).concat();
    vec![
        ("HEAD", fs::read(repository.git_dir.join("HEAD")).ok()),
        ("refs", repository.refs(&own_refs)),
        ("index", repository.staged()),
        ("config", fs::read(repository.common_dir.join("config")).ok()),
        ("hooks", folder("hooks")),
    ]
}
