//! Works out the mounts that put folders under a throwaway layer.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::mount::{self, Mount};
use super::scratch;
use crate::sandbox::short_hash;

/// In bytes. Beside a mount point, a larger file is read-only instead of being copied.
const LARGEST_COPY: u64 = 1 << 20;

pub struct Overlay {
    /// What was written lies here, and may be from an earlier mount.
    scratch: PathBuf,
    /// Holds what serves this mount alone. It must be the current folder when the mounts are applied.
    pub staging: PathBuf,
    mount_points: Vec<PathBuf>,
    /// The folders that are covered each by a call of its own.
    roots: Vec<PathBuf>,
    /// Each covered folder with the folder that takes its writes, outer ones first.
    pub uppers: Vec<(PathBuf, PathBuf)>,
}

/// A covered folder. It is built aside, so that the sources of the others can still be reached.
pub struct Tree {
    pub merged: PathBuf,
    /// To be applied in order, in a new mount namespace.
    pub mounts: Vec<Mount>,
}

impl Overlay {
    pub fn new(scratch: &Path, roots: Vec<PathBuf>) -> io::Result<Self> {
        let staging = scratch.join("staging");
        scratch::remove(&staging)?;
        fs::create_dir(&staging)?;
        let (scratch, mount_points) = (scratch.to_owned(), mount::mount_points()?);
        Ok(Self { scratch, staging, mount_points, roots, uppers: Vec::new() })
    }

    /// Makes the folders for one of the roots. Its cost does not depend on that one's size.
    pub fn prepare(&mut self, root: &Path) -> io::Result<Tree> {
        let merged = self.staging.join(format!("merged-{}", short_hash(root)));
        fs::create_dir(&merged)?;
        let mut mounts = Vec::new();
        self.cover(root, &merged, &mut mounts)?;
        Ok(Tree { merged, mounts })
    }

    fn cover(&mut self, folder: &Path, target: &Path, mounts: &mut Vec<Mount>) -> io::Result<()> {
        let name = short_hash(folder);
        let upper = self.scratch.join(format!("upper-{name}"));
        fs::create_dir_all(&upper)?;
        let mode = fs::metadata(folder)?.permissions().mode();
        fs::set_permissions(&upper, Permissions::from_mode(mode | 0o700))?;
        self.uppers.push((folder.to_owned(), upper.clone()));
        if mount::has_below(&self.mount_points, folder) {
            mounts.push(Mount::bind(&upper, target));
            return self.cover_entries(folder, &upper, target, mounts);
        }
        fs::create_dir(self.staging.join(format!("work-{name}")))?;
        // Through a link, since a comma or a colon in a path would be read as a separator.
        symlink(folder, self.staging.join(format!("lower-{name}")))?;
        // Without `volatile`, unmounting would wait for the whole disk to be synced. With an index,
        // the kernel would refuse an upper folder that it has not yet let go of.
        let options = format!(
            "lowerdir=lower-{name},upperdir=../upper-{name},workdir=work-{name},userxattr,volatile,index=off"
        );
        mounts.push(Mount::new("overlay", target, &options));
        Ok(())
    }

    /// The kernel refuses an overlay on a folder with a mount below it, as in a container with a
    /// volume or in an agent's sandbox. So such a folder is rebuilt, and what those mounts hide stays hidden.
    fn cover_entries(
        &mut self,
        folder: &Path,
        upper: &Path,
        target: &Path,
        mounts: &mut Vec<Mount>,
    ) -> io::Result<()> {
        let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
        let names: Vec<OsString> = names.collect::<io::Result<_>>()?;
        drop_deleted(&names, upper)?;
        for name in names {
            let (source, copy, target) =
                (folder.join(&name), upper.join(&name), target.join(&name));
            let Ok(metadata) = fs::symlink_metadata(&source) else { continue };
            if !metadata.is_dir() {
                mounts.extend(stand_in(&source, &metadata, &copy, &target)?);
                continue;
            }
            if !copy.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                scratch::remove(&copy)?;
                fs::create_dir(&copy)?;
            }
            let is_readable = fs::read_dir(&source).is_ok();
            if is_readable && !self.roots.contains(&source) && !scratch::is_layer(&name) {
                match self.cover(&source, &target, mounts) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    covered => covered?,
                }
            }
        }
        Ok(())
    }
}

/// Drops from a rebuilt folder the copies of what has since been deleted, and notes the `names` that there are now.
fn drop_deleted(names: &[OsString], upper: &Path) -> io::Result<()> {
    let (list, now) = (upper.with_extension("names"), BTreeSet::from_iter(names));
    for name in fs::read(&list).unwrap_or_default().split(|byte| *byte == b'/') {
        let name = OsStr::from_bytes(name).to_owned();
        if !name.is_empty() && !now.contains(&name) {
            scratch::remove(&upper.join(name))?;
        }
    }
    fs::write(list, names.join("/".as_ref()).as_bytes())
}

/// Puts a copy of a file in a rebuilt folder, or gives the mount that shows the file itself.
fn stand_in(
    source: &Path,
    metadata: &Metadata,
    copy: &Path,
    target: &Path,
) -> io::Result<Option<Mount>> {
    let kind = metadata.file_type();
    let is_small = kind.is_file() && metadata.len() <= LARGEST_COPY;
    let is_current = copy.symlink_metadata().is_ok_and(|copy| !is_newer(metadata, &copy));
    let is_readable = is_small && File::open(source).is_ok();
    if kind.is_socket() || kind.is_fifo() || is_current && (is_readable || kind.is_symlink()) {
        return Ok(None);
    }
    scratch::remove(copy)?;
    if kind.is_symlink() {
        symlink(fs::read_link(source)?, copy)?;
    } else if is_readable && fs::copy(source, copy).is_ok() {
        // Build tools go by this time.
        File::open(copy)?.set_modified(metadata.modified()?)?;
    } else {
        File::create(copy)?;
        return Ok(Some(Mount::bind(source, target).read_only()));
    }
    Ok(None)
}

/// Drops from `upper` each file that has since been changed in `folder`, so that a person's later
/// save shows. The folders of build products are large, and nobody saves in them.
pub fn drop_outdated(folder: &Path, upper: &Path) -> io::Result<()> {
    for entry in fs::read_dir(upper).into_iter().flatten().flatten() {
        let real_path = folder.join(entry.file_name());
        let Ok(real) = real_path.symlink_metadata() else { continue };
        let layered = entry.metadata()?;
        if real.is_dir() && layered.is_dir() {
            if !real_path.ends_with("node_modules") && !real_path.join("CACHEDIR.TAG").exists() {
                drop_outdated(&real_path, &entry.path())?;
            }
        } else if is_newer(&real, &layered) {
            scratch::remove(&entry.path())?;
        }
    }
    Ok(())
}

fn is_newer(file: &Metadata, other: &Metadata) -> bool {
    // The marks of deleted files are links to one device, whose change time moves with each link.
    let changed = |it: &Metadata| match it.file_type().is_char_device() {
        true => (it.mtime(), it.mtime_nsec()),
        false => (it.ctime(), it.ctime_nsec()),
    };
    changed(file) >= changed(other)
}
