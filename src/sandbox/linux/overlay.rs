//! Works out the mounts that put folders under a throwaway layer.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::mount::{self, Mount};
use crate::sandbox::Policy;

/// In bytes. Beside a mount point, a larger file is read-only instead of being copied.
const LARGEST_COPY: u64 = 1 << 20;

pub struct Overlay {
    scratch: PathBuf,
    mount_points: Vec<PathBuf>,
    /// To be applied in order, in a new mount namespace, with `scratch` as the current folder.
    pub mounts: Vec<Mount>,
    /// Each covered folder with the folder that takes its writes, outer ones first.
    pub uppers: Vec<(PathBuf, PathBuf)>,
}

impl Overlay {
    /// Makes the layer's folders in `scratch`. Its cost does not depend on the size of the workspace.
    pub fn prepare(policy: &Policy, scratch: &Path) -> io::Result<Self> {
        let mut overlay = Self {
            scratch: scratch.to_owned(),
            mount_points: mount::mount_points()?,
            mounts: vec![Mount::stop_propagation()],
            uppers: Vec::new(),
        };
        // Each tree is built aside and moved in place last, while its sources can still be reached.
        let mut moves = Vec::new();
        for (number, root) in policy.read_only.iter().enumerate() {
            let merged = scratch.join(format!("merged-{number}"));
            fs::create_dir(&merged)?;
            overlay.cover(root, &merged)?;
            for path in &policy.writable {
                if let Ok(inside) = path.strip_prefix(root) {
                    overlay.mounts.push(Mount::bind(path, &merged.join(inside)));
                }
            }
            moves.push(Mount::moved(&merged, root));
        }
        overlay.mounts.extend(moves);
        Ok(overlay)
    }

    fn cover(&mut self, folder: &Path, target: &Path) -> io::Result<()> {
        let number = self.uppers.len();
        let part = |name: &str| self.scratch.join(format!("{name}-{number}"));
        let upper = part("upper");
        fs::create_dir(&upper)?;
        let mode = fs::metadata(folder)?.permissions().mode();
        fs::set_permissions(&upper, Permissions::from_mode(mode | 0o700))?;
        self.uppers.push((folder.to_owned(), upper.clone()));
        if self.mount_points.iter().any(|point| point.starts_with(folder) && point != folder) {
            return self.cover_entries(folder, &upper, target);
        }
        fs::create_dir(part("work"))?;
        // Through a link, since a comma or a colon in a path would be read as a separator.
        symlink(folder, part("lower"))?;
        // Without `volatile`, unmounting would wait for the whole disk to be synced.
        let options = format!(
            "lowerdir=lower-{number},upperdir=upper-{number},workdir=work-{number},userxattr,volatile"
        );
        self.mounts.push(Mount::new("overlay", target, &options));
        Ok(())
    }

    /// The kernel refuses an overlay on a folder with a mount below it, as in a container with a
    /// volume or in an agent's sandbox. So such a folder is rebuilt, and what those mounts hide stays hidden.
    fn cover_entries(&mut self, folder: &Path, upper: &Path, target: &Path) -> io::Result<()> {
        self.mounts.push(Mount::bind(upper, target));
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name();
            let (source, copy, target) = (folder.join(&name), upper.join(&name), target.join(name));
            let Ok(metadata) = fs::symlink_metadata(&source) else { continue };
            let kind = metadata.file_type();
            if kind.is_dir() {
                fs::create_dir(&copy)?;
                self.cover(&source, &target)?;
            } else if kind.is_symlink() {
                symlink(fs::read_link(&source)?, &copy)?;
            } else if kind.is_file()
                && metadata.len() <= LARGEST_COPY
                && fs::copy(&source, &copy).is_ok()
            {
                // Build tools go by this time.
                File::open(&copy)?.set_modified(metadata.modified()?)?;
            } else if !kind.is_socket() && !kind.is_fifo() {
                File::create(&copy)?;
                self.mounts.push(Mount::bind(&source, &target).read_only());
            }
        }
        Ok(())
    }
}
