//! Tells whether the workspace changed: while it was to be read-only, or since findings were made.

use std::fs;
use std::path::Path;

use anyhow::Context;

use super::Scope;
use super::scan::{Purpose, scan};
use super::snapshot::Snapshot;
use super::tree::{Change, Node, Place, outline};
use crate::git::Repository;

/// The workspace at the start of gathering, ignored files and the state of git included.
pub struct Watch {
    scope: Scope,
    files: Snapshot,
    git: Vec<(&'static str, Option<Vec<u8>>)>,
}

impl Watch {
    pub fn start(scope: Scope) -> anyhow::Result<Self> {
        let files = scan(&scope, Purpose::Watch, &scope.latest())?;
        Ok(Self { git: git_state(&scope.root), scope, files })
    }

    /// Says what has changed, a phrase for each path.
    /// `now` may spare more than was known at the start.
    pub fn compare(&mut self, now: &Scope) -> anyhow::Result<Vec<String>> {
        let files = scan(&self.scope, Purpose::Watch, &self.files)?;
        let (mut changes, spared) = (self.files.changes(&files), now.spared_places());
        changes.retain(|change| !spared.contains(&change.path));
        let mut changed = phrases(&changes);
        changed.extend(
            changes.iter().filter(|change| is_history(&change.path)).map(Change::to_string),
        );
        let git = git_state(&self.scope.root);
        if git.len() != self.git.len() {
            changed.push(format!(".git ({})", if git.is_empty() { "deleted" } else { "created" }));
        }
        let moved = self.git.iter().zip(&git).filter(|(old, new)| old != new);
        changed.extend(moved.map(|((part, _), _)| format!("git's {part} (modified)")));
        self.files = files;
        Ok(changed)
    }

    /// Saves the workspace as it was last compared, for [`changed_since`].
    pub fn save(mut self, listing: &Path) -> anyhow::Result<()> {
        self.files.entries.retain(|entry| entry.node.is_kept());
        self.files.save(listing)?;
        self.scope.remember(listing);
        Ok(())
    }
}

/// The files that differ from a listing that [`Watch::save`] saved, perhaps in another checkout.
/// So what git does not carry over is no change: ignored files, folders, and modes but for "executable".
pub fn changed_since(scope: &Scope, listing: &Path) -> anyhow::Result<Vec<String>> {
    let then =
        Snapshot::load(listing)?.with_context(|| format!("{} is missing", listing.display()))?;
    let portable = |node: &Node| match *node {
        Node::File { mode, digest } => Node::File { mode: mode & 0o100, digest },
        Node::Link(_) => node.clone(),
        Node::Absent | Node::Folder { .. } | Node::LeftOut(_) => Node::Absent,
    };
    let mut changes = then.changes(&scan(scope, Purpose::List, &then)?);
    changes.retain(|change| portable(&change.old) != portable(&change.new));
    Ok(phrases(&changes))
}

fn phrases(changes: &[Change]) -> Vec<String> {
    outline(changes).into_iter().map(Change::to_string).collect()
}

/// Whether this is a part of a nested repository's `.git` that only a deliberate command changes.
pub fn is_history(path: &Place) -> bool {
    let part = path.git_folder().and_then(|git| path.names().nth(git.names().count()));
    matches!(part, Some(b"HEAD" | b"refs" | b"packed-refs" | b"config" | b"hooks"))
}

fn git_state(root: &Path) -> Vec<(&'static str, Option<Vec<u8>>)> {
    let Some(repository) = Repository::at(root) else { return Vec::new() };
    let folder = |name: &str| {
        let entries = fs::read_dir(repository.common.join(name)).ok()?.flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(|p| p.is_file()).collect();
        files.sort();
        let contents = |file: &Path| fs::read(file).unwrap_or_default();
        let named = |file: &Path| [file.as_os_str().as_encoded_bytes(), &contents(file)].concat();
        Some(files.iter().flat_map(|file| named(file)).collect())
    };
    vec![
        ("HEAD", fs::read(repository.own.join("HEAD")).ok()),
        ("refs", repository.refs()),
        ("index", repository.staged()),
        ("config", fs::read(repository.common.join("config")).ok()),
        ("hooks", folder("hooks")),
    ]
}
