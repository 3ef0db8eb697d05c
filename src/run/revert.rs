//! The processes that a phase left running, which could overwrite reverted files.

use std::path::Path;

use crate::process::end_all;
use crate::process::table::{self, Process};
use crate::run::state::State;
use crate::run_dir::RunDir;
use crate::text;

fn tell_processes(what: &str, processes: &[Process]) {
    if !processes.is_empty() {
        let named =
            processes.iter().map(|left| format!("{} ({})", left.name, left.pid.as_raw_nonzero()));
        text::tell(format_args!("{what}: {}", text::line(&text::short_list(named, 10))));
    }
}

pub fn tell_stopped(processes: &[Process]) {
    tell_processes("stopped what the phase left running", processes);
}

pub fn tell_running(processes: &[Process]) {
    tell_processes("the phase left running, until a revert stops them", processes);
}

/// Stops what the session with this folder left running.
pub fn stop_leftovers(folder: &Path) -> anyhow::Result<()> {
    let Some(state) = State::load(folder)? else { return Ok(()) };
    // A stored value such as `/usr` would match nearly every process.
    let stored = RunDir { folder: state.run_dir.path().to_owned() };
    let Some(run_dir) = RunDir::of_bin(&stored.bin()).filter(|it| it.folder.is_absolute()) else {
        text::tell("the session's record names no run of gov, so no process is stopped");
        return Ok(());
    };
    let mut left = table::started_under(&run_dir);
    // The shell that runs `gov revert` must survive.
    let above = rustix::process::getppid().map(table::ancestors).unwrap_or_default();
    let session = folder.file_name().unwrap_or_default().as_encoded_bytes();
    let setting = [b"GOV_SESSION=", session].concat();
    left.retain(|process| !above.contains(&process.pid) && process.has_variable(&setting));
    end_all(&left);
    tell_stopped(&left);
    Ok(())
}
