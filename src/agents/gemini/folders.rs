//! Where Gemini CLI keeps its files.

use std::path::{Path, PathBuf};

use crate::config;

pub const HOME: &str = "GEMINI_CLI_HOME";

/// The folder that holds the user's `.gemini`.
pub fn home() -> Option<PathBuf> {
    config::path_variable(HOME).or_else(config::home)
}

/// The folder in which Gemini keeps a project's transcripts, plans and log.
pub fn project(transcript: &Path) -> Option<&Path> {
    transcript.ancestors().find(|folder| folder.ends_with("chats"))?.parent()
}
