//! The folder on disk that holds a throwaway layer.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::ledger::Store;
use crate::storage;
use crate::text;

const PREFIX: &str = "gov-layer-";
/// Made once the folder is locked, so a folder that has it and no lock was left by a killed process.
const LOCKED: &str = "locked";
/// A conversation may stay read-only for ever, so the layer of its tries goes when it lies unused.
const LONGEST_UNUSED: Duration = Duration::from_secs(24 * 3600);

/// Deleted when it is dropped, unless it is a session's.
pub struct Scratch {
    pub folder: PathBuf,
    is_kept: bool,
    _lock: File,
}

impl Scratch {
    /// A new folder in each place that takes one, best first. A layer cannot lie inside what it covers.
    pub fn candidates(covered: &[PathBuf]) -> impl Iterator<Item = Self> {
        places(covered).filter_map(|place| Self::create(&place).ok())
    }

    /// The folder that the tries of `session` share. `None` if another is using it, or no place takes it.
    pub fn of_session(session: &str, covered: &[PathBuf]) -> Option<Self> {
        let (folder, lock) = places(covered).find_map(|place| {
            remove_abandoned(&place);
            let folder = session_folder(&place, session);
            open_own(&folder).ok().map(|lock| (folder, lock))
        })?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            text::tell("another `gov try` is using this phase's layer, so this one has its own");
            return None;
        }
        Some(Self { folder, is_kept: true, _lock: lock })
    }

    fn create(place: &Path) -> io::Result<Self> {
        remove_abandoned(place);
        let mut builder = tempfile::Builder::new();
        let made =
            builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir_in(place)?;
        let lock = File::open(made.path())?;
        lock.lock()?;
        File::create(made.path().join(LOCKED))?;
        Ok(Self { folder: made.keep(), is_kept: false, _lock: lock })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.is_kept {
            discard(&self.folder);
        }
    }
}

/// Deletes what the tries of `session` have written.
pub fn discard_layer(session: &str) {
    let folders = places(&[]).map(|place| session_folder(&place, session));
    folders.filter(|folder| is_own(folder)).for_each(|folder| discard(&folder));
}

pub fn is_layer(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

fn places(covered: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let own = Store::locate().ok().map(|store| store.root().to_owned());
    let places = own.into_iter().chain(["/var/tmp".into(), std::env::temp_dir()]);
    places
        .filter_map(|place| place.canonicalize().ok())
        .filter(|place| !covered.iter().any(|root| place.starts_with(root)))
}

fn session_folder(place: &Path, session: &str) -> PathBuf {
    place.join(format!("{PREFIX}of-{session}"))
}

/// In a shared place, someone else may have made a folder or a link of that name.
fn is_own(folder: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    folder.symlink_metadata().is_ok_and(|it| it.is_dir() && it.uid() == user)
}

/// Also marks the folder as used, which fails where it is read-only.
fn open_own(folder: &Path) -> io::Result<File> {
    let _ = DirBuilder::new().mode(0o700).create(folder);
    if !is_own(folder) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let file = File::open(folder)?;
    file.set_modified(SystemTime::now()).map(|()| file)
}

fn remove_abandoned(place: &Path) {
    let is_unused = |folder: &Path| {
        let age = storage::age(folder);
        age.is_some_and(|age| age > LONGEST_UNUSED)
    };
    let entries = fs::read_dir(place).into_iter().flatten().flatten();
    for folder in entries.filter(|entry| is_layer(&entry.file_name())).map(|entry| entry.path()) {
        if is_own(&folder)
            && (folder.join(LOCKED).exists() || is_unused(&folder))
            && let Ok(lock) = File::open(&folder)
            && lock.try_lock().is_ok()
        {
            let _ = remove(&folder);
        }
    }
}

fn discard(folder: &Path) {
    if let Err(error) = remove(folder) {
        let folder = folder.display();
        text::tell(format_args!("cannot delete the throwaway layer {folder}: {error}"));
    }
}

/// Removes whatever is at `path`. The kernel leaves a folder with no permissions in each layer, and so may a test.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => {}
        Ok(_) => return fs::remove_file(path),
        Err(_) => return Ok(()),
    }
    fs::remove_dir_all(path).or_else(|_| {
        let mut folders = vec![path.to_owned()];
        while let Some(next) = folders.pop() {
            let _ = fs::set_permissions(&next, Permissions::from_mode(0o700));
            let entries = fs::read_dir(&next).into_iter().flatten().flatten();
            let below = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
            folders.extend(below.map(|entry| entry.path()));
        }
        fs::remove_dir_all(path)
    })
}
