//! Turns the paths that a call names into those on the disk.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::pattern;
use super::scope::{Scope, resolved};
use crate::config;

/// A glob that matches more than this is left to the snapshot.
const MOST_MATCHES: usize = 2_000;

/// From the top of the workspace if they are in it, else in full. A link comes with what it leads to.
pub fn resolve(scope: &Scope, named: &[PathBuf]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in named {
        let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(config::home()?.join(rest)));
        for path in expand(&in_home.unwrap_or_else(|| scope.root.join(path))) {
            found.extend(path.canonicalize());
            found.push(with_real_parent(&path));
        }
    }
    found.sort();
    found.dedup();
    let own = Scope::own_folders(&resolved(&scope.gov_dir));
    let [home, temporary] = [config::home().unwrap_or_default(), std::env::temp_dir()];
    let wide = [&scope.root, &home, &temporary].map(|folder| resolved(folder));
    // Naming such a folder, as `cp FILE ~` does, says nothing of what changes in it.
    found.retain(|path| !wide.iter().any(|folder| folder.starts_with(path)));
    found.retain(|path| !own[1..].iter().any(|folder| path.starts_with(folder)));
    let is_device = |path: &Path| ["/dev", "/proc", "/sys"].iter().any(|top| path.starts_with(top));
    found.retain(|path| !is_device(path) || path.starts_with("/dev/shm"));
    let shown = |path: PathBuf| path.strip_prefix(&scope.root).map(Path::to_owned).unwrap_or(path);
    found.into_iter().map(shown).collect()
}

fn with_real_parent(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path.components() {
        real = real.canonicalize().unwrap_or(real);
        match part {
            Component::ParentDir => drop(real.pop()),
            _ => real.push(part),
        }
    }
    real
}

/// What a shell's glob matches. A name such as `[id].ts` that matches nothing stands for itself.
fn expand(path: &Path) -> Vec<PathBuf> {
    let is_glob = |bytes: &[u8]| bytes.iter().any(|byte| b"*?[".contains(byte));
    if !is_glob(path.as_os_str().as_encoded_bytes()) || path.symlink_metadata().is_ok() {
        return vec![path.to_owned()];
    }
    let mut found = vec![PathBuf::new()];
    for part in path {
        let glob = part.as_encoded_bytes();
        let step = |folder: PathBuf| {
            let exact = folder.join(part);
            if !is_glob(glob) || exact.symlink_metadata().is_ok() {
                return vec![exact];
            }
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let matches = |name: &[u8]| {
                (!name.starts_with(b".") || glob.starts_with(b".")) && pattern::is_match(glob, name)
            };
            let matching = entries.filter(|entry| matches(entry.file_name().as_encoded_bytes()));
            matching.map(|entry| entry.path()).collect()
        };
        found = found.into_iter().flat_map(step).take(MOST_MATCHES).collect();
    }
    found.push(path.to_owned());
    found
}
