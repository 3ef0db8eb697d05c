//! Bubblewrap and Landlock, each reduced to file descriptors that a child can enter.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use landlock::{ABI, AccessFs, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr};
use rustix::fs::{Mode, OFlags};

use super::{Bounds, Method};

#[derive(Clone)]
pub struct Cell(Arc<Door>);

enum Door {
    /// In the order in which they are entered.
    Namespaces(Vec<File>),
    Ruleset(OwnedFd),
}

impl Cell {
    pub fn build(method: Method, bounds: &Bounds) -> anyhow::Result<Self> {
        let cell = Self(Arc::new(match method {
            Method::Bubblewrap => Door::Namespaces(namespaces(bounds)?),
            Method::Landlock => Door::Ruleset(ruleset(bounds)?),
        }));
        cell.try_out(&bounds.read_only[0])?;
        Ok(cell)
    }

    pub fn apply(&self, command: &mut Command) {
        let door = Arc::clone(&self.0);
        // SAFETY: `enter` only makes system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(move || door.enter()) };
    }

    /// Has a confined process try to create a file. It has no name, so even success changes nothing.
    fn try_out(&self, workspace: &Path) -> anyhow::Result<()> {
        let folder = CString::new(workspace.as_os_str().as_bytes())?;
        let write =
            move || match rustix::fs::open(&folder, OFlags::TMPFILE | OFlags::WRONLY, Mode::WUSR) {
                Ok(_) => Err(io::Error::from_raw_os_error(libc::EEXIST)),
                Err(_) => Ok(()),
            };
        let mut trial = Command::new("/bin/sh");
        self.apply(trial.args(["-c", ":"]).env_clear().stdin(Stdio::null()));
        // SAFETY: `write` makes one system call, on a string that was made before the fork.
        match unsafe { trial.pre_exec(write) }.status() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                bail!("a write got through")
            }
            status => ensure!(status.context("cannot enter it")?.success(), "nothing runs in it"),
        }
        Ok(())
    }
}

impl Door {
    fn enter(&self) -> io::Result<()> {
        let checked = |result: libc::c_long| {
            if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
        };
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
                checked(unsafe { libc::chdir(folder.as_ptr().cast()) }.into())
            }
            Self::Ruleset(ruleset) => {
                rustix::thread::set_no_new_privs(true)?;
                // SAFETY: the call takes an open descriptor and flags, and touches no memory.
                checked(unsafe {
                    libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0)
                })
            }
        }
    }
}

/// Has `bwrap` set up the mounts around a shell that only says who it is, and keeps that shell's
/// namespaces. Running the agent under `bwrap` itself would not do: it dies of Ctrl-C, passes on no
/// signal, and turns death by a signal into an exit status.
fn namespaces(bounds: &Bounds) -> anyhow::Result<Vec<File>> {
    let mut bwrap = Command::new("bwrap");
    bwrap.args(["--dev-bind", "/", "/"]);
    for (flag, paths) in [("--ro-bind", &bounds.read_only), ("--bind", &bounds.writable)] {
        for path in paths {
            bwrap.arg(flag).args([path, path]);
        }
    }
    bwrap.args(["/bin/sh", "-c", "echo $$; read -r end"]).env_remove("ENV").env_remove("BASH_ENV");
    bwrap.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut shell = match bwrap.spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!("`bwrap` is not installed"),
        shell => shell.context("cannot start `bwrap`")?,
    };
    let mut said = String::new();
    BufReader::new(shell.stdout.take().context("no pipe")?).read_line(&mut said)?;
    let namespaces = said.trim().parse::<u32>().map(namespaces_of);
    let complaint = shell.wait_with_output()?.stderr;
    match namespaces {
        Ok(namespaces) => namespaces.context("cannot open its namespaces"),
        Err(_) => bail!("{}", String::from_utf8_lossy(&complaint).trim()),
    }
}

fn namespaces_of(process: u32) -> io::Result<Vec<File>> {
    let mut namespaces = Vec::new();
    for kind in ["user", "mnt"] {
        let theirs = File::open(format!("/proc/{process}/ns/{kind}"))?;
        // For root, `bwrap` makes no user namespace.
        if theirs.metadata()?.ino() != fs::metadata(format!("/proc/self/ns/{kind}"))?.ino() {
            namespaces.push(theirs);
        }
    }
    Ok(namespaces)
}

/// Landlock only grants, and a grant covers all that is below it. So this grants everything that
/// branches off the way down to the read-only folders.
fn ruleset(bounds: &Bounds) -> anyhow::Result<OwnedFd> {
    let rights = AccessFs::from_write(ABI::V3);
    let mut ruleset = Ruleset::default().handle_access(rights)?.create()?;
    let mut granted = bounds.writable.clone();
    branches(Path::new("/"), &bounds.read_only, &mut granted);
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

fn branches(folder: &Path, read_only: &[PathBuf], found: &mut Vec<PathBuf>) {
    if read_only.iter().any(|path| path == folder) {
        return;
    }
    let mut onward: Vec<_> = read_only
        .iter()
        .filter_map(|path| Some(folder.join(path.strip_prefix(folder).ok()?.iter().next()?)))
        .collect();
    onward.dedup();
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    found.extend(entries.map(|entry| entry.path()).filter(|path| !onward.contains(path)));
    for next in &onward {
        branches(next, read_only, found);
    }
}
