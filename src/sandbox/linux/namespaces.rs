//! Keeps the namespaces of a short-lived process open, for a child to enter later.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, bail};

use super::mount::{IdMaps, Mount};
use crate::sandbox::Policy;

/// Whether a child can mount in namespaces of its own. Ubuntu lets it make them, and then allows it nothing.
pub fn has_namespaces() -> Option<bool> {
    let (ids, mount) = (IdMaps::current(), Mount::stop_propagation());
    let mut trial = Command::new("/bin/sh");
    // SAFETY: the closure only makes system calls, on strings that were made before the fork.
    unsafe {
        trial.pre_exec(move || {
            let entered = ids.unshare(libc::CLONE_NEWNS).and_then(|()| mount.apply());
            libc::_exit(entered.is_err().into())
        })
    };
    trial.status().ok().map(|status| status.success())
}

/// Runs `bwrap` around a shell that only prints its process id, and keeps that shell's
/// namespaces. Running the agent under `bwrap` itself does not work: it dies of Ctrl-C, passes on no
/// signal, and turns death by a signal into an exit status.
pub fn of_bubblewrap(policy: &Policy) -> anyhow::Result<Vec<File>> {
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
    let namespaces = pid.trim().parse::<u32>().map(of_process);
    let stderr = shell.wait_with_output()?.stderr;
    match namespaces {
        Ok(namespaces) => namespaces.context("cannot open its namespaces"),
        Err(_) => bail!("{}", String::from_utf8_lossy(&stderr).trim()),
    }
}

pub fn of_process(process: u32) -> io::Result<Vec<File>> {
    let mut namespaces = Vec::new();
    for kind in ["user", "mnt"] {
        let theirs = File::open(format!("/proc/{process}/ns/{kind}"))?;
        // Root needs no user namespace.
        if theirs.metadata()?.ino() != fs::metadata(format!("/proc/self/ns/{kind}"))?.ino() {
            namespaces.push(theirs);
        }
    }
    Ok(namespaces)
}
