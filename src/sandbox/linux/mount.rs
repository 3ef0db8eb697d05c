//! The system calls for namespaces and mounts. What runs between `fork` and `exec` is prepared
//! beforehand, so that it does not allocate.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, io, ptr};

use libc::{c_int, c_long, c_uint, c_ulong};
use rustix::fs::{Mode, OFlags};
use rustix::process::{getegid, geteuid};

// From `linux/mount.h`. The C libraries do not all have them.
pub const READ_ONLY: u64 = 0x1;
pub const NO_DEVICES: u64 = 0x4;
const RECURSIVE: c_uint = 0x8000;
const OPEN_TREE_CLONE: c_uint = 0x1;
const MOVE_MOUNT_F_EMPTY_PATH: c_uint = 0x4;
const MOVE_MOUNT_T_SYMLINKS: c_uint = 0x10;

pub fn checked(result: impl Into<c_long>) -> io::Result<c_long> {
    let result = result.into();
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// No path from the kernel has a zero byte. One that had would become empty, and fail its call.
pub fn c_string(text: impl AsRef<OsStr>) -> CString {
    CString::new(text.as_ref().as_bytes()).unwrap_or_default()
}

/// The user and the group, each mapped to itself.
pub struct IdMaps([String; 2]);

impl IdMaps {
    pub fn current() -> Self {
        Self([geteuid().as_raw(), getegid().as_raw()].map(|id| format!("{id} {id} 1")))
    }

    /// Enters new namespaces, inside a new user namespace unless this process is privileged.
    pub fn unshare(&self, kinds: c_int) -> io::Result<()> {
        unshare(kinds).or_else(|_| {
            unshare(kinds | libc::CLONE_NEWUSER)?;
            for (file, text) in [
                (c"/proc/self/setgroups", "deny"),
                (c"/proc/self/uid_map", &self.0[0]),
                (c"/proc/self/gid_map", &self.0[1]),
            ] {
                let file = rustix::fs::open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
                rustix::io::write(file, text.as_bytes())?;
            }
            Ok(())
        })
    }
}

pub fn unshare(kinds: c_int) -> io::Result<()> {
    // SAFETY: the call touches no memory, and no caller unshares the table of descriptors.
    checked(unsafe { libc::unshare(kinds) }).map(drop)
}

pub struct Mount {
    source: CString,
    target: CString,
    flags: c_ulong,
    options: CString,
    read_only: bool,
}

impl Mount {
    /// A new file system of this type.
    pub fn new(kind: &str, target: impl AsRef<Path>, options: &str) -> Self {
        Self { options: c_string(options), ..Self::with_flags(kind.as_ref(), target.as_ref(), 0) }
    }

    pub fn bind(source: &Path, target: &Path) -> Self {
        Self::with_flags(source, target, libc::MS_BIND | libc::MS_REC)
    }

    pub fn moved(source: &Path, target: &Path) -> Self {
        Self::with_flags(source, target, libc::MS_MOVE)
    }

    /// Keeps later mounts from showing in the namespace that this one was copied from.
    pub fn stop_propagation() -> Self {
        Self::with_flags("none".as_ref(), "/".as_ref(), libc::MS_SLAVE | libc::MS_REC)
    }

    fn with_flags(source: &Path, target: &Path, flags: c_ulong) -> Self {
        let (source, target) = (c_string(source), c_string(target));
        Self { source, target, flags, options: CString::default(), read_only: false }
    }

    pub fn read_only(self) -> Self {
        Self { read_only: true, ..self }
    }

    pub fn apply(&self) -> io::Result<()> {
        let (source, target) = (self.source.as_ptr(), self.target.as_ptr());
        let kind = if self.flags == 0 { source } else { ptr::null() };
        let options = self.options.as_ptr().cast();
        // SAFETY: each pointer is null, or a string that outlives the call.
        checked(unsafe { libc::mount(source, target, kind, self.flags, options) })?;
        if self.read_only { restrict(&self.target, READ_ONLY) } else { Ok(()) }
    }
}

/// Sets attributes on the mount at `path`, and on all below it.
pub fn restrict(path: &CStr, attributes: u64) -> io::Result<()> {
    let change: [u64; 4] = [attributes, 0, 0, 0];
    let (call, size) = (libc::SYS_mount_setattr, size_of_val(&change));
    // SAFETY: `change` has the layout of `struct mount_attr`, and the size that is given.
    checked(unsafe {
        libc::syscall(call, libc::AT_FDCWD, path.as_ptr(), RECURSIVE, change.as_ptr(), size)
    })
    .map(drop)
}

/// A copy of a tree of mounts. It is attached nowhere, so [`restrict`] does not reach it.
pub struct Detached(OwnedFd);

impl Detached {
    pub fn copy(path: &Path) -> io::Result<Self> {
        let (path, flags) =
            (c_string(path), OPEN_TREE_CLONE | RECURSIVE | libc::O_CLOEXEC as c_uint);
        // SAFETY: the path outlives the call, which returns a descriptor that nothing else owns.
        unsafe {
            let tree = libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags);
            Ok(Self(OwnedFd::from_raw_fd(checked(tree)? as c_int)))
        }
    }

    pub fn attach(self, target: &Path) -> io::Result<()> {
        let (call, tree, target) = (libc::SYS_move_mount, self.0.as_raw_fd(), c_string(target));
        let flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS;
        // SAFETY: both strings outlive the call.
        checked(unsafe {
            libc::syscall(call, tree, c"".as_ptr(), libc::AT_FDCWD, target.as_ptr(), flags)
        })
        .map(drop)
    }
}

pub fn mount_points() -> io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/self/mountinfo")?;
    let lines = table.split(|&byte| byte == b'\n');
    Ok(lines.filter_map(|line| line.split(|&byte| byte == b' ').nth(4)).map(unescape).collect())
}

pub fn has_below(mount_points: &[PathBuf], folder: &Path) -> bool {
    mount_points.iter().any(|point| point.starts_with(folder) && point != folder)
}

/// The kernel writes a space, a tab, a line end and a backslash as a backslash and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        path.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mount_point_may_have_spaces_and_backslashes() {
        assert_eq!(super::unescape(br"/my\040app/a\134040").as_os_str(), r"/my app/a\040");
    }
}
