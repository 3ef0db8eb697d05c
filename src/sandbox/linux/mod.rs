//! An overlay, bubblewrap and Landlock, each reduced to file descriptors that a child can enter.

mod caches;
mod filter;
mod isolate;
mod layer;
mod mount;
mod namespaces;
mod overlay;
mod restrict;
mod scratch;
mod sealed;

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use landlock::{ABI, AccessFs, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr};
use rustix::fs::{Mode, OFlags};

use self::layer::Layer;
use self::mount::{c_string, checked};
pub use self::namespaces::has_namespaces;
pub use self::scratch::discard_layer;
pub use self::sealed::run as run_sealed;
use super::{Method, Policy};

pub struct Sandbox {
    handle: Arc<Handle>,
    layer: Option<Layer>,
}

enum Handle {
    /// In the order in which they are entered.
    Namespaces(Vec<File>),
    Ruleset(OwnedFd),
}

impl Sandbox {
    pub fn build(method: Method, policy: &Policy) -> anyhow::Result<Self> {
        let (handle, layer) = match method {
            Method::Overlay => {
                let (layer, namespaces) = Layer::mount(policy)?;
                (Handle::Namespaces(namespaces), Some(layer))
            }
            Method::Bubblewrap => (Handle::Namespaces(namespaces::of_bubblewrap(policy)?), None),
            Method::Landlock => (Handle::Ruleset(ruleset(policy)?), None),
            Method::SandboxExec => bail!("it needs macOS"),
        };
        let (sandbox, workspace) = (Self { handle: Arc::new(handle), layer }, &policy.read_only[0]);
        match &sandbox.layer {
            Some(layer) => sandbox.probe(layer.write_check(workspace)?)?,
            None => sandbox.probe(read_only_check(workspace))?,
        }
        Ok(sandbox)
    }

    pub fn apply(&self, command: &mut Command) {
        let handle = Arc::clone(&self.handle);
        // SAFETY: `enter` only makes system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(move || handle.enter()) };
    }

    pub fn keep(&self, file: &Path) -> io::Result<()> {
        self.layer.as_ref().map_or(Ok(()), |layer| layer.keep(file))
    }

    /// Runs `check` in a confined process. It fails with `EEXIST` if a write reached the workspace.
    fn probe(
        &self,
        check: impl Fn() -> io::Result<()> + Send + Sync + 'static,
    ) -> anyhow::Result<()> {
        let mut trial = Command::new("/bin/sh");
        self.apply(trial.args(["-c", ":"]).env_clear().stdin(Stdio::null()));
        // SAFETY: each check only makes system calls, on strings that were made before the fork.
        match unsafe { trial.pre_exec(check) }.status() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                bail!("a write got through")
            }
            status => ensure!(status.context("cannot enter it")?.success(), "nothing runs in it"),
        }
        Ok(())
    }
}

/// A check that no file can be created. The file has no name, so nothing is left behind.
fn read_only_check(workspace: &Path) -> impl Fn() -> io::Result<()> + Send + Sync + use<> {
    let folder = c_string(workspace);
    move || match rustix::fs::open(&folder, OFlags::TMPFILE | OFlags::WRONLY, Mode::WUSR) {
        Ok(_) => Err(io::Error::from_raw_os_error(libc::EEXIST)),
        Err(_) => Ok(()),
    }
}

impl Handle {
    fn enter(&self) -> io::Result<()> {
        match self {
            Self::Namespaces(namespaces) => {
                // Entering resets the working folder, which must anyway be found again among the new mounts.
                let mut folder = [0u8; libc::PATH_MAX as usize];
                // SAFETY: the buffer has the length that is given.
                checked(unsafe {
                    libc::syscall(libc::SYS_getcwd, folder.as_mut_ptr(), folder.len())
                })?;
                for namespace in namespaces {
                    rustix::thread::move_into_link_name_space(namespace.as_fd(), None)?;
                }
                // SAFETY: the kernel ended the path with a zero byte.
                checked(unsafe { libc::chdir(folder.as_ptr().cast()) }).map(drop)
            }
            Self::Ruleset(ruleset) => {
                rustix::thread::set_no_new_privs(true)?;
                // SAFETY: the call takes an open descriptor and flags, and touches no memory.
                checked(unsafe {
                    libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0)
                })
                .map(drop)
            }
        }
    }
}

/// Landlock has only allow rules, and a rule covers everything below its path. So this allows the
/// siblings of each read-only folder and of its ancestors.
fn ruleset(policy: &Policy) -> anyhow::Result<OwnedFd> {
    let rights = AccessFs::from_write(ABI::V3);
    let mut ruleset = Ruleset::default().handle_access(rights)?.create()?;
    let mut granted = policy.writable.clone();
    siblings(Path::new("/"), &policy.read_only, &mut granted);
    for path in granted {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(file) = rustix::fs::open(&path, flags, Mode::empty()).map(File::from) else {
            continue;
        };
        let kind = file.metadata()?.file_type();
        let rights = if kind.is_dir() { rights } else { rights & AccessFs::from_file(ABI::V3) };
        if !kind.is_symlink() {
            (&mut ruleset).add_rule(PathBeneath::new(file, rights))?;
        }
    }
    Option::from(ruleset).context("this kernel does not offer it")
}

fn siblings(folder: &Path, read_only: &[PathBuf], found: &mut Vec<PathBuf>) {
    if read_only.iter().any(|path| path == folder) {
        return;
    }
    let mut ancestors: Vec<_> = read_only
        .iter()
        .filter_map(|path| Some(folder.join(path.strip_prefix(folder).ok()?.iter().next()?)))
        .collect();
    ancestors.dedup();
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    found.extend(entries.map(|entry| entry.path()).filter(|path| !ancestors.contains(path)));
    for next in &ancestors {
        siblings(next, read_only, found);
    }
}
