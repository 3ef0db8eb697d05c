//! Makes and removes the private folder of one run: its socket, its `bin`, and each agent's hooks.

use std::ffi::OsString;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::shim;
use crate::agents;
use crate::run_dir::RunDir;
use crate::{config, text};

/// A socket's path may have 104 bytes on macOS and 108 on Linux.
const LONGEST_SOCKET_PATH: usize = 100;

/// Returns the folder and the variables that a governed child needs.
///
/// It is not under `GOV_DIR`, which may be too long for a socket, full or deleted, nor in the workspace.
pub fn create(
    name: &str,
    workspace: &Path,
    for_script: bool,
) -> io::Result<(RunDir, Vec<(&'static str, OsString)>)> {
    let places = [
        config::path_variable("XDG_RUNTIME_DIR"),
        Some(env::temp_dir()),
        Some("/tmp".into()),
        Some("/var/tmp".into()),
        // In memory, for when the disk is full.
        Some("/dev/shm".into()),
    ];
    // Agents report paths with links resolved, and on macOS both `/tmp` and `/var` are links.
    let in_place = |place: PathBuf| Some(RunDir::new(&place.canonicalize().ok()?, name));
    let places = places.into_iter().flatten().filter(|place| place.is_absolute());
    let mut run_dirs: Vec<RunDir> = places.filter_map(in_place).collect();
    // Agents put these paths in shell commands and lists, and expand variables in them.
    let is_plain =
        |path: &str| path.len() <= LONGEST_SOCKET_PATH && !path.contains([':', '$', '\n']);
    run_dirs.retain(|run_dir| run_dir.socket().to_str().is_some_and(is_plain));
    run_dirs.sort_by_key(|run_dir| run_dir.folder.starts_with(workspace));
    let mut failure = io::Error::from(io::ErrorKind::NotFound);
    for run_dir in run_dirs {
        let made = fs::DirBuilder::new().mode(0o700).create(&run_dir.folder);
        match made.and_then(|()| {
            fill(&run_dir, for_script).inspect_err(|_| drop(fs::remove_dir_all(&run_dir.folder)))
        }) {
            Ok(variables) => return Ok((run_dir, variables)),
            Err(error) => failure = error,
        }
    }
    Err(io::Error::new(
        failure.kind(),
        format!("cannot make a temporary folder: {failure}. Set TMPDIR to a writable one"),
    ))
}

fn fill(run_dir: &RunDir, for_script: bool) -> io::Result<Vec<(&'static str, OsString)>> {
    fs::create_dir(run_dir.bin())?;
    link_binary(&env::current_exe()?, &run_dir.bin().join("gov"))?;
    let ours = env::join_paths(shim::install(run_dir, for_script)?).map_err(io::Error::other)?;
    let theirs = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let mut variables = vec![
        ("PATH", [ours, theirs].join(":".as_ref())),
        (crate::run::socket::client::SOCKET_VARIABLE, run_dir.socket().into()),
    ];
    for agent in agents::ALL {
        variables.extend(agent.write_run_hooks(run_dir)?);
    }
    Ok(variables)
}

/// A hard link keeps the binary available if the installed one is replaced or removed during the run.
fn link_binary(binary: &Path, link: &Path) -> io::Result<()> {
    // macOS gives the path that was started, which with Homebrew or npm is a relative link.
    let binary = binary.canonicalize().unwrap_or_else(|_| binary.to_owned());
    fs::hard_link(&binary, link).or_else(|_| symlink(&binary, link))
}

/// The signs that some hook could not reach the run.
pub fn missed_hooks(run_dir: &RunDir) -> Vec<String> {
    let missed = fs::read(run_dir.missed_log()).unwrap_or_default();
    let mut reasons: Vec<String> =
        String::from_utf8_lossy(&missed).lines().map(String::from).collect();
    if !run_dir.socket().exists() {
        reasons.push(format!(
            "{} was deleted during the run, so hooks could not reach gov",
            run_dir.folder.display()
        ));
    } else if !run_dir.bin().join("gov").exists() {
        reasons.push("the gov binary was removed during the run, so hooks could not start".into());
    }
    reasons
}

pub fn remove(run_dir: &RunDir) {
    for agent in agents::ALL {
        if let Err(error) = agent.copy_back(run_dir) {
            let (title, folder) = (agent.info().title, run_dir.folder.display());
            return text::tell(format_args!(
                "cannot put back the files that {title} wrote: {error}. They are kept in {folder}"
            ));
        }
    }
    let _ = fs::remove_dir_all(&run_dir.folder);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_that_was_started_by_a_relative_link_is_found_from_the_run() {
        let [installed, run] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (started, link) = (installed.path().join("gov"), run.path().join("gov"));
        fs::write(installed.path().join("gov-1"), "the binary").unwrap();
        symlink("gov-1", &started).unwrap();
        link_binary(&started, &link).unwrap();
        assert_eq!(fs::read_to_string(link).unwrap(), "the binary");
    }
}
