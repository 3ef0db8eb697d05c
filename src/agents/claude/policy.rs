//! The settings of Claude Code's that keep hooks from running. Each reason names the setting and its file.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::args::config_folder;
use crate::agents::Args;
use crate::agents::files::{entries_in, read_settings};
use crate::agents::hook::off::{self, settings_source};

const MANAGED_FOLDERS: [&str; 2] = ["/etc/claude-code", "/Library/Application Support/ClaudeCode"];

/// An administrator's settings files, in order of precedence. The first is a copy of those on a server.
fn managed_files() -> impl Iterator<Item = PathBuf> {
    let in_folder = |folder: PathBuf| {
        let mut files = entries_in(&folder.join("managed-settings.d"), |it| it.ends_with(".json"));
        files.sort_by(|a, b| b.cmp(a));
        files.into_iter().chain([folder.join("managed-settings.json")])
    };
    let remote = config_folder().map(|folder| folder.join("remote-settings.json"));
    remote.into_iter().chain(MANAGED_FOLDERS.map(off::system_path).into_iter().flat_map(in_folder))
}

/// The user's settings files, in order of precedence.
pub fn settings_files(workspace: &Path) -> impl Iterator<Item = PathBuf> {
    let project =
        [".claude/settings.local.json", ".claude/settings.json"].map(|file| workspace.join(file));
    project.into_iter().chain(config_folder().map(|folder| folder.join("settings.json")))
}

/// "KEY in FILE", if the first of the administrator's files that sets `key` sets it to a value that `bars`.
fn managed(key: &str, bars: impl Fn(&Value) -> bool) -> Option<String> {
    let (value, file) =
        managed_files().find_map(|file| Some((read_settings(&file).get(key)?.clone(), file)))?;
    bars(&value).then(|| format!("{key} in {}", file.display()))
}

/// `true` locks every kind of customisation, and a list those that it names.
fn locks(kind: &str) -> Option<String> {
    let names_it =
        |value: &Value| value.as_array().is_some_and(|kinds| kinds.contains(&kind.into()));
    managed("strictPluginOnlyCustomization", |value| *value == true || names_it(value))
}

/// Claude Code then refuses to start with a plugin for one run.
pub fn sideloading_barred() -> Option<String> {
    managed("disableSideloadFlags", |value| *value == true)
}

/// Why no hook of a user's runs, wherever it comes from.
pub fn all_hooks_off(args: &Args, workspace: &Path) -> Option<String> {
    let variables = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"];
    if let Some(reason) = off::switched_off(args, &["--bare", "--safe-mode"], &variables) {
        return Some(reason);
    }
    let is_on = |key| managed(key, |value| *value == true);
    if let Some(policy) = is_on("allowManagedHooksOnly").or_else(|| is_on("disableAllHooks")) {
        return Some(format!("{policy} keeps gov's hooks out. Ask its administrator"));
    }
    let flag = args.values("--settings").last().map(|value| match value.trim_start() {
        inline if inline.starts_with('{') => ("--settings".to_owned(), inline.to_owned()),
        _ => settings_source(value.into()),
    });
    let own = settings_files(workspace).map(settings_source);
    off::disabled_in(managed_files().map(settings_source).chain(flag).chain(own))
}

/// Why neither the installed plugin nor hooks in the settings run.
pub fn installed_hooks_off(workspace: &Path) -> Option<String> {
    all_hooks_off(&Args::default(), workspace).or_else(|| {
        let cure = match sideloading_barred() {
            Some(_) => "Ask its administrator",
            None => "Start the agent with `gov run`, or ask its administrator",
        };
        Some(format!("{} keeps installed hooks out. {cure}", locks("hooks")?))
    })
}

/// Why no plugin loads from the folder of skills.
pub fn plugin_barred() -> Option<String> {
    let has_skills = |sources: &Value| {
        sources.as_array().is_some_and(|list| list.iter().any(|it| it["source"] == "skills-dir"))
    };
    let lacks_skills = |sources: &Value| sources.is_array() && !has_skills(sources);
    let policy = managed("strictKnownMarketplaces", lacks_skills)
        .or_else(|| managed("allowedMarketplaces", lacks_skills))
        .or_else(|| managed("blockedMarketplaces", has_skills))
        .or_else(|| locks("skills"))?;
    Some(format!("{policy} keeps gov's plugin out"))
}

/// Someone has turned off `gov`'s plugin by name.
pub fn plugin_disabled(workspace: &Path) -> Option<String> {
    const NAME: &str = "gov@skills-dir";
    let setting =
        |file: PathBuf| Some((read_settings(&file)["enabledPlugins"][NAME].as_bool()?, file));
    let (is_on, file) = managed_files().chain(settings_files(workspace)).find_map(setting)?;
    (!is_on)
        .then(|| format!("enabledPlugins in {} turns {NAME} off. Set it to true", file.display()))
}
