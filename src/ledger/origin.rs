//! Where a session runs: its workspace, repository, user and CI job.
//!
//! Git's files are read directly, since starting `git` would cost more than the rest of `gov run`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::config::Settings;
use crate::rule::record::{CiJob, FORMAT, Header};

/// The git root above the current folder, else the current folder.
pub fn workspace() -> std::io::Result<PathBuf> {
    let here = std::env::current_dir().map_err(|error| {
        std::io::Error::new(
            error.kind(),
            format!("cannot find the current folder: {error}. Change to one that exists"),
        )
    })?;
    Ok(workspace_of(&here))
}

pub fn workspace_of(folder: &Path) -> PathBuf {
    folder.ancestors().find(|folder| Git::at(folder).is_some()).unwrap_or(folder).to_owned()
}

/// The first line of a new session's ledger.
pub fn header(
    session: String,
    started_at: crate::rule::step::Time,
    workspace: &Path,
    settings: &Settings,
) -> Header {
    let git = Git::at(workspace);
    let folder_name = || Some(workspace.file_name()?.to_string_lossy().into_owned());
    Header {
        gov_ledger: FORMAT,
        session,
        started_at,
        agent: None,
        program: None,
        workspace: Some(workspace.to_string_lossy().into_owned()),
        repo: git.as_ref().and_then(|git| git.remote_name().or_else(folder_name)),
        // CI jobs check out a commit, not a branch.
        branch: git
            .as_ref()
            .and_then(Git::branch)
            .or_else(|| first_set(&["GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME"])),
        commit: git.as_ref().and_then(Git::commit),
        user: first_set(&["GITHUB_ACTOR", "GITLAB_USER_LOGIN", "USER", "LOGNAME"])
            .or_else(account_name),
        ci: ci_job(),
        max_plan_updates: settings.max_plan_updates,
        on_loop: settings.on_loop,
        full_screen: false,
    }
}

/// The GitHub or GitLab job that this process is part of.
pub fn ci_job() -> Option<CiJob> {
    let get = |name| first_set(&[name]);
    if get("GITHUB_ACTIONS").is_some() {
        let (run, job) = (get("GITHUB_RUN_ID")?, get("GITHUB_JOB").unwrap_or_default());
        Some(CiJob {
            system: "github".into(),
            run,
            job,
            attempt: get("GITHUB_RUN_ATTEMPT"),
            runner: get("RUNNER_NAME"),
        })
    } else {
        // In GitLab each attempt at a job has an id of its own.
        let attempt = get("GITLAB_CI").and_then(|_| get("CI_JOB_ID"))?;
        let (run, job) =
            (get("CI_PIPELINE_ID").unwrap_or_default(), get("CI_JOB_NAME").unwrap_or_default());
        Some(CiJob { system: "gitlab".into(), run, job, attempt: Some(attempt), runner: None })
    }
}

fn first_set(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

fn account_name() -> Option<String> {
    let uid = rustix::process::getuid().as_raw().to_string();
    let accounts = fs::read_to_string("/etc/passwd").ok()?;
    let line = accounts.lines().find(|line| line.split(':').nth(2) == Some(&uid))?;
    line.split(':').next().map(String::from)
}

/// A repository's own folders, which differ in a linked worktree.
pub struct Git {
    pub own: PathBuf,
    pub common: PathBuf,
}

/// The folder that a one-line file names after `prefix`.
fn pointer(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let text = file.is_file().then(|| fs::read(file).ok())??;
    let target = OsStr::from_bytes(text.strip_prefix(prefix)?.trim_ascii());
    file.parent()?.join(target).canonicalize().ok()
}

fn read_trimmed(path: PathBuf) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

impl Git {
    /// The repository whose top folder is `root`.
    pub fn at(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let own = if dot_git.is_dir() { dot_git } else { pointer(&dot_git, b"gitdir:")? };
        let own = own.canonicalize().ok().filter(|own| own.join("HEAD").exists())?;
        let common = pointer(&own.join("commondir"), b"").unwrap_or_else(|| own.clone());
        Some(Self { own, common })
    }

    fn branch(&self) -> Option<String> {
        let head = read_trimmed(self.own.join("HEAD"))?;
        // A reftable repository keeps this placeholder in HEAD.
        head.strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid").map(String::from)
    }

    fn commit(&self) -> Option<String> {
        let head = read_trimmed(self.own.join("HEAD"))?;
        let Some(name) = head.strip_prefix("ref: ") else { return Some(head) };
        read_trimmed(self.common.join(name)).or_else(|| {
            let packed = read_trimmed(self.common.join("packed-refs"))?;
            packed
                .lines()
                .find_map(|line| line.strip_suffix(name)?.strip_suffix(' '))
                .map(String::from)
        })
    }

    fn remote_name(&self) -> Option<String> {
        let config = read_trimmed(self.common.join("config"))?;
        let section = config.split_once("[remote \"origin\"]")?.1.lines().map(str::trim);
        let url = section
            .take_while(|line| !line.starts_with('['))
            .find_map(|line| line.strip_prefix("url"))?;
        Some(repo_name(url.trim_start_matches([' ', '\t', '='])))
    }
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
