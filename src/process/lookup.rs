//! Finds the real program behind a shim.
//!
//! That program may be a wrapper itself, as version managers and terminals install them, which starts the
//! first other program of its name on `PATH`. That is the shim again, which must then choose the next one.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rustix::process::{getpid, getppid};

use crate::run_dir::RunDir;

/// The id of the process that last was a shim, and then the programs that it and those before it chose.
const VARIABLE: &str = "GOV_SHIM_TRAIL";
/// Wrappers that still come back after this many starts have nothing real behind them.
const MOST_VISITED: usize = 8;

/// The programs of this name on `PATH`, in order, without the shims.
pub fn programs(name: &OsStr) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<PathBuf> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
    let has_shims =
        |bin: &PathBuf| bin.ancestors().take(2).any(|bin| RunDir::of_bin(bin).is_some());
    let is_program = |path: &PathBuf| {
        path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
    };
    let folders = folders.into_iter().filter(move |bin| !has_shims(bin));
    // An empty entry means the current folder, and a bare name would be looked up on `PATH` again.
    folders.map(move |bin| Path::new(".").join(bin).join(name)).filter(is_program)
}

/// Whether `npm run` would find this program here.
pub fn is_in_project(name: &str) -> bool {
    let has_it = |folder: &Path| folder.join("node_modules/.bin").join(name).exists();
    env::current_dir().is_ok_and(|here| here.ancestors().any(has_it))
}

/// The programs that were started on the way to this shim, and came back to it.
#[derive(Default)]
pub struct Visited(Vec<PathBuf>);

impl Visited {
    pub fn inherited() -> Self {
        let value = env::var_os(VARIABLE).unwrap_or_default();
        let mut parts = env::split_paths(&value);
        let pid = parts.next().and_then(|pid| pid.to_str()?.parse().ok());
        let chosen: Vec<PathBuf> = parts.collect();
        // A child of anything but a shell script is a new start: Node.js often runs Node.js.
        let came_back = pid == Some(getpid().as_raw_pid())
            || pid == getppid().map(|parent| parent.as_raw_pid())
                && chosen.last().is_some_and(|program| is_shell_script(program));
        if came_back { Self(chosen) } else { Self::default() }
    }

    /// The first program of this name among those chosen least often, and this list with it added.
    pub fn next(mut self, name: &OsStr) -> Option<(PathBuf, Self)> {
        let times_chosen = |program: &PathBuf| self.0.iter().filter(|it| *it == program).count();
        let program = programs(name).min_by_key(times_chosen)?;
        self.0.push(program.clone());
        (self.0.len() <= MOST_VISITED).then_some((program, self))
    }

    pub fn variable(&self) -> Option<(&'static str, OsString)> {
        let pid = PathBuf::from(getpid().as_raw_pid().to_string());
        Some((VARIABLE, env::join_paths([&pid].into_iter().chain(&self.0)).ok()?))
    }
}

fn is_shell_script(program: &Path) -> bool {
    let mut start = Vec::new();
    let _ = fs::File::open(program).and_then(|file| file.take(128).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let interpreter = start.lines().next().and_then(|line| line.strip_prefix("#!"));
    interpreter.is_some_and(|line| line.split_whitespace().any(|word| word.ends_with("sh")))
}
