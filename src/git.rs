//! Reads a git repository, and never writes to it.
//!
//! What every run needs is read from git's files, since starting `git` would cost more than the rest of
//! `gov run`. The gix crates would add over 30 dependencies for that, and do not read reftables either.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Repository {
    root: PathBuf,
    /// Holds `HEAD` and the index.
    pub git_dir: PathBuf,
    /// Holds the objects, refs and settings. In a linked worktree it differs from `git_dir`.
    pub common_dir: PathBuf,
}

impl Repository {
    /// The repository whose top folder is `root`.
    pub fn at(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let git_dir = if dot_git.is_dir() { dot_git } else { linked_folder(&dot_git, b"gitdir:")? };
        let git_dir =
            git_dir.canonicalize().ok().filter(|git_dir| git_dir.join("HEAD").exists())?;
        let common_dir =
            linked_folder(&git_dir.join("commondir"), b"").unwrap_or_else(|| git_dir.clone());
        Some(Self { root: root.to_owned(), git_dir, common_dir })
    }

    pub fn branch(&self) -> Option<String> {
        let head = read_trimmed(self.git_dir.join("HEAD"))?;
        // A reftable repository keeps this placeholder in HEAD.
        head.strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid").map(String::from)
    }

    /// As [`head`], without starting `git`. `None` in a reftable repository.
    pub fn head_from_files(&self) -> Option<String> {
        let head = read_trimmed(self.git_dir.join("HEAD"))?;
        let Some(name) = head.strip_prefix("ref: ") else { return Some(head) };
        read_trimmed(self.common_dir.join(name)).or_else(|| {
            let packed = read_trimmed(self.common_dir.join("packed-refs"))?;
            packed
                .lines()
                .find_map(|line| line.strip_suffix(name)?.strip_suffix(' '))
                .map(String::from)
        })
    }

    pub fn remote_name(&self) -> Option<String> {
        let config = read_trimmed(self.common_dir.join("config"))?;
        let section = config.split_once("[remote \"origin\"]")?.1.lines().map(str::trim);
        let url = section
            .take_while(|line| !line.starts_with('['))
            .find_map(|line| line.strip_prefix("url"))?;
        Some(repo_name(url.trim_start_matches([' ', '\t', '='])))
    }

    /// Every tracked path, in byte order.
    pub fn tracked(&self) -> Option<Vec<Vec<u8>>> {
        let listing = self.run(&["ls-files", "-z"])?;
        Some(listing.split(|&byte| byte == 0).filter(|p| !p.is_empty()).map(Vec::from).collect())
    }

    /// What is staged. Unlike the index file, this stays the same when `git status` refreshes it.
    pub fn staged(&self) -> Option<Vec<u8>> {
        self.run(&["ls-files", "-z", "--stage"])
    }

    /// Every ref and its commit.
    pub fn refs(&self) -> Option<Vec<u8>> {
        self.run(&["for-each-ref", "--format=%(objectname) %(refname)"])
    }

    fn run(&self, args: &[&str]) -> Option<Vec<u8>> {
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

/// The commit that is checked out in the repository whose top folder is `root`.
pub fn head(root: &Path) -> Option<String> {
    let commit = Repository::at(root)?.run(&["rev-parse", "--verify", "--quiet", "HEAD"])?;
    Some(String::from_utf8_lossy(&commit).trim().to_owned())
}

/// The folder that a one-line file names after `prefix`.
fn linked_folder(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let text = file.is_file().then(|| fs::read(file).ok())??;
    let target = OsStr::from_bytes(text.strip_prefix(prefix)?.trim_ascii());
    file.parent()?.join(target).canonicalize().ok()
}

fn read_trimmed(path: PathBuf) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

/// `owner/name`, without the host or any credentials before it.
fn repo_name(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or(url);
    let url = url.rsplit('@').next().unwrap_or(url).trim_end_matches('/').trim_end_matches(".git");
    let parts: Vec<&str> = url.split(['/', ':']).filter(|part| !part.is_empty()).collect();
    parts[parts.len().saturating_sub(2)..].join("/")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_repository_is_named_without_host_or_credentials() {
        for url in [
            "git@example.com:acme/app.git",
            "https://me:secret@example.com/acme/app/",
            "ssh://example.com:22/acme/app?token=x",
        ] {
            assert_eq!(super::repo_name(url), "acme/app");
        }
    }
}
