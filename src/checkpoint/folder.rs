//! An open folder of the workspace. Every path is reached through these, one name at a time, so no
//! symbolic link is ever followed.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RawMode, Stat};
use rustix::io::Errno;

use super::snapshot::Stamp;
use super::tree::Place;
use crate::storage::OsText;

const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC);

/// What `lstat` says.
#[derive(Clone, Copy)]
pub struct Found {
    pub kind: FileType,
    pub mode: u32,
    pub owner: (u32, u32),
    pub stamp: Stamp,
}

impl From<Stat> for Found {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types vary with the platform")]
    fn from(stat: Stat) -> Self {
        let nanos =
            |seconds: i64, nanos: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(nanos);
        Self {
            kind: FileType::from_raw_mode(stat.st_mode),
            mode: stat.st_mode as u32 & 0o7777,
            owner: (stat.st_uid, stat.st_gid),
            stamp: Stamp {
                inode: stat.st_ino as u64,
                size: stat.st_size as u64,
                modified: nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
                changed: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            },
        }
    }
}

pub fn mode(bits: u32) -> Mode {
    Mode::from_raw_mode(bits as RawMode)
}

/// What to do about something of the user's own whose mode forbids reading it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Locked {
    Leave,
    /// Change the mode for as long as it takes. An agent's `chmod 000` must not put a file beyond a revert.
    Open,
}

pub struct Folder {
    pub fd: OwnedFd,
    /// The mode to put back.
    unlocked_from: Option<u32>,
}

impl Drop for Folder {
    fn drop(&mut self) {
        if let Some(bits) = self.unlocked_from {
            let _ = fs::fchmod(&self.fd, mode(bits));
        }
    }
}

impl Folder {
    pub fn root(path: &Path) -> io::Result<Self> {
        Ok(Self {
            fd: fs::open(path, READ | OFlags::DIRECTORY, Mode::empty())?,
            unlocked_from: None,
        })
    }

    /// The folder at `path` below this one, or `None` if something on the way is no folder.
    pub fn descend(&self, path: &Place) -> io::Result<Option<Self>> {
        let mut folder = Self { fd: self.fd.try_clone()?, unlocked_from: None };
        for name in path.names() {
            match folder.find(name)? {
                Some(found) if found.kind.is_dir() => {
                    folder = folder.folder(name, &found, Locked::Open)?;
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(folder))
    }

    pub fn find(&self, name: &[u8]) -> io::Result<Option<Found>> {
        match fs::statat(&self.fd, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            stat => Ok(Some(stat?.into())),
        }
    }

    /// The names in it, in byte order.
    pub fn names(&self) -> io::Result<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        for entry in fs::Dir::read_from(&self.fd)? {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            if name != b"." && name != b".." {
                names.push(name.to_vec());
            }
        }
        names.sort_unstable();
        Ok(names)
    }

    pub fn folder(&self, name: &[u8], found: &Found, locked: Locked) -> io::Result<Self> {
        let unlocked_from = self.unlock(name, found, 0o500, locked);
        let flags = READ | OFlags::DIRECTORY | OFlags::NOFOLLOW;
        Ok(Self { fd: fs::openat(&self.fd, name, flags, Mode::empty())?, unlocked_from })
    }

    pub fn file(&self, name: &[u8], found: &Found, locked: Locked) -> io::Result<File> {
        let unlocked_from = self.unlock(name, found, 0o400, locked);
        // Without NONBLOCK, a file that has just become a pipe would hang the scan.
        let flags = READ | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let fd = fs::openat(&self.fd, name, flags, Mode::empty())?;
        if let Some(bits) = unlocked_from {
            fs::fchmod(&fd, mode(bits))?;
        }
        Ok(fd.into())
    }

    pub fn link(&self, name: &[u8]) -> io::Result<OsText> {
        Ok(OsText(OsString::from_vec(fs::readlinkat(&self.fd, name, Vec::new())?.into_bytes())))
    }

    fn unlock(&self, name: &[u8], found: &Found, needed: u32, locked: Locked) -> Option<u32> {
        let unlocked = locked == Locked::Open
            && found.mode & needed != needed
            && fs::chmodat(&self.fd, name, mode(found.mode | needed), AtFlags::empty()).is_ok();
        unlocked.then_some(found.mode)
    }
}
