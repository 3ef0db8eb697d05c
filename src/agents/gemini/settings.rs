//! The few settings of Gemini CLI's that matter to `gov`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::folders;
use crate::agents::files::read_settings;
use crate::agents::hook::off::system_path;
use crate::config::path_variable;

/// In order of precedence.
fn files(project: &Path) -> impl Iterator<Item = PathBuf> {
    let usual = match cfg!(target_os = "macos") {
        true => "/Library/Application Support/GeminiCli/settings.json",
        false => "/etc/gemini-cli/settings.json",
    };
    let system = path_variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or(system_path(usual));
    let defaults = path_variable("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
        .unwrap_or(system.with_file_name("system-defaults.json"));
    let own = [Some(project.to_owned()), folders::home()].into_iter().flatten();
    [system].into_iter().chain(own.map(|it| it.join(".gemini/settings.json"))).chain([defaults])
}

/// The value at `keys`, and the file that sets it.
pub fn find(project: &Path, keys: &[&str]) -> Option<(Value, PathBuf)> {
    files(project).find_map(|file| {
        let settings = read_settings(&file);
        let value = keys.iter().fold(&settings, |value, key| &value[key]);
        (!value.is_null()).then(|| (value.clone(), file))
    })
}

fn string(project: &Path, keys: &[&str]) -> Option<String> {
    find(project, keys)?.0.as_str().map(String::from)
}

/// The folder for plans, if one was chosen. It is inside the project.
pub fn plan_directory(project: &Path) -> Option<PathBuf> {
    let chosen = string(project, &["general", "plan", "directory"])?;
    let folder = crate::rule::plan_files::normalise(&project.join(chosen));
    Some(folder).filter(|folder| folder != project)
}

pub fn approval_mode(project: &Path) -> Option<String> {
    string(project, &["general", "defaultApprovalMode"])
}

/// The names that the settings in `folder` give to memory files.
pub fn memory_names(folder: &Path) -> Vec<String> {
    let chosen = &read_settings(&folder.join("settings.json"))["context"]["fileName"];
    let names = chosen.as_array().into_iter().flatten().chain([chosen]);
    names.filter_map(Value::as_str).map(String::from).collect()
}
