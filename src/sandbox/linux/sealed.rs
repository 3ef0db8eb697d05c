//! Runs one command so that nothing it does lasts or leaves the sandbox.
//!
//! `gov` stays outside the command's mounts, to forward signals and to delete the layer afterwards.

use std::io::{self, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{env, fs};

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::mount::{self, Detached, IdMaps, Mount, checked};
use super::overlay::Overlay;
use super::restrict;
use super::scratch::Scratch;
use crate::exit::{self, Exit};
use crate::process::{self, Signals, child};
use crate::sandbox::{Policy, cannot_seal};
use crate::text;

/// The caller must have no other thread.
pub fn run(policy: Policy, mut command: Command) -> anyhow::Result<Exit> {
    ensure!(policy.read_only[0].parent().is_some(), "the workspace is the root folder");
    let scratch = Scratch::candidates(&policy.read_only).next();
    IdMaps::current().unshare(libc::CLONE_NEWPID).context("cannot make a user namespace")?;
    let _init = Init::start()?;
    let signals = Signals::catch()?;
    let on_disk = scratch.as_ref().map(|scratch| scratch.folder.clone());
    // SAFETY: with no other thread, the child may do whatever its parent may.
    unsafe {
        command.env("TMPDIR", "/tmp").pre_exec(move || {
            if let Err(error) = seal(&policy, on_disk.as_deref()) {
                text::tell(cannot_seal(&error));
                libc::_exit(exit::GOV_FAILED.into());
            }
            Ok(())
        })
    };
    match command.spawn() {
        Ok(child) => Ok(wait(child, &signals)?),
        Err(error) => Ok(Exit::Status(child::cannot_run(command.get_program(), &error))),
    }
}

fn wait(mut child: Child, signals: &Signals) -> io::Result<Exit> {
    loop {
        if let Some(status) = child.try_wait()? {
            let code = status.code().unwrap_or_default() as u8;
            return Ok(status.signal().map_or(Exit::Status(code), Exit::Signal));
        }
        for received in signals.wait(None) {
            let signal = Signal::from_named_raw(received.signal).filter(|it| *it != Signal::CHILD);
            if let Some(signal) = signal.filter(|_| !received.from_terminal) {
                let _ = kill_process(Pid::from_child(&child), signal);
            }
            if signal == Some(Signal::TSTP) {
                process::suffer(received.signal);
                let _ = kill_process(Pid::from_child(&child), Signal::CONT);
            }
        }
    }
}

/// The first process of the new process namespace. When it ends, the kernel kills all the others.
struct Init {
    pid: Option<Pid>,
    /// It ends when this is closed, so also if `gov` is killed.
    pipe: Option<PipeWriter>,
}

impl Init {
    fn start() -> io::Result<Self> {
        let (mut reader, writer) = io::pipe()?;
        // SAFETY: there is no other thread.
        let pid = checked(unsafe { libc::fork() })?;
        if pid != 0 {
            return Ok(Self { pid: Pid::from_raw(pid as i32), pipe: Some(writer) });
        }
        drop(writer);
        // SAFETY: neither call touches memory. With the signal ignored, the kernel reaps orphans.
        unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_IGN);
            let _ = reader.read_to_end(&mut Vec::new());
            libc::_exit(0)
        }
    }
}

impl Drop for Init {
    fn drop(&mut self) {
        self.pipe = None;
        let _ = waitpid(self.pid, WaitOptions::empty());
    }
}

fn seal(policy: &Policy, on_disk: Option<&Path>) -> anyhow::Result<()> {
    let here = env::current_dir()?;
    mount::unshare(libc::CLONE_NEWNS | libc::CLONE_NEWNET | libc::CLONE_NEWIPC)
        .context("cannot make its namespaces")?;
    let scratch = match on_disk.filter(|scratch| mount_layer(policy, scratch).is_ok()) {
        Some(scratch) => scratch,
        None => {
            mount_layer_in_memory(policy).context("cannot mount an overlay on the workspace")?
        }
    };
    let private = isolate_files(policy, scratch).context("cannot make the disk read-only")?;
    env::set_current_dir(here)?;
    // An agent's sandbox may forbid this. There is then no loopback either.
    let _ = start_loopback();
    restrict::apply(&private)
}

fn mount_layer(policy: &Policy, scratch: &Path) -> io::Result<()> {
    let overlay = Overlay::prepare(policy, scratch)?;
    env::set_current_dir(scratch)?;
    overlay.mounts.iter().try_for_each(Mount::apply)
}

/// For where no folder on disk can hold the layer, as in an agent's read-only sandbox.
fn mount_layer_in_memory(policy: &Policy) -> io::Result<&'static Path> {
    let is_free = |place: &&Path| !policy.read_only.iter().any(|root| root.starts_with(place));
    let place = ["/dev/shm", "/tmp"].map(Path::new).into_iter().find(is_free);
    let scratch = place.ok_or(io::ErrorKind::NotFound)?;
    Mount::stop_propagation().apply()?;
    Mount::new("tmpfs", scratch, "").apply()?;
    mount_layer(policy, scratch).map(|()| scratch)
}

/// Makes all read-only but the layer and a new `/tmp` and `/dev`, and returns those.
fn isolate_files(policy: &Policy, scratch: &Path) -> io::Result<Vec<PathBuf>> {
    let (tmp, dev) = (scratch.join("tmp"), scratch.join("dev"));
    fs::create_dir(&tmp)?;
    fs::set_permissions(&tmp, fs::Permissions::from_mode(0o1777))?;
    make_devices(&dev)?;
    let sources = [&tmp, &dev].into_iter().chain(&policy.read_only);
    let trees: Vec<_> = sources.map(|path| Detached::copy(path)).collect::<io::Result<_>>()?;
    // This fails in a container that hides parts of `/proc`. The old one then shows other processes.
    let _ = Mount::new("proc", "/proc", "").apply();
    mount::restrict(c"/", mount::READ_ONLY | mount::NO_DEVICES)?;
    let private = [&["/tmp".into(), "/dev".into()], &policy.read_only[..]].concat();
    for (tree, target) in trees.into_iter().zip(&private) {
        // A workspace may lie in the `/tmp` that has just been replaced.
        fs::create_dir_all(target)?;
        tree.attach(target)?;
    }
    Ok(private)
}

/// A read-only mount does not stop a write to a device, so only harmless ones are there.
fn make_devices(dev: &Path) -> io::Result<()> {
    fs::create_dir(dev)?;
    Mount::new("tmpfs", dev, "mode=755").apply()?;
    for name in ["null", "zero", "full", "random", "urandom", "tty"] {
        let device = Path::new("/dev").join(name);
        if device.exists() {
            fs::File::create(dev.join(name))?;
            Mount::bind(&device, &dev.join(name)).apply()?;
        }
    }
    let links = [("fd", "/proc/self/fd"), ("ptmx", "pts/ptmx")];
    let streams = [("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2")];
    for (name, target) in links.into_iter().chain(streams) {
        symlink(target, dev.join(name))?;
    }
    fs::create_dir(dev.join("shm"))?;
    fs::create_dir(dev.join("pts"))?;
    Mount::new("devpts", dev.join("pts"), "newinstance,ptmxmode=666").apply()
}

fn start_loopback() -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    // SAFETY: all zeros is a valid request, and it outlives the call.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        checked(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request))?;
    }
    Ok(())
}
