//! Follows the agent to another workspace or branch.

use std::path::{Path, PathBuf};

use super::Session;
use crate::git::Repository;
use crate::ledger::origin;
use crate::rule::record::Entry;

/// The workspace of an agent that works in `folder`: the session's, unless that is gone or this is another
/// worktree of it. A `cd` into some other project changes nothing.
pub fn workspace_at(session: &Session, folder: Option<&Path>) -> PathBuf {
    let own = &session.state.workspace;
    let Some(folder) = folder.filter(|it| it != own).and_then(|it| it.canonicalize().ok()) else {
        return own.clone();
    };
    let found = origin::workspace_of(&folder);
    let shared = |root: &Path| Repository::at(root)?.common_dir.canonicalize().ok();
    let is_worktree = || shared(&found).is_some_and(|it| Some(it) == shared(own));
    if found != *own && (!own.exists() || is_worktree()) { found } else { own.clone() }
}

/// Records where a conversation works, if that has changed.
pub fn follow(session: &mut Session, folder: Option<&Path>) {
    let workspace = workspace_at(session, folder);
    let name = Repository::at(&workspace).and_then(|repository| repository.branch());
    if workspace != session.state.workspace {
        session.record(Entry::Workspace { path: workspace.to_string_lossy().into_owned() });
    }
    // With no branch checked out, as in a rebase or a CI job, the work is still for the last one.
    if name.is_some() && name != session.state.branch {
        session.record(Entry::Branch { actor: None, name });
    }
}
