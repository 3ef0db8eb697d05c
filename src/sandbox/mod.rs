//! Makes the kernel keep the workspace as it is, for a child and all that it starts.
//!
//! The child enters its confinement between `fork` and `exec`. No process stands between it and `gov`,
//! so signals, job control and exit statuses work as they do without it.

mod advice;
mod agents;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod linux;
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
mod seatbelt;
mod tries;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, anyhow, bail, ensure};

pub use self::advice::{describe, missing_namespaces};
pub use self::agents::Agents;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
use self::linux::{Sandbox, discard_layer, has_namespaces, run_sealed};
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
use self::seatbelt::{Sandbox, discard_layer, has_namespaces, run_sealed};
pub use self::tries::Tries;
use crate::agents::launch::phases::LAYER_VARIABLE;
use crate::exit::Exit;
use crate::git::Repository;
use crate::run_dir::RunDir;

/// The environment variable that names the one method to try, or `none`.
const VARIABLE: &str = "GOV_CONFINE";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Writes succeed, and go to a throwaway layer.
    Overlay,
    Bubblewrap,
    Landlock,
    /// That of macOS.
    SandboxExec,
}

impl Method {
    /// The best one first: Landlock also forbids new files in the folders above the workspace.
    const ALL: &[Self] = match cfg!(all(target_os = "linux", not(feature = "portable"))) {
        true => &[Self::Overlay, Self::Bubblewrap, Self::Landlock],
        false => &[Self::SandboxExec],
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Overlay => "overlay",
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
            Self::SandboxExec => "sandbox-exec",
        }
    }
}

/// What may not be changed, and the exceptions within it. No path has a symbolic link in it.
pub struct Policy {
    /// The workspace comes first.
    read_only: Vec<PathBuf>,
    writable: Vec<PathBuf>,
}

pub struct Confinement {
    method: Method,
    sandbox: Sandbox,
    workspace: PathBuf,
    /// Why each better method was not used.
    pub passed_over: String,
}

/// Why no method works here.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unconfined(String);

impl Confinement {
    /// The first method under which a trial process really cannot change `workspace`.
    /// The paths in `writable` stay writable even inside it, if they exist. `objection` says why a
    /// method must not be used.
    pub fn find(
        workspace: &Path,
        writable: &[PathBuf],
        objection: impl Fn(Method) -> Option<String>,
    ) -> anyhow::Result<Result<Self, Unconfined>> {
        let choice = std::env::var(VARIABLE).unwrap_or_default().trim().to_lowercase();
        if choice == "none" {
            return Ok(Err(Unconfined(format!("{VARIABLE} is none"))));
        }
        let mut methods = Method::ALL.to_vec();
        methods.retain(|method| choice.is_empty() || choice == method.name());
        if methods.is_empty() {
            let names = Vec::from_iter(Method::ALL.iter().map(|method| method.name())).join(", ");
            bail!("{VARIABLE} is `{choice}`. Set it to {names} or none, or unset it");
        }
        let policy = Policy::of(workspace, writable);
        let mut reasons = Vec::new();
        for method in methods {
            let built = objection(method)
                .map_or_else(|| Sandbox::build(method, &policy), |why| Err(anyhow!(why)));
            match built {
                Ok(sandbox) => {
                    let (workspace, passed_over) = (workspace.to_owned(), reasons.join("; "));
                    return Ok(Ok(Self { method, sandbox, workspace, passed_over }));
                }
                Err(error) => reasons.push(format!("{}: {error:#}", method.name())),
            }
        }
        Ok(Err(Unconfined(reasons.join("; "))))
    }

    pub fn method(&self) -> Method {
        self.method
    }

    /// Makes `command` start confined. If it cannot be, it does not start.
    /// Its arguments and variables must be set by now.
    pub fn apply(&self, command: &mut Command) {
        if self.method == Method::Overlay {
            command.env(LAYER_VARIABLE, &self.workspace);
        }
        self.sandbox.apply(command);
    }

    /// Copies a file that was written in the throwaway layer, if any, to the workspace.
    pub fn keep(&self, file: &Path) -> io::Result<()> {
        self.sandbox.keep(file)
    }
}

/// Runs `argv` as `gov try` does, inside the run of `run_dir` if any. The caller must have no other thread.
pub fn run_try(
    workspace: &Path,
    run_dir: Option<&RunDir>,
    argv: &[OsString],
) -> anyhow::Result<Exit> {
    ensure!(!argv.is_empty(), "there is no command to run");
    let session = tries::session(run_dir, workspace);
    run_sealed(&Policy::of(workspace, &[]), session.as_deref(), argv)
        .context("cannot seal the command, so it was not run")
}

/// Names a folder in one short word.
fn short_hash(folder: &Path) -> String {
    blake3::hash(folder.as_os_str().as_encoded_bytes()).to_hex()[..16].into()
}

/// Whether `gov try` works in `workspace`, for a child of this process under `confinement`.
/// It finds out by running one, which takes a few milliseconds.
pub fn try_works(workspace: &Path, confinement: Option<&Confinement>) -> bool {
    let Ok(gov) = std::env::current_exe() else { return false };
    let mut trial = Command::new(gov);
    trial.args(["try", "--", "/bin/sh", "-c", ":"]).current_dir(workspace);
    confinement.inspect(|confinement| confinement.apply(&mut trial));
    silenced(&mut trial).status().is_ok_and(|status| status.success())
}

fn silenced(command: &mut Command) -> &mut Command {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null())
}

impl Policy {
    fn of(workspace: &Path, writable: &[PathBuf]) -> Self {
        let mut read_only = vec![workspace.to_owned()];
        // The history of a worktree or a submodule lies outside it.
        let git = Repository::at(workspace);
        for folder in git.into_iter().flat_map(|git| [git.common_dir, git.git_dir]) {
            if !read_only.iter().any(|outer| folder.starts_with(outer)) {
                read_only.push(folder);
            }
        }
        let inside =
            |path: &PathBuf| read_only.iter().any(|outer| path.starts_with(outer) && path != outer);
        let writable = writable.iter().filter_map(|path| path.canonicalize().ok());
        Self { writable: writable.filter(inside).collect(), read_only }
    }
}
