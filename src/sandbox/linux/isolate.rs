//! Gives a sealed command a disk on which all is read-only or thrown away, and a network of its own.

use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::Context;

use super::mount::{self, Detached, Mount, checked};
use super::overlay::{self, Overlay};

/// The writable file systems, each with the place where it belongs.
type Trees = Vec<(PathBuf, Detached)>;

/// Moves this process into new namespaces, and returns the folders in which it can then write.
pub fn enter(
    workspace: &[PathBuf],
    caches: &[PathBuf],
    on_disk: Option<&Path>,
) -> anyhow::Result<Vec<PathBuf>> {
    let here = env::current_dir()?;
    mount::unshare(libc::CLONE_NEWNS | libc::CLONE_NEWNET | libc::CLONE_NEWIPC)
        .and_then(|()| Mount::stop_propagation().apply())
        .context("cannot make its namespaces")?;
    let trees = on_disk
        .and_then(|scratch| build(workspace, caches, scratch).ok())
        .map_or_else(|| build(workspace, caches, in_memory(workspace)?), Ok)
        .context("cannot mount an overlay on the workspace")?;
    let private = attach(trees).context("cannot make the disk read-only")?;
    env::set_current_dir(here)?;
    // An agent's sandbox may forbid this. There is then no loopback either.
    let _ = start_loopback();
    Ok(private)
}

fn build(workspace: &[PathBuf], caches: &[PathBuf], scratch: &Path) -> io::Result<Trees> {
    let mut overlay = Overlay::new(scratch, [workspace, caches].concat())?;
    env::set_current_dir(&overlay.staging)?;
    let (tmp, dev) = (scratch.join("tmp"), overlay.staging.join("dev"));
    fs::create_dir_all(&tmp)?;
    fs::set_permissions(&tmp, fs::Permissions::from_mode(0o1777))?;
    make_devices(&dev)?;
    let mut trees =
        vec![("/tmp".into(), Detached::copy(&tmp)?), ("/dev".into(), Detached::copy(&dev)?)];
    let prepared = workspace.iter().map(|root| overlay.prepare(root));
    let prepared: Vec<_> = prepared.collect::<io::Result<_>>()?;
    for (folder, upper) in &overlay.uppers {
        overlay::drop_outdated(folder, upper)?;
    }
    for (root, tree) in workspace.iter().zip(prepared) {
        tree.mounts.iter().try_for_each(Mount::apply)?;
        trees.push((root.clone(), Detached::copy(&tree.merged)?));
    }
    // A cache that cannot be covered stays read-only. Others may delete parts of `/var/tmp` meanwhile.
    for root in caches {
        if let Ok(tree) = overlay.prepare(root)
            && let Some((first, parts)) = tree.mounts.split_first()
            && first.apply().is_ok()
        {
            parts.iter().for_each(|part| drop(part.apply()));
            trees.push((root.clone(), Detached::copy(&tree.merged)?));
        }
    }
    Ok(trees)
}

/// For where no folder on disk can hold the layer, as in an agent's read-only sandbox.
fn in_memory(workspace: &[PathBuf]) -> io::Result<&'static Path> {
    let is_free = |place: &&Path| !workspace.iter().any(|root| root.starts_with(place));
    let place = ["/dev/shm", "/tmp"].map(Path::new).into_iter().find(is_free);
    let scratch = place.ok_or(io::ErrorKind::NotFound)?;
    Mount::new("tmpfs", scratch, "").apply().map(|()| scratch)
}

/// Makes all read-only but `trees`, and returns their places.
fn attach(mut trees: Trees) -> io::Result<Vec<PathBuf>> {
    // This fails in a container that hides parts of `/proc`. The old one then shows other processes.
    let _ = Mount::new("proc", "/proc", "").apply();
    mount::restrict(c"/", mount::READ_ONLY | mount::NO_DEVICES)?;
    // Outer ones first.
    trees.sort_by(|(place, _), (other, _)| place.cmp(other));
    let mut places = Vec::new();
    for (place, tree) in trees {
        // A workspace may lie in the `/tmp` that has just been replaced.
        fs::create_dir_all(&place)?;
        tree.attach(&place)?;
        places.push(place);
    }
    Ok(places)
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
