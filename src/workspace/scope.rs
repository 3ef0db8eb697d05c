//! Which files a checkpoint covers, and where their contents are stored.

use std::fs;
use std::path::{Path, PathBuf};

use super::snapshot::Snapshot;
use super::tree::RelPath;
use crate::storage;

/// The folder in `GOV_DIR` that holds a store for each workspace.
pub const STORES: &str = "checkpoints";

#[derive(Clone, Debug)]
pub struct Scope {
    /// The workspace, with no symbolic link in its path.
    pub root: PathBuf,
    /// Paths that are never scanned: `GOV_DIR`, an agent's own state, the run's own log.
    pub excluded: Vec<PathBuf>,
    pub gov_dir: PathBuf,
}

impl Scope {
    /// `GOV_DIR` is left out too.
    pub fn new(root: PathBuf, gov_dir: &Path, excluded: Vec<PathBuf>) -> Self {
        let excluded = excluded.into_iter().chain(Self::own_folders(gov_dir));
        let excluded =
            excluded.map(|path| resolved(&path)).filter(|path| path.starts_with(&root)).collect();
        Self { root, excluded, gov_dir: gov_dir.to_owned() }
    }

    /// The subfolders are listed too, in case `GOV_DIR` is the workspace itself.
    pub fn own_folders(gov_dir: &Path) -> [PathBuf; 3] {
        ["", "sessions", STORES].map(|name| gov_dir.join(name))
    }

    pub(super) fn excluded_paths(&self) -> Vec<RelPath> {
        let inside = self.excluded.iter().filter_map(|path| path.strip_prefix(&self.root).ok());
        inside.filter_map(|path| RelPath::parse(path.as_os_str().as_encoded_bytes())).collect()
    }

    pub(super) fn store_name(&self) -> RelPath {
        let hash = blake3::hash(self.root.as_os_str().as_encoded_bytes());
        RelPath::default().join(hash.to_hex()[..16].as_bytes())
    }

    pub(super) fn store_folder(&self) -> PathBuf {
        self.gov_dir.join(STORES).join(self.store_name().path())
    }

    /// The latest snapshot that any session took here. It is only a cache of hashes, so it may be missing.
    pub(super) fn latest(&self) -> Snapshot {
        Snapshot::load(&self.store_folder().join("latest")).ok().flatten().unwrap_or_default()
    }

    pub(super) fn set_latest(&self, snapshot: &Path) {
        let latest = self.store_folder().join("latest");
        let _ = storage::create_folder(&self.store_folder());
        let _ = fs::remove_file(&latest);
        if fs::hard_link(snapshot, &latest).is_err() && !latest.exists() {
            let _ = fs::copy(snapshot, &latest);
        }
    }
}

/// Resolves symbolic links in the part of the path that exists.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_default();
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(real).unwrap_or_default().components().collect()
}
