//! Which files a snapshot covers, and where their contents are stored.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::listing::Listing;
use super::snapshot::Snapshot;
use super::tree::RelPath;
use crate::config;
use crate::git::Repository;

/// The folder in `GOV_DIR` that holds a store for each repository.
pub const STORES: &str = "checkpoints";
/// The file with a workspace's latest snapshot, in the store's folder for that workspace.
pub const LATEST: &str = "latest";

#[derive(Clone, Debug)]
pub struct Scope {
    /// The workspace, with no symbolic link in its path.
    pub root: PathBuf,
    /// Paths that are never scanned: `GOV_DIR`, an agent's own state, the run's own log.
    excluded: Vec<PathBuf>,
    /// Those of them that are in the workspace. Most hooks scan nothing, and resolving them is a fifth of their time.
    inside: OnceLock<Vec<PathBuf>>,
    pub gov_dir: PathBuf,
}

impl Scope {
    /// `GOV_DIR` is left out too.
    pub fn new(root: PathBuf, gov_dir: &Path, mut excluded: Vec<PathBuf>) -> Self {
        excluded.extend(Self::own_folders(gov_dir));
        Self { root, excluded, inside: OnceLock::new(), gov_dir: gov_dir.to_owned() }
    }

    /// With just what an earlier scope left out of the workspace.
    pub(super) fn restored(root: PathBuf, gov_dir: &Path, inside: Vec<PathBuf>) -> Self {
        Self { root, excluded: Vec::new(), inside: inside.into(), gov_dir: gov_dir.to_owned() }
    }

    pub(super) fn excluded(&self) -> &[PathBuf] {
        let all = self.excluded.iter().map(|path| resolved(path));
        self.inside.get_or_init(|| all.filter(|path| path.starts_with(&self.root)).collect())
    }

    /// The subfolders are listed too, in case `GOV_DIR` is the workspace itself.
    pub fn own_folders(gov_dir: &Path) -> [PathBuf; 3] {
        ["", "sessions", STORES].map(|name| gov_dir.join(name))
    }

    pub(super) fn excluded_paths(&self) -> Vec<RelPath> {
        let inside = self.excluded().iter().filter_map(|path| path.strip_prefix(&self.root).ok());
        inside.filter_map(|path| RelPath::parse(path.as_os_str().as_encoded_bytes())).collect()
    }

    /// Whether it is a home folder, or holds one, so that a scan would take in far more than a project.
    pub fn is_home(&self) -> bool {
        let holds = |home: PathBuf| {
            home == self.root
                || home.starts_with(&self.root) && Repository::at(&self.root).is_none()
        };
        self.root.parent().is_none()
            || config::home().map(|home| resolved(&home)).is_some_and(holds)
    }

    /// The worktrees of a repository share a store.
    pub(super) fn store_name(&self) -> RelPath {
        let shared = Repository::at(&self.root).map(|repository| repository.common_dir);
        let top =
            shared.as_deref().map(|it| if it.ends_with(".git") { it.parent() } else { Some(it) });
        name_for(top.flatten().unwrap_or(&self.root))
    }

    /// The workspace's own folder in its store.
    pub(super) fn place(&self) -> PathBuf {
        self.gov_dir.join(STORES).join(self.store_name().path()).join(name_for(&self.root).path())
    }

    /// The latest snapshot that any session took here, if there is one.
    pub(super) fn known_hashes(&self) -> Snapshot {
        Listing::load(&self.place().join(LATEST)).unwrap_or_default().snapshot
    }
}

/// The start of the BLAKE3 hash of the path's bytes.
pub fn name_for(path: &Path) -> RelPath {
    let hash = blake3::hash(path.as_os_str().as_encoded_bytes());
    RelPath::default().join(hash.to_hex()[..16].as_bytes())
}

/// Resolves symbolic links in the part of the path that exists.
pub fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_default();
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(real).unwrap_or_default().components().collect()
}
