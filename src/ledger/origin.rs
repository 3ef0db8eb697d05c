//! Where a session runs: its workspace, repository, user and CI job.

use std::fs;
use std::path::{Path, PathBuf};

use crate::config::Settings;
use crate::git::Repository;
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
    folder.ancestors().find(|folder| Repository::at(folder).is_some()).unwrap_or(folder).to_owned()
}

/// The first line of a new session's ledger.
pub fn header(
    session: String,
    started_at: crate::rule::step::Time,
    workspace: &Path,
    settings: &Settings,
) -> Header {
    let git = Repository::at(workspace);
    let folder_name = || Some(workspace.file_name()?.to_string_lossy().into_owned());
    let header = Header {
        gov_ledger: FORMAT,
        session,
        started_at,
        agent: None,
        program: None,
        workspace: Some(workspace.to_string_lossy().into_owned()),
        repo: git.as_ref().and_then(|git| git.remote_name().or_else(folder_name)),
        branch: git.as_ref().and_then(Repository::branch),
        commit: git.as_ref().and_then(Repository::head_from_files),
        user: variable("USER").or_else(|| variable("LOGNAME")).or_else(account_name),
        ci: None,
        max_plan_updates: settings.max_plan_updates,
        on_loop: settings.on_loop,
        on_stall: settings.on_stall,
        full_screen: false,
        installed: false,
    };
    with_job(header, variable)
}

/// Adds what the variables of a CI job tell.
pub fn with_job(header: Header, get: fn(&str) -> Option<String>) -> Header {
    let first_set = |names: &[&str]| names.iter().find_map(|name| get(name));
    Header {
        // CI jobs check out a commit, not a branch.
        branch: header
            .branch
            .or_else(|| first_set(&["GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME"])),
        user: first_set(&["GITHUB_ACTOR", "GITLAB_USER_LOGIN"]).or(header.user),
        ci: job_from(get),
        ..header
    }
}

/// The GitHub or GitLab job that this process is part of.
pub fn ci_job() -> Option<CiJob> {
    job_from(variable)
}

fn job_from(get: fn(&str) -> Option<String>) -> Option<CiJob> {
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

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn account_name() -> Option<String> {
    let uid = rustix::process::getuid().as_raw().to_string();
    let accounts = fs::read_to_string("/etc/passwd").ok()?;
    let line = accounts.lines().find(|line| line.split(':').nth(2) == Some(&uid))?;
    line.split(':').next().map(String::from)
}
