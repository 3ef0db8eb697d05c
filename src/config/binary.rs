//! Finds `gov`'s own binary, so that a command can name it by any path.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::home;
use crate::shell::OwnBinary;

pub const OWN_BINARY: OwnBinary = OwnBinary { is_at, word, path };

/// The `gov` on `PATH` counts too: it may be a launcher, and a bare `gov` is trusted anyway.
fn is_at(spelling: &str) -> bool {
    let in_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|it| spelling.strip_prefix(it));
    let path = in_home.and_then(|rest| Some(home()?.join(rest))).unwrap_or(spelling.into());
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    let mut known = env::current_exe().into_iter().chain(on_path());
    path.is_absolute()
        && identity(&path).is_some_and(|file| known.any(|own| identity(&own) == Some(file)))
}

fn word() -> String {
    on_path().map_or_else(path, |_| "gov".into())
}

fn path() -> String {
    let quoted = |path: PathBuf| Some(shlex::try_quote(path.to_str()?).ok()?.into_owned());
    env::current_exe().ok().and_then(quoted).unwrap_or_else(|| "gov".into())
}

fn on_path() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join("gov")).find(|file| file.is_file())
}
