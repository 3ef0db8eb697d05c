//! Where Qwen Code keeps its settings and its conversations.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::json;

use super::HOOKS;
use crate::agents::files::read_settings;
use crate::agents::install::{self, JsonFile};
use crate::config;

pub const DEFAULTS: &str = "QWEN_CODE_SYSTEM_DEFAULTS_PATH";

/// Qwen Code expands a `~` itself.
fn expand(path: PathBuf) -> Option<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Some(config::home()?.join(rest)),
        Err(_) => Some(path),
    }
}

pub fn home() -> Option<PathBuf> {
    expand(config::path_variable("QWEN_HOME").unwrap_or("~/.qwen".into()))
}

/// The folder of its conversations.
pub fn runtime() -> Option<PathBuf> {
    let set = || {
        let settings = read_settings(&home()?.join("settings.json"));
        settings["advanced"]["runtimeOutputDir"].as_str().map(PathBuf::from)
    };
    config::path_variable("QWEN_RUNTIME_DIR").or_else(set).map_or_else(home, expand)
}

fn system() -> PathBuf {
    let usual = match cfg!(target_os = "macos") {
        true => "/Library/Application Support/QwenCode/settings.json",
        false => "/etc/qwen-code/settings.json",
    };
    config::path_variable("QWEN_CODE_SYSTEM_SETTINGS_PATH").unwrap_or(usual.into())
}

fn defaults() -> PathBuf {
    config::path_variable(DEFAULTS).unwrap_or(system().with_file_name("system-defaults.json"))
}

/// In order of precedence.
pub fn files(workspace: &Path) -> impl Iterator<Item = PathBuf> {
    let users = home().map(|home| home.join("settings.json"));
    [system(), workspace.join(".qwen/settings.json")].into_iter().chain(users).chain([defaults()])
}

/// The text of the system defaults, with hooks added that run `command`.
pub fn defaults_with_hooks(command: &str) -> anyhow::Result<String> {
    let path = defaults();
    let mut file =
        JsonFile { text: install::read(&path)?.unwrap_or_default(), ..JsonFile::default() };
    for event in (HOOKS.events)() {
        let added =
            file.append(&["hooks", event], None, &json!({"hooks": [HOOKS.entry(event, command)]}));
        added.with_context(|| format!("{} cannot be parsed. Correct it", path.display()))?;
    }
    Ok(file.text)
}
