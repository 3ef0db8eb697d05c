//! The folders outside the workspace in which builds and tests expect to write.

use std::path::{Path, PathBuf};

use super::mount;
use crate::config;

const IN_HOME: &str = ".cache .cargo .npm .yarn .bun .local/share/pnpm .gradle .m2 .ivy2 .sbt go \
    .nuget .dotnet .ccache .stack .cabal .hex .mix .pub-cache";
const VARIABLES: &str = "XDG_CACHE_HOME CARGO_HOME CARGO_TARGET_DIR GOCACHE GOPATH GOMODCACHE \
    GRADLE_USER_HOME UV_CACHE_DIR npm_config_cache";

/// Those that exist, and lie in none of `workspace`.
pub fn folders(workspace: &[PathBuf]) -> Vec<PathBuf> {
    let mount_points = mount::mount_points().unwrap_or_default();
    let home = config::home().and_then(|home| home.canonicalize().ok());
    // One overlay serves the whole home folder, unless something is mounted in it.
    let in_home = match home {
        Some(home) if !mount::has_below(&mount_points, &home) => vec![home],
        Some(home) => IN_HOME.split_whitespace().map(|name| home.join(name)).collect(),
        None => Vec::new(),
    };
    let named = VARIABLES.split_whitespace().filter_map(config::path_variable);
    let mut folders: Vec<PathBuf> = Vec::new();
    for folder in in_home.into_iter().chain(named).chain(["/var/tmp".into()]) {
        let Ok(folder) = folder.canonicalize() else { continue };
        let is_covered = folders.iter().chain(workspace).any(|outer| folder.starts_with(outer));
        let is_replaced = Path::new("/tmp").starts_with(&folder) || folder.starts_with("/dev");
        if folder.is_dir() && !is_covered && !is_replaced {
            folders.push(folder);
        }
    }
    folders
}

/// Whether the usual cache folder has yet to be made. Among `folders`, there may be no place to make it.
pub fn has_no_place(folders: &[PathBuf]) -> bool {
    let cache = config::xdg_folder("XDG_CACHE_HOME", ".cache").unwrap_or_default();
    !cache.exists() && !folders.iter().any(|folder| cache.starts_with(folder))
}
