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

use super::{Method, Policy};

pub struct Sandbox(Arc<Handle>);

enum Handle {
    /// In the order in which they are entered.
    Namespaces(Vec<File>),
    Ruleset(OwnedFd),
}

impl Sandbox {
    pub fn build(method: Method, policy: &Policy) -> anyhow::Result<Self> {
        let sandbox = Self(Arc::new(match method {
            Method::Bubblewrap => Handle::Namespaces(namespaces(policy)?),
            Method::Landlock => Handle::Ruleset(ruleset(policy)?),
        }));
        sandbox.probe(&policy.read_only[0])?;
        Ok(sandbox)
    }

    pub fn apply(&self, command: &mut Command) {
        let handle = Arc::clone(&self.0);
        // SAFETY: `enter` only makes system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(move || handle.enter()) };
    }

    /// Checks that a confined process cannot create a file. The file has no name, so nothing is left behind.
    fn probe(&self, workspace: &Path) -> anyhow::Result<()> {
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

impl Handle {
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

/// Runs `bwrap` around a shell that only prints its process id, and keeps that shell's
/// namespaces. Running the agent under `bwrap` itself does not work: it dies of Ctrl-C, passes on no
/// signal, and turns death by a signal into an exit status.
fn namespaces(policy: &Policy) -> anyhow::Result<Vec<File>> {
    let mut bwrap = Command::new("bwrap");
    bwrap.args(["--dev-bind", "/", "/"]);
    for (flag, paths) in [("--ro-bind", &policy.read_only), ("--bind", &policy.writable)] {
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
    let mut pid = String::new();
    BufReader::new(shell.stdout.take().context("no pipe")?).read_line(&mut pid)?;
    let namespaces = pid.trim().parse::<u32>().map(namespaces_of);
    let stderr = shell.wait_with_output()?.stderr;
    match namespaces {
        Ok(namespaces) => namespaces.context("cannot open its namespaces"),
        Err(_) => bail!("{}", String::from_utf8_lossy(&stderr).trim()),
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
