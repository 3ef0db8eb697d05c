//! Gemini CLI's installed hooks: an extension for a user, and settings for a project, where extensions are ignored.
//!
//! Where the extension cannot be written or would not load, a user's hooks go in their settings.

use super::{HOOKS, folders, policy};
use crate::agents::Args;
use crate::agents::install::{Edits, Target, is_writable};

pub const MANIFEST: (&str, &str) = ("gemini-extension.json", r#"{"name":"gov","version":"1"}"#);

pub fn edit(edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
    let folder = target.folder(".gemini", folders::home().map(|home| home.join(".gemini")))?;
    let (settings, extension) = (folder.join("settings.json"), folder.join("extensions/gov"));
    edits.obstacles.extend(policy::all_hooks_off(&Args::default(), target.workspace));
    if target.for_project {
        return edits.hooks(&settings, &HOOKS, target);
    }
    let hooks = extension.join("hooks/hooks.json");
    let (barred, disabled) =
        (policy::extension_barred(target.workspace), policy::extension_disabled(target.workspace));
    let read_only = || format!("{} is read-only", extension.display());
    let unusable =
        barred.clone().or_else(|| (!hooks.exists() && !is_writable(&hooks)).then(read_only));
    let (in_extension, in_settings) =
        match unusable.filter(|_| disabled.is_none() && target.gov.is_some()) {
            Some(cause) => {
                let (file, limit) = (settings.display(), "and run only in folders that you trust");
                edits.remarks.push(format!("{cause}, so the hooks are in {file}, {limit}"));
                (target.removed(), *target)
            }
            None => (*target, target.removed()),
        };
    edits.package(&extension, MANIFEST, &HOOKS, &in_extension)?;
    edits.hooks(&settings, &HOOKS, &in_settings).map_err(|error| match &barred {
        Some(cause) => error.context(cause.clone()),
        None => error,
    })?;
    if barred.is_some() || disabled.is_some() {
        edits.disregard(&extension);
    }
    edits.obstacles.extend(disabled);
    Ok(())
}
