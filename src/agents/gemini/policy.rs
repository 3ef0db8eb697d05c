//! The settings of Gemini CLI's that keep hooks from running. Each reason names the setting and its file.

use std::path::Path;

use super::{folders, settings};
use crate::agents::Args;
use crate::agents::files::read_settings;
use crate::agents::hook::off;

/// Why no hook runs, wherever it comes from.
pub fn all_hooks_off(args: &Args, workspace: &Path) -> Option<String> {
    if let Some(flag) = ["--acp", "--experimental-acp"].into_iter().find(|it| args.has(it)) {
        return Some(format!("{flag} runs tools without their hooks. Run it without {flag}"));
    }
    if let Some(reason) = off::in_container(args, "GEMINI_SANDBOX") {
        return Some(reason);
    }
    let (enabled, file) = settings::find(workspace, &["hooksConfig", "enabled"])?;
    let (file, fix) = (file.display(), "which turns hooks off. Set it to true");
    (enabled == false).then(|| format!("hooksConfig.enabled is false in {file}, {fix}"))
}

/// With any list of allowed sources, an extension that Gemini CLI did not install itself never loads.
pub fn extension_barred(workspace: &Path) -> Option<String> {
    let (allowed, file) = settings::find(workspace, &["security", "allowedExtensions"])?;
    let has_any = allowed.as_array().is_some_and(|list| !list.is_empty());
    has_any.then(|| {
        format!("security.allowedExtensions in {} keeps gov's extension out", file.display())
    })
}

/// The user has run `gemini extensions disable gov`. The last rule that covers the folder decides.
pub fn extension_disabled(workspace: &Path) -> Option<String> {
    let file = folders::home()?.join(".gemini/extensions/extension-enablement.json");
    let covers = |rule: &&str| match rule.trim_start_matches('!').strip_suffix('*') {
        Some(above) => workspace.starts_with(above),
        None => workspace == Path::new(rule.trim_start_matches('!')),
    };
    let settings = read_settings(&file);
    let mut rules = settings["gov"]["overrides"].as_array()?.iter().filter_map(|it| it.as_str());
    let is_off = rules.rfind(covers)?.starts_with('!');
    is_off.then(|| {
        format!("{} turns gov's extension off. Run `gemini extensions enable gov`", file.display())
    })
}
