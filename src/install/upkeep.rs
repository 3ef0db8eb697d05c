//! Once `gov` is installed, it archives by itself about once a day.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use chrono::TimeDelta;

use super::manifest::Manifest;
use crate::history::archive::Archive;
use crate::ledger::{Store, origin};
use crate::{clock, config};

/// Less than a day, so that someone who starts work at about the same hour misses no day.
const INTERVAL: TimeDelta = TimeDelta::hours(20);
/// Of a GitHub job's variables, Gemini CLI gives its hooks only `GITHUB_ENV`.
const CI_VARIABLES: [&str; 4] = ["CI", "GITHUB_ENV", "JENKINS_URL", "TF_BUILD"];

/// Starts `gov archive` and does not wait for it. Never in a CI job, which it might outlive.
pub fn archive_if_due(store: &Store) {
    let archive = Archive::of(store);
    // A time in the future is that of a clock which has been set back.
    let is_due = || archive.last_begun().is_none_or(|at| (clock::now() - at).abs() >= INTERVAL);
    if !is_due() || !Manifest::path(store).exists() || is_in_ci() {
        return;
    }
    // Of several hooks at once, one starts it. Where nothing can be written, none does.
    let Ok(lock) = archive.lock_file() else { return };
    if lock.try_lock().is_err() || !is_due() || lock.set_modified(clock::now().into()).is_err() {
        return;
    }
    drop(lock);
    if let Err(error) = start(store) {
        tracing::debug!("cannot start gov archive: {error}");
    }
}

fn is_in_ci() -> bool {
    origin::ci_job().is_some()
        || CI_VARIABLES.iter().any(|name| config::path_variable(name).is_some())
}

fn start(store: &Store) -> std::io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    // Outside the workspace, whose settings are not those of the whole machine.
    command
        .arg("archive")
        .current_dir("/")
        .env("GOV_DIR", store.root())
        .env("RAYON_NUM_THREADS", "1");
    // An agent waits for whatever holds its hook's pipes, and may end the hook's process group.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: both are plain system calls, which may be made between fork and exec.
    unsafe {
        command.pre_exec(|| {
            let _ = rustix::process::setpriority_process(None, 19);
            Ok(rustix::process::setsid().map(drop)?)
        })
    };
    command.spawn().map(drop)
}
