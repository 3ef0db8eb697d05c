//! Copilot CLI's installed hooks: a file of `gov`'s own for a user, and local settings for a project.

use std::fs;
use std::os::unix::fs::symlink;

use super::{HOOKS, home, hooks};
use crate::agents::install::{Edits, Target};
use crate::json::Json;

pub fn edit(edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
    let folder = target.folder(".github/copilot", home::folder())?;
    if !target.for_project {
        return edits.own_hooks(&folder.join("hooks/gov.json"), &HOOKS, target);
    }
    if target.gov.is_some() && !home::trusts(target.workspace) {
        edits
            .remarks
            .push("Copilot CLI runs a project's hooks only once you trust the folder in it".into());
    }
    edits.hooks(&folder.join("settings.local.json"), &HOOKS, target)
}

/// The top-level conversation of a payload.
///
/// A subagent's payload names only its parent, which may be a subagent too. So while one is at work, a link in
/// Copilot's folder leads from its id to the conversation.
pub fn conversation(payload: Json<'_>) -> Option<String> {
    let actor = hooks::actor(payload)?;
    let Some(parent) = actor.parent else { return Some(actor.id) };
    let link = |id: &str| {
        Some(home::folder().filter(|_| home::is_plain(id))?.join(format!(".gov-subagent-{id}")))
    };
    let linked = |id: &str| fs::read_link(link(id)?).ok()?.into_os_string().into_string().ok();
    let root = linked(&actor.id).or_else(|| linked(&parent)).unwrap_or(parent);
    let _ = match (payload.get("hook_event_name").word(), link(&actor.id)) {
        (b"UserPromptSubmit", Some(link)) => symlink(&root, link),
        (b"Stop", Some(link)) => fs::remove_file(link),
        _ => Ok(()),
    };
    Some(root)
}
