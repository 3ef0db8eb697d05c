//! What the phases ask of a git repository. Nothing here writes to one.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::ledger::origin::Git;

pub struct Repository {
    root: PathBuf,
    /// Holds `HEAD` and the index.
    pub own: PathBuf,
    /// Holds the objects, refs and settings. In a worktree it is not [`Self::own`].
    pub common: PathBuf,
}

impl Repository {
    /// The repository whose top folder is `root`.
    pub fn at(root: &Path) -> Option<Self> {
        let Git { own, common } = Git::at(root)?;
        Some(Self { root: root.to_owned(), own, common })
    }

    /// The commit that is checked out.
    pub fn head(&self) -> Option<String> {
        let commit = self.ask(&["rev-parse", "--verify", "--quiet", "HEAD"])?;
        Some(String::from_utf8_lossy(&commit).trim().to_owned())
    }

    /// Every tracked path, in byte order, each ended by a zero byte.
    pub fn tracked(&self) -> Option<Vec<u8>> {
        self.ask(&["ls-files", "-z"])
    }

    /// What is staged. Unlike the index file, this stays the same when `git status` refreshes it.
    pub fn staged(&self) -> Option<Vec<u8>> {
        self.ask(&["ls-files", "-z", "--stage"])
    }

    /// Every ref and its commit.
    pub fn refs(&self) -> Option<Vec<u8>> {
        self.ask(&["for-each-ref", "--format=%(objectname) %(refname)"])
    }

    fn ask(&self, args: &[&str]) -> Option<Vec<u8>> {
        let mut git = Command::new("git");
        git.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(args);
        // Inside a git hook these name another repository than the one in `root`.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
            git.env_remove(name);
        }
        let output = git.current_dir(&self.root).stdin(Stdio::null()).output().ok()?;
        output.status.success().then_some(output.stdout)
    }
}
