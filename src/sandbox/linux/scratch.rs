//! The folder on disk that holds a throwaway layer.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::ledger::Store;

const PREFIX: &str = "gov-layer-";
/// Made once the folder is locked, so a folder that has it and no lock was left by a killed process.
const LOCKED: &str = "locked";

/// Deleted when it is dropped.
pub struct Scratch {
    pub folder: PathBuf,
    _lock: File,
}

impl Scratch {
    /// A new folder in each place that takes one, best first. A layer cannot lie inside what it covers.
    pub fn candidates(covered: &[PathBuf]) -> impl Iterator<Item = Self> {
        let own = Store::locate().ok().map(|store| store.root().to_owned());
        let places = own.into_iter().chain(["/var/tmp".into(), std::env::temp_dir()]);
        places
            .filter_map(|place| place.canonicalize().ok())
            .filter(|place| !covered.iter().any(|root| place.starts_with(root)))
            .filter_map(|place| Self::create(&place).ok())
    }

    fn create(place: &Path) -> io::Result<Self> {
        remove_abandoned(place);
        let mut builder = tempfile::Builder::new();
        let made =
            builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir_in(place)?;
        let lock = File::open(made.path())?;
        lock.lock()?;
        File::create(made.path().join(LOCKED))?;
        Ok(Self { folder: made.keep(), _lock: lock })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = remove(&self.folder) {
            let folder = self.folder.display();
            crate::text::tell(format_args!("cannot delete the throwaway layer {folder}: {error}"));
        }
    }
}

fn remove_abandoned(place: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(place).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == user)
            && entry.path().join(LOCKED).exists()
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            let _ = remove(&entry.path());
        }
    }
}

/// The kernel leaves a folder with no permissions in each layer, and so may a test.
fn remove(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder).or_else(|_| {
        let mut folders = vec![folder.to_owned()];
        while let Some(next) = folders.pop() {
            let _ = fs::set_permissions(&next, Permissions::from_mode(0o700));
            let entries = fs::read_dir(&next).into_iter().flatten().flatten();
            let below = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
            folders.extend(below.map(|entry| entry.path()));
        }
        fs::remove_dir_all(folder)
    })
}
