//! Makes the kernel keep the workspace read-only for a child and all that it starts.
//!
//! The child enters its confinement between `fork` and `exec`. No process stands between it and `gov`,
//! so signals, job control and exit statuses work as they do without it.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod other;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::bail;

#[cfg(target_os = "linux")]
use self::linux::Sandbox;
#[cfg(not(target_os = "linux"))]
use self::other::Sandbox;
use crate::git::Repository;

/// The environment variable that names the one method to try, or `none`.
const VARIABLE: &str = "GOV_CONFINE";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Bubblewrap,
    Landlock,
}

impl Method {
    /// The better one first: Landlock also forbids new files in the folders above the workspace.
    const ALL: [Self; 2] = [Self::Bubblewrap, Self::Landlock];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
        }
    }
}

/// What may not be written, and the exceptions within it. No path has a symbolic link in it.
struct Policy {
    /// The workspace comes first.
    read_only: Vec<PathBuf>,
    writable: Vec<PathBuf>,
}

pub struct Confinement {
    method: Method,
    sandbox: Sandbox,
}

/// Why no method works here.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unconfined(String);

impl Confinement {
    /// The first method under which a trial process really cannot write to `workspace`.
    /// The paths in `writable` stay writable even inside it, if they exist.
    pub fn find(
        workspace: &Path,
        writable: &[PathBuf],
    ) -> anyhow::Result<Result<Self, Unconfined>> {
        let choice = std::env::var(VARIABLE).unwrap_or_default().trim().to_lowercase();
        if choice == "none" {
            return Ok(Err(Unconfined(format!("{VARIABLE} is none"))));
        }
        let mut methods = Method::ALL.to_vec();
        methods.retain(|method| choice.is_empty() || choice == method.name());
        if methods.is_empty() {
            bail!("{VARIABLE} is `{choice}`. Set it to bubblewrap, landlock or none, or unset it");
        }
        let policy = Policy::of(workspace, writable);
        let mut reasons = Vec::new();
        for method in methods {
            match Sandbox::build(method, &policy) {
                Ok(sandbox) => return Ok(Ok(Self { method, sandbox })),
                Err(error) => reasons.push(format!("{}: {error:#}", method.name())),
            }
        }
        Ok(Err(Unconfined(reasons.join("; "))))
    }

    pub fn method(&self) -> Method {
        self.method
    }

    /// Makes `command` start confined. If it cannot be, it does not start.
    pub fn apply(&self, command: &mut Command) {
        self.sandbox.apply(command);
    }
}

impl Policy {
    fn of(workspace: &Path, writable: &[PathBuf]) -> Self {
        let mut read_only = vec![workspace.to_owned()];
        // The history of a worktree or a submodule lies outside it.
        let git = Repository::at(workspace);
        for folder in git.into_iter().flat_map(|git| [git.common_dir, git.git_dir]) {
            if !read_only.iter().any(|outer| folder.starts_with(outer)) {
                read_only.push(folder);
            }
        }
        let inside =
            |path: &PathBuf| read_only.iter().any(|outer| path.starts_with(outer) && path != outer);
        let writable = writable.iter().filter_map(|path| path.canonicalize().ok());
        Self { writable: writable.filter(inside).collect(), read_only }
    }
}
