//! Tells which repository a worktree belongs to, also once it has been removed.

use std::path::{Path, PathBuf};

use crate::git::Repository;
use crate::rule::record::Header;

/// The name of the project that a folder is a worktree of, going by how tools and people lay them out.
fn project(folder: &str) -> Option<&str> {
    let names: Vec<&str> = folder.split(['/', '\\']).filter(|name| !name.is_empty()).collect();
    let is_home = |above: &[&str]| matches!(above, ["root"] | [.., "home" | "Users", _]);
    let is_number = |name: &str| name.bytes().all(|byte| byte.is_ascii_digit());
    (0..names.len())
        .find_map(|index| match names.split_at(index) {
            ([.., ".codex"], ["worktrees", _, project, ..])
            | ([.., ".cursor"], ["worktrees", project, _, ..])
            | ([.., "conductor"], ["workspaces", project, _, ..]) => Some(*project),
            (above, ["worktrees" | ".worktrees", project, _, ..]) if is_home(above) => {
                Some(*project)
            }
            (above, _) if is_home(above) => None,
            ([.., project], [".worktrees", _, ..]) => Some(*project),
            ([.., project], [tool, "worktrees", _, ..]) if tool.starts_with('.') => Some(*project),
            ([.., project], ["worktrees" | "wt", last]) if is_number(last) => Some(*project),
            _ => None,
        })
        .or_else(|| names.iter().rev().skip(1).find_map(|name| beside(name)))
}

/// `app` of `app.worktrees`, `app-worktrees` or `app__worktrees`.
fn beside(name: &str) -> Option<&str> {
    let start = name.strip_suffix("worktrees")?;
    let project = start.trim_end_matches(['.', '-', '_']);
    (!project.is_empty() && project != start).then_some(project)
}

/// Where a session's repository is known only by the name of a worktree, gives it that of the project.
pub(super) fn name_repository(header: &mut Header) {
    let (Some(workspace), Some(repo)) = (&header.workspace, &header.repo) else { return };
    if workspace.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next() == Some(repo) {
        header.repo = project(workspace).map(String::from).or(header.repo.take());
    }
}

/// Whether a session's repository is named after a folder that is gone, so that its owner is not known.
pub fn lacks_owner(header: &Header) -> bool {
    let is_gone = |workspace: &String| !Path::new(workspace).exists();
    header.repo.as_ref().is_some_and(|name| !name.contains('/'))
        && header.workspace.as_ref().is_some_and(is_gone)
}

/// A workspace together with the other worktrees of its repository.
pub struct Project {
    workspace: PathBuf,
    repository: Option<Repository>,
    /// Its remote's name, with and without the owner, and its main folder's.
    names: Vec<String>,
}

impl Project {
    pub fn of(workspace: &Path) -> Self {
        let repository = Repository::at(workspace);
        let mut names = Vec::from_iter(repository.as_ref().and_then(Repository::remote_name));
        names.extend(names.first().and_then(|name| name.rsplit('/').next()).map(String::from));
        let main = repository.as_ref().and_then(|it| it.common_dir.parent()?.file_name());
        names.extend(main.map(|name| name.to_string_lossy().into_owned()));
        Self { workspace: workspace.into(), repository, names }
    }

    pub fn has(&self, header: &Header) -> bool {
        let Some(folder) = header.workspace.as_deref().map(Path::new) else { return false };
        match (&self.repository, Repository::at(folder)) {
            _ if folder == self.workspace => true,
            (Some(ours), Some(theirs)) => ours.common_dir == theirs.common_dir,
            _ => !folder.exists() && header.repo.as_ref().is_some_and(|it| self.names.contains(it)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::project;

    #[test]
    fn a_worktree_is_named_after_its_project() {
        for folder in [
            "/src/app/.worktrees/1",
            "/src/app/.worktrees/kim/fix-login",
            "/src/app/.claude/worktrees/bold-fox",
            "/src/app/worktrees/2",
            "/src/app.worktrees/fix",
            "/home/kim/app-worktrees/fix",
            "/src/app__worktrees/fix/docs",
            "/home/kim/worktrees/app/fix",
            "/Users/kim/.codex/worktrees/090e/app",
            "/Users/kim/.cursor/worktrees/app/xyz",
            "/Users/kim/conductor/workspaces/app/oslo",
            r"C:\src\app\.worktrees\3",
        ] {
            assert_eq!(project(folder), Some("app"), "{folder}");
        }
        for folder in
            ["/src/app", "/src/git-worktrees", "/src/worktrees/app", "/home/kim/.worktrees/app"]
        {
            assert_eq!(project(folder), None, "{folder}");
        }
    }
}
