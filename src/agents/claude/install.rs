//! Claude Code's installed hooks: a plugin for a user, and local settings for a project.
//!
//! Where the plugin cannot be written or would not load, a user's hooks go in their settings.

use std::path::Path;

use serde_json::{Value, json};

use super::args::config_folder;
use super::{HOOKS, policy};
use crate::agents::files::read_text;
use crate::agents::install::{Edits, Entry, Invocation, PLUGIN_MANIFEST, Target, is_writable};

const STATUS_LINE: &str = "statusLine";

pub fn edit(edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
    let folder = target.folder(".claude", config_folder())?;
    let settings =
        folder.join(if target.for_project { "settings.local.json" } else { "settings.json" });
    let locked = policy::installed_hooks_off(target.workspace);
    if target.for_project {
        edits.hooks(&settings, &HOOKS, target)?;
    } else {
        edit_users(edits, &folder.join("skills/gov"), &settings, locked.is_some(), target)?;
    }
    edits.obstacles.extend(locked);

    // A project's status line would hide the user's, and the one that the project shares.
    let others = config_folder().into_iter().chain([folder]).map(|it| it.join("settings.json"));
    let hides = target.for_project
        && others.into_iter().any(|it| read_text(&it).contains("\"statusLine\""));
    // The hooks work without one.
    if (!hides || target.gov.is_none())
        && let Err(error) = status_line(edits, &settings, target)
    {
        let left = if target.gov.is_some() { "out" } else { "in" };
        edits.remarks.push(format!("the status line is left {left}, since {error:#}"));
    }
    Ok(())
}

fn edit_users(
    edits: &mut Edits,
    plugin: &Path,
    settings: &Path,
    is_locked: bool,
    target: &Target<'_>,
) -> anyhow::Result<()> {
    let hooks = plugin.join("hooks/hooks.json");
    let (barred, disabled) = (policy::plugin_barred(), policy::plugin_disabled(target.workspace));
    let read_only = || format!("{} is read-only", plugin.display());
    let unusable =
        barred.clone().or_else(|| (!hooks.exists() && !is_writable(&hooks)).then(read_only));
    // Hooks in the settings are no way around a policy that forbids them, or a choice of the user's.
    let detour = unusable.filter(|_| !is_locked && disabled.is_none() && target.gov.is_some());
    let (in_plugin, in_settings) = match detour {
        Some(cause) => {
            edits.remarks.push(format!("{cause}, so the hooks are in {}", settings.display()));
            (target.removed(), *target)
        }
        None => (*target, target.removed()),
    };
    edits.package(plugin, PLUGIN_MANIFEST, &HOOKS, &in_plugin)?;
    edits.hooks(settings, &HOOKS, &in_settings).map_err(|error| match &barred {
        Some(cause) => error.context(cause.clone()),
        None => error,
    })?;
    if barred.is_some() || disabled.is_some() {
        edits.disregard(plugin);
    }
    edits.obstacles.extend(disabled);
    Ok(())
}

/// Sets the status line, unless the user has one.
fn status_line(edits: &mut Edits, path: &Path, target: &Target<'_>) -> anyhow::Result<()> {
    if edits.has_nothing_to_remove(path, target)? {
        return Ok(());
    }
    let form = |gov: &Invocation| -> Value {
        json!({"type": "command", "command": gov.without_fallback().shell(&["statusline"])})
    };
    let is_changed = edits.edit_json(path, false, |file| {
        let wanted = target.gov.map(form);
        let present = file.find(&[])?.and_then(|root| Some((root.position(STATUS_LINE)?, root)));
        let Some((at, root)) = present else {
            wanted.iter().try_for_each(|wanted| file.append(&[], Some(STATUS_LINE), wanted))?;
            return Ok(false);
        };
        let entry = Entry::of(root.value(at), &["statusline"], |gov| vec![form(gov)]);
        match wanted {
            Some(wanted) => file.update(&[STATUS_LINE], &entry, &wanted)?,
            None if entry.is_exact() => {
                file.text = root.remove(at);
                file.remove_if_empty(&[])?;
            }
            None => {}
        }
        Ok(entry.is_changed())
    })?;
    if is_changed && target.gov.is_none() {
        edits.note_changed(&format!("gov's status line in {}", path.display()), false, target);
    }
    Ok(())
}
