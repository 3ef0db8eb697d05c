//! Where a session runs: its workspace, repository, user and CI job.

use std::fs;
use std::path::{Path, PathBuf};

use crate::config::Settings;
use crate::git::Repository;
use crate::rule::record::{CiJob, FORMAT, Header};
use crate::rule::step::Time;
use crate::storage;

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
pub fn header(session: String, started_at: Time, workspace: &Path, settings: &Settings) -> Header {
    let git = Repository::at(workspace);
    let header = Header {
        gov_ledger: FORMAT,
        session,
        started_at,
        agent: None,
        program: None,
        workspace: Some(workspace.to_string_lossy().into_owned()),
        repo: git
            .as_ref()
            .and_then(|git| git.remote_name().or_else(|| folder_name(git, workspace))),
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

/// The name of a repository with no remote: that of its main worktree, or of the bare one.
fn folder_name(git: &Repository, workspace: &Path) -> Option<String> {
    let name = match git.common_dir.parent() {
        _ if git.common_dir == git.git_dir => workspace.file_name(),
        Some(main) if git.common_dir.ends_with(".git") => main.file_name(),
        _ => git.common_dir.file_stem(),
    };
    Some(name?.to_string_lossy().into_owned())
}

/// The variables by which a CI system names its job. Of several names, the first that is set counts.
struct System {
    name: &'static str,
    /// One of these is set in each of its jobs.
    marks: &'static [&'static str],
    run: &'static [&'static str],
    job: &'static [&'static str],
    attempt: &'static [&'static str],
    runner: &'static [&'static str],
    branch: &'static [&'static str],
    user: &'static [&'static str],
}

const SYSTEMS: [System; 7] = [
    System {
        name: "github",
        marks: &["GITHUB_ACTIONS"],
        run: &["GITHUB_RUN_ID"],
        job: &["GITHUB_JOB"],
        attempt: &["GITHUB_RUN_ATTEMPT"],
        runner: &["RUNNER_NAME"],
        branch: &["GITHUB_HEAD_REF", "GITHUB_REF_NAME"],
        user: &["GITHUB_ACTOR"],
    },
    System {
        name: "gitlab",
        marks: &["GITLAB_CI"],
        run: &["CI_PIPELINE_ID"],
        job: &["CI_JOB_NAME"],
        attempt: &["CI_JOB_ID"],
        runner: &[],
        branch: &["CI_COMMIT_REF_NAME"],
        user: &["GITLAB_USER_LOGIN"],
    },
    System {
        name: "jenkins",
        marks: &["JENKINS_URL", "JENKINS_HOME", "JENKINS_SERVER_COOKIE"],
        run: &["BUILD_NUMBER", "BUILD_ID", "BUILD_TAG"],
        job: &["JOB_NAME"],
        attempt: &[],
        runner: &[],
        branch: &["CHANGE_BRANCH", "BRANCH_NAME"],
        user: &[],
    },
    System {
        name: "buildkite",
        marks: &["BUILDKITE"],
        run: &["BUILDKITE_BUILD_ID", "BUILDKITE_BUILD_NUMBER"],
        job: &["BUILDKITE_STEP_ID"],
        attempt: &["BUILDKITE_JOB_ID"],
        runner: &[],
        branch: &["BUILDKITE_BRANCH"],
        user: &[],
    },
    System {
        name: "circleci",
        marks: &["CIRCLECI"],
        run: &["CIRCLE_WORKFLOW_ID"],
        job: &["CIRCLE_JOB"],
        attempt: &["CIRCLE_BUILD_NUM", "CIRCLE_WORKFLOW_JOB_ID"],
        runner: &["CIRCLE_NODE_INDEX"],
        branch: &["CIRCLE_BRANCH"],
        user: &["CIRCLE_USERNAME"],
    },
    System {
        name: "azure",
        marks: &["TF_BUILD"],
        run: &["BUILD_BUILDID"],
        job: &["SYSTEM_JOBID"],
        attempt: &["SYSTEM_JOBATTEMPT"],
        runner: &[],
        branch: &[],
        user: &[],
    },
    System {
        name: "bitbucket",
        marks: &["BITBUCKET_BUILD_NUMBER"],
        run: &["BITBUCKET_BUILD_NUMBER"],
        job: &["BITBUCKET_STEP_UUID"],
        attempt: &["BITBUCKET_STEP_RUN_NUMBER"],
        runner: &[],
        branch: &["BITBUCKET_BRANCH"],
        user: &[],
    },
];

/// Adds what the variables of a CI job tell.
pub fn with_job(header: Header, get: fn(&str) -> Option<String>) -> Header {
    let of_any_system =
        |names: fn(&System) -> &[&str]| SYSTEMS.iter().flat_map(names).find_map(|name| get(name));
    Header {
        // CI jobs check out a commit, not a branch.
        branch: header.branch.or_else(|| of_any_system(|system| system.branch)),
        user: of_any_system(|system| system.user).or(header.user),
        ci: job_from(get),
        ..header
    }
}

/// The CI job that this process is part of.
pub fn ci_job() -> Option<CiJob> {
    job_from(variable)
}

fn job_from(get: fn(&str) -> Option<String>) -> Option<CiJob> {
    let first_set = |names: &[&str]| names.iter().find_map(|name| get(name));
    let system = SYSTEMS.iter().find(|system| first_set(system.marks).is_some())?;
    let (run, attempt) = (first_set(system.run), first_set(system.attempt));
    (run.is_some() || attempt.is_some()).then(|| CiJob {
        system: system.name.into(),
        run: run.unwrap_or_default(),
        job: first_set(system.job).unwrap_or_default(),
        attempt,
        runner: first_set(system.runner),
    })
}

/// About when the current CI job began. Few systems tell it outright.
pub fn job_start(workspace: &Path) -> Option<Time> {
    let told = variable("CI_JOB_STARTED_AT").and_then(|time| time.parse().ok());
    // A job begins by fetching its commit.
    let fetched = || storage::modified(&Repository::at(workspace)?.git_dir.join("FETCH_HEAD"));
    told.or_else(|| fetched().map(Time::from))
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
