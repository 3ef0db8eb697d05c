//! Reads a git repository, and never writes to it.
//!
//! What every run needs is read from git's files, since starting `git` would cost more than the rest of
//! `gov run`. The gix crates would add over 30 dependencies for that, and do not read reftables either.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const STASH: &str = "refs/stash";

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

    /// Every tracked path, in byte order, each followed by a NUL.
    pub fn tracked(&self) -> Option<Vec<u8>> {
        self.run(&["ls-files", "-z"])
    }

    /// The paths that one of git's diff commands lists.
    pub fn differing(&self, command: &[&str]) -> Vec<Vec<u8>> {
        let flags = ["--name-only", "--no-renames", "--ignore-submodules", "-z", "--"];
        let listing = self.run(&[command, &flags].concat()).unwrap_or_default();
        listing.split(|&byte| byte == 0).filter(|path| !path.is_empty()).map(Vec::from).collect()
    }

    /// What a file holds in a commit.
    pub fn blob(&self, commit: &str, path: &str) -> Option<Vec<u8>> {
        self.run(&["cat-file", "blob", &format!("{commit}:{path}")])
    }

    /// The latest moves of `HEAD`, newest first: the commit that each led to, and git's words for it.
    pub fn moves(&self) -> Vec<(String, String)> {
        let flags = ["log", "--walk-reflogs", "--no-show-signature", "-1000", "--format=%H %gs"];
        let listing = self.run(&[&flags[..], &["HEAD", "--"]].concat()).unwrap_or_default();
        let listing = String::from_utf8_lossy(&listing);
        let pairs = listing.lines().filter_map(|line| line.split_once(' '));
        pairs.map(|(commit, words)| (commit.to_owned(), words.to_owned())).collect()
    }

    /// What is staged. Unlike the index file, this stays the same when `git status` refreshes it.
    pub fn staged(&self) -> Option<Vec<u8>> {
        self.run(&["ls-files", "-z", "--stage"])
    }

    /// Every ref and its commit, but those that start with one of `left_out`.
    pub fn refs(&self, left_out: &[&str]) -> Option<Vec<u8>> {
        let listing = self.run(&["for-each-ref", "--format=%(refname) %(objectname)"])?;
        let is_kept =
            |line: &&[u8]| !left_out.iter().any(|start| line.starts_with(start.as_bytes()));
        Some(
            listing
                .split_inclusive(|byte| *byte == b'\n')
                .filter(is_kept)
                .flatten()
                .copied()
                .collect(),
        )
    }

    /// The name and commit of each branch, tag and stash entry.
    pub fn saved_commits(&self) -> Vec<(String, String)> {
        let format = "--format=%(refname) %(objectname)";
        let refs = self.run(&["for-each-ref", format, "refs/heads", "refs/tags", STASH]);
        let mut listing = String::from_utf8_lossy(&refs.unwrap_or_default()).into_owned();
        if listing.lines().any(|line| line.starts_with(STASH)) {
            let older = self.run(&["rev-list", "--walk-reflogs", "--skip=1", STASH, "--"]);
            let older = String::from_utf8_lossy(&older.unwrap_or_default()).into_owned();
            listing.extend(older.lines().map(|commit| format!("{STASH} {commit}\n")));
        }
        let pairs = listing.lines().filter_map(|line| line.split_once(' '));
        pairs.map(|(name, commit)| (name.to_owned(), commit.to_owned())).collect()
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> bool {
        self.run(&["merge-base", "--is-ancestor", "--end-of-options", older, newer]).is_some()
    }

    pub fn uses_sha256(&self) -> bool {
        self.run(&["rev-parse", "--show-object-format"]).is_some_and(|name| name == b"sha256\n")
    }

    /// The files of ignore rules that apply to the whole repository, lowest precedence first, and
    /// whether letter case is ignored.
    pub fn ignore_settings(&self) -> (Vec<PathBuf>, bool) {
        let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let config =
            variable("XDG_CONFIG_HOME").or_else(|| Some(variable("HOME")?.join(".config")));
        let (mut global, mut fold_case) = (config.map(|folder| folder.join("git/ignore")), false);
        let keys = r"^core\.(excludesfile|ignorecase)$";
        let found = self.run(&["config", "-z", "--type=path", "--get-regexp", keys]);
        for setting in found.unwrap_or_default().split(|&byte| byte == 0) {
            if let Some(path) = setting.strip_prefix(b"core.excludesfile\n") {
                global = Some(self.root.join(OsStr::from_bytes(path)));
            } else if let Some(value) = setting.strip_prefix(b"core.ignorecase\n") {
                fold_case =
                    matches!(&value.to_ascii_lowercase()[..], b"true" | b"yes" | b"on" | b"1");
            }
        }
        (global.into_iter().chain([self.common_dir.join("info/exclude")]).collect(), fold_case)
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
    let repository = Repository::at(root)?;
    if let Some(commit) = repository.head_from_files().filter(|it| !it.starts_with("ref:")) {
        return Some(commit);
    }
    let commit = repository.run(&["rev-parse", "--verify", "--quiet", "HEAD"])?;
    Some(String::from_utf8_lossy(&commit).trim().to_owned())
}

/// A command that makes git work again in `folder`, a submodule or linked worktree whose `.git` file has
/// been put back. `None` if it works. `top` is the repository that holds it.
pub fn repair_command(top: &Path, folder: &Path) -> Option<String> {
    let quote =
        |path: &Path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
    let (name, dot_git) = (quote(folder.strip_prefix(top).ok()?), folder.join(".git"));
    let link = fs::read(&dot_git).ok().filter(|link| link.starts_with(b"gitdir:"))?;
    let Some(repository) = Repository::at(folder) else {
        return Some(match memchr::memmem::find(&link, b"/worktrees/") {
            Some(_) => format!(
                "git worktree add --no-checkout .repair BRANCH && mv .repair/.git {name}/.git && \
                 rmdir .repair && git worktree repair {name} && git -C {name} reset -q"
            ),
            None => format!("mv {name} {name}.kept && git submodule update --init {name}"),
        });
    };
    if repository.git_dir != repository.common_dir {
        let back = linked_folder(&repository.git_dir.join("gitdir"), b"");
        return (back != dot_git.canonicalize().ok())
            .then(|| format!("git worktree repair {name}"));
    }
    let shown = repository.run(&["rev-parse", "--show-toplevel"]).unwrap_or_default();
    let works = folder.canonicalize().ok()? == Path::new(OsStr::from_bytes(shown.trim_ascii_end()));
    let config = quote(&repository.git_dir.join("config"));
    (!works).then(|| format!("git config --file {config} core.worktree {}", quote(folder)))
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
