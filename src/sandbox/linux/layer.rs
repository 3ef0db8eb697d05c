//! The throwaway layer of the gathering phase.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, anyhow};
use rustix::fs::{Mode, OFlags};

use super::mount::{IdMaps, Mount, c_string};
use super::namespaces::of_process;
use super::overlay::Overlay;
use super::scratch::Scratch;
use crate::sandbox::Policy;

pub struct Layer {
    uppers: Vec<(PathBuf, PathBuf)>,
    _scratch: Scratch,
}

impl Layer {
    /// Also returns the namespaces in which it is mounted.
    pub fn mount(policy: &Policy) -> anyhow::Result<(Self, Vec<File>)> {
        let mut failure = anyhow!("there is no folder outside the workspace to keep it in");
        // Some file systems cannot hold a layer, such as NFS or another overlay.
        for scratch in Scratch::candidates(&policy.read_only) {
            match Self::mount_in(scratch, policy) {
                Ok(mounted) => return Ok(mounted),
                Err(error) => failure = anyhow!("cannot mount it in a user namespace: {error}"),
            }
        }
        Err(failure)
    }

    fn mount_in(scratch: Scratch, policy: &Policy) -> io::Result<(Self, Vec<File>)> {
        let mut overlay = Overlay::new(&scratch.folder, policy.read_only.clone())?;
        let (mut mounts, mut moves) = (vec![Mount::stop_propagation()], Vec::new());
        for root in &policy.read_only {
            let tree = overlay.prepare(root)?;
            mounts.extend(tree.mounts);
            for path in &policy.writable {
                let inside = path.strip_prefix(root).ok();
                mounts.extend(inside.map(|inside| Mount::bind(path, &tree.merged.join(inside))));
            }
            moves.push(Mount::moved(&tree.merged, root));
        }
        mounts.extend(moves);
        let ids = IdMaps::current();
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read -r end"]).env_clear().current_dir(&overlay.staging);
        // SAFETY: the closure only makes system calls, on strings that were made before the fork.
        unsafe {
            shell.pre_exec(move || {
                ids.unshare(libc::CLONE_NEWNS)?;
                mounts.iter().try_for_each(Mount::apply)
            })
        };
        let mut shell = shell.stdin(Stdio::piped()).spawn()?;
        let namespaces = of_process(shell.id());
        shell.wait()?;
        Ok((Self { uppers: overlay.uppers, _scratch: scratch }, namespaces?))
    }

    /// Where a write to `path` lands.
    pub fn upper(&self, path: &Path) -> Option<PathBuf> {
        let mut uppers = self.uppers.iter().rev();
        uppers.find_map(|(folder, upper)| Some(upper.join(path.strip_prefix(folder).ok()?)))
    }

    /// A check for a confined process: a file that it creates in `workspace` appears in the layer.
    pub fn write_check(
        &self,
        workspace: &Path,
    ) -> anyhow::Result<impl Fn() -> io::Result<()> + Send + Sync + use<>> {
        let file = workspace.join(format!(".gov-trial-{}", std::process::id()));
        let upper = c_string(self.upper(&file).context("it does not cover the workspace")?);
        let file = c_string(file);
        Ok(move || {
            rustix::fs::open(&file, OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY, Mode::WUSR)?;
            let landed = rustix::fs::stat(&upper);
            rustix::fs::unlink(&file)?;
            landed.map(drop).map_err(|_| io::Error::from_raw_os_error(libc::EEXIST))
        })
    }

    /// Copies a file that was written in the layer to the workspace.
    pub fn keep(&self, path: &Path) -> io::Result<()> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        let Some(path) = folder.zip(path.file_name()).map(|(folder, name)| folder.join(name))
        else {
            return Ok(());
        };
        let written =
            self.upper(&path).filter(|it| it.symlink_metadata().is_ok_and(|it| it.is_file()));
        written.map_or(Ok(()), |written| fs::copy(written, path).map(drop))
    }
}
