//! Codex's own folder.

use std::path::PathBuf;

use crate::config;

pub fn home() -> Option<PathBuf> {
    config::path_variable("CODEX_HOME").or_else(|| Some(config::home()?.join(".codex")))
}
