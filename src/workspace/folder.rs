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
use serde::{Deserialize, Serialize};

use super::snapshot::StatInfo;
use super::tree::RelPath;
use crate::storage::OsText;

const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC);

/// The result of `lstat`.
#[derive(Clone, Copy)]
pub struct Metadata {
    pub kind: FileType,
    pub mode: u32,
    pub owner: (u32, u32),
    pub device: u64,
    /// The number of hard links.
    pub links: u64,
    pub stat: StatInfo,
}

impl From<Stat> for Metadata {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types vary with the platform")]
    fn from(stat: Stat) -> Self {
        Self {
            kind: FileType::from_raw_mode(stat.st_mode),
            mode: stat.st_mode as u32 & 0o7777,
            owner: (stat.st_uid, stat.st_gid),
            device: stat.st_dev as u64,
            links: stat.st_nlink as u64,
            stat: StatInfo {
                inode: stat.st_ino as u64,
                size: stat.st_size as u64,
                modified: nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
                changed: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            },
        }
    }
}

fn nanos(seconds: i64, nanos: i64) -> i64 {
    seconds.wrapping_mul(1_000_000_000).wrapping_add(nanos)
}

/// What stays the same when a folder is renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FolderId {
    device: u64,
    pub inode: u64,
    born: Option<i64>,
}

/// When a folder was created, in nanoseconds since 1970. `Metadata::created` cannot tell that with musl.
pub fn created(folder: &Path) -> Option<i64> {
    Folder::root(folder).ok()?.born(b".")
}

impl FolderId {
    pub fn of(path: &Path) -> Option<Self> {
        let folder = Folder::root(path).ok()?;
        let meta = folder.metadata().ok()?;
        Some(Self { device: meta.device, inode: meta.stat.inode, born: folder.born(b".") })
    }

    /// A device's number may change at a reboot, so it counts only where there is no birth time.
    pub fn is(self, path: &Path) -> bool {
        Self::of(path).is_some_and(|now| {
            (now.inode, now.born) == (self.inode, self.born)
                && (self.born.is_some() || now.device == self.device)
        })
    }
}

pub fn mode(bits: u32) -> Mode {
    Mode::from_raw_mode(bits as RawMode)
}

/// What to do when the mode of the user's own file or folder forbids reading it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnDenied {
    Fail,
    /// Change the mode temporarily, so that an agent's `chmod 000` cannot prevent a revert.
    Chmod,
}

pub struct Folder {
    pub fd: OwnedFd,
    /// The mode to put back.
    old_mode: Option<u32>,
}

impl Drop for Folder {
    fn drop(&mut self) {
        if let Some(bits) = self.old_mode {
            let _ = fs::fchmod(&self.fd, mode(bits));
        }
    }
}

impl Folder {
    pub fn root(path: &Path) -> io::Result<Self> {
        let fd = fs::open(path, READ | OFlags::DIRECTORY, Mode::empty())?;
        Ok(Self { fd, old_mode: None })
    }

    /// The folder at `path` below this one, or `None` if a component of it is not a folder.
    pub fn descend(&self, path: &RelPath) -> io::Result<Option<Self>> {
        let mut folder = Self { fd: self.fd.try_clone()?, old_mode: None };
        for name in path.names() {
            match folder.lstat(name)? {
                Some(meta) if meta.kind.is_dir() => {
                    folder = folder.folder(name, &meta, OnDenied::Chmod)?;
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(folder))
    }

    pub fn lstat(&self, name: &[u8]) -> io::Result<Option<Metadata>> {
        match fs::statat(&self.fd, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            stat => Ok(Some(stat?.into())),
        }
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        Ok(fs::fstat(&self.fd)?.into())
    }

    /// When `name` was created, in nanoseconds since 1970, if the file system records that.
    #[cfg(target_os = "linux")]
    pub fn born(&self, name: &[u8]) -> Option<i64> {
        let wanted = fs::StatxFlags::BTIME;
        let found = fs::statx(&self.fd, name, AtFlags::SYMLINK_NOFOLLOW, wanted).ok()?;
        let born = nanos(found.stx_btime.tv_sec, found.stx_btime.tv_nsec.into());
        (found.stx_mask & wanted.bits() != 0 && born > 0).then_some(born)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn born(&self, name: &[u8]) -> Option<i64> {
        let found = fs::statat(&self.fd, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        Some(nanos(found.st_birthtime, found.st_birthtime_nsec)).filter(|born| *born > 0)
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

    pub fn folder(&self, name: &[u8], meta: &Metadata, denied: OnDenied) -> io::Result<Self> {
        let old_mode = self.make_readable(name, meta, 0o500, denied);
        let flags = READ | OFlags::DIRECTORY | OFlags::NOFOLLOW;
        Ok(Self { fd: fs::openat(&self.fd, name, flags, Mode::empty())?, old_mode })
    }

    pub fn file(&self, name: &[u8], meta: &Metadata, denied: OnDenied) -> io::Result<File> {
        let old_mode = self.make_readable(name, meta, 0o400, denied);
        // Without NONBLOCK, a file that has just become a pipe would hang the scan.
        let flags = READ | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let fd = fs::openat(&self.fd, name, flags, Mode::empty())?;
        if let Some(bits) = old_mode {
            fs::fchmod(&fd, mode(bits))?;
        }
        Ok(fd.into())
    }

    pub fn link(&self, name: &[u8]) -> io::Result<OsText> {
        Ok(OsText(OsString::from_vec(fs::readlinkat(&self.fd, name, Vec::new())?.into_bytes())))
    }

    fn make_readable(
        &self,
        name: &[u8],
        meta: &Metadata,
        needed: u32,
        denied: OnDenied,
    ) -> Option<u32> {
        let changed = denied == OnDenied::Chmod
            && meta.mode & needed != needed
            && fs::chmodat(&self.fd, name, mode(meta.mode | needed), AtFlags::empty()).is_ok();
        changed.then_some(meta.mode)
    }
}

/// Reaches paths below a folder. It keeps the last parent open, since sorted paths mostly share theirs.
pub struct Cursor<'a> {
    root: &'a Folder,
    open: Option<(RelPath, Folder)>,
}

impl<'a> Cursor<'a> {
    pub fn new(root: &'a Folder) -> Self {
        Self { root, open: None }
    }

    /// The folder that holds `path`, if there is one.
    pub fn parent(&mut self, path: &RelPath) -> io::Result<Option<&Folder>> {
        let parent = path.parent();
        if self.open.as_ref().is_none_or(|(open, _)| *open != parent) {
            // Closing it first puts its mode back.
            self.open = None;
            self.open = self.root.descend(&parent)?.map(|folder| (parent, folder));
        }
        Ok(self.open.as_ref().map(|(_, folder)| folder))
    }

    /// What is at `path`, and the folder that holds it.
    pub fn lstat(&mut self, path: &RelPath) -> io::Result<Option<(&Folder, Metadata)>> {
        let Some(folder) = self.parent(path)? else { return Ok(None) };
        Ok(folder.lstat(path.name())?.map(|meta| (folder, meta)))
    }

    /// The first of `places` that has this inode.
    pub fn find_inode<'p>(
        &mut self,
        places: impl IntoIterator<Item = &'p RelPath>,
        inode: u64,
    ) -> io::Result<Option<(&'p RelPath, Metadata)>> {
        // Folders may have been moved since the last call.
        self.open = None;
        for place in places {
            if let Some((_, meta)) = self.lstat(place)?.filter(|(_, it)| it.stat.inode == inode) {
                return Ok(Some((place, meta)));
            }
        }
        Ok(None)
    }
}
