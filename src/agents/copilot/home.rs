//! Copilot CLI's own folder.

use std::path::{Path, PathBuf};

use crate::agents::files::{read_settings, read_text};
use crate::config;

pub const VARIABLE: &str = "COPILOT_HOME";
pub const TRANSCRIPT: &str = "events.jsonl";

pub fn folder() -> Option<PathBuf> {
    config::path_variable(VARIABLE).or_else(|| Some(config::home()?.join(".copilot")))
}

/// Holds a folder for each conversation.
pub fn sessions() -> Option<PathBuf> {
    Some(folder()?.join("session-state"))
}

/// Whether an id from a payload can be part of a file's name.
pub fn is_plain(id: &str) -> bool {
    id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

pub fn transcript(conversation: &str) -> Option<PathBuf> {
    Some(sessions().filter(|_| is_plain(conversation))?.join(conversation).join(TRANSCRIPT))
}

/// Only then does it read the workspace's settings.
pub fn trusts(workspace: &Path) -> bool {
    let settings = folder().map(|it| read_settings(&it.join("config.json"))).unwrap_or_default();
    let trusted = settings["trustedFolders"].as_array().into_iter().flatten();
    trusted.filter_map(|it| it.as_str()).any(|folder| workspace.starts_with(folder))
        || std::env::var("COPILOT_ALLOW_ALL").is_ok_and(|value| value == "true")
}

/// Whether the history of its prompt box has this prompt.
pub fn was_typed(prompt: &str) -> bool {
    let history = folder().map(|it| read_text(&it.join("command-history-state.json")));
    history.is_some_and(|it| it.contains(&serde_json::Value::from(prompt.trim()).to_string()))
}
