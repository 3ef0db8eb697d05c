//! The paths that a run itself writes to, which are not compared, stored or reverted.

use std::fs;
use std::path::{Path, PathBuf};

use crate::agents;
use crate::ledger::Store;
use crate::run::Run;
use crate::workspace::Scope;

/// What has to stay writable while gathering.
pub fn writable(run: &Run, store: &Store) -> Vec<PathBuf> {
    let mut paths = agents::state_folders();
    paths.push(run.run_dir().folder.clone());
    paths.extend(Scope::own_folders(store.root()));
    paths
}

pub fn of(run: &Run, store: &Store, outputs: Vec<PathBuf>) -> Scope {
    let excluded = [vec![run.run_dir().folder.clone()], agents::state_folders(), outputs, logs()];
    Scope::new(run.setup.workspace.clone(), store.root(), excluded.concat())
}

/// The files that this run's output goes to: directly, or through a pipeline, as with `| tee run.log`.
/// Only a system with `/proc` can tell.
pub fn logs() -> Vec<PathBuf> {
    use std::os::unix::fs::PermissionsExt;
    let target = |process: &Path, fd: &str| fs::read_link(process.join("fd").join(fd)).ok();
    let is_pipe = |target: &PathBuf| target.as_os_str().as_encoded_bytes().starts_with(b"pipe:");
    let mut sinks: Vec<_> =
        ["1", "2"].iter().filter_map(|fd| target("/proc/self".as_ref(), fd)).collect();
    let mut readers = Vec::new();
    if sinks.iter().any(is_pipe) {
        let processes =
            fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
        readers.extend(processes.filter_map(|process| Some((target(&process, "0")?, process))));
    }
    while let Some(at) =
        readers.iter().position(|(stdin, _)| is_pipe(stdin) && sinks.contains(stdin))
    {
        let open =
            fs::read_dir(readers.swap_remove(at).1.join("fd")).into_iter().flatten().flatten();
        // The mode of such a link says how the file was opened.
        let written = open.filter(|fd| {
            fd.metadata().is_ok_and(|link| link.permissions().mode() & 0o600 == 0o200)
        });
        sinks.extend(written.filter_map(|fd| fs::read_link(fd.path()).ok()));
    }
    sinks.retain(|sink| sink.is_absolute());
    sinks
}
