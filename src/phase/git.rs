//! What the phases ask of a git repository. Nothing here writes to one.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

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
        let dot_git = root.join(".git");
        let own = if dot_git.is_dir() { dot_git } else { pointer(&dot_git, b"gitdir:")? };
        let own = own.canonicalize().ok().filter(|own| own.join("HEAD").exists())?;
        let common = pointer(&own.join("commondir"), b"").unwrap_or_else(|| own.clone());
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

/// The folder that a one-line file names after `prefix`.
fn pointer(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let text = file.is_file().then(|| fs::read(file).ok())??;
    let target = OsStr::from_bytes(text.strip_prefix(prefix)?.trim_ascii());
    file.parent()?.join(target).canonicalize().ok()
}
