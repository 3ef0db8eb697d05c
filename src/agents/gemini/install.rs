//! Gemini CLI's lasting hooks: an extension for a user, and settings for a project, where extensions are ignored.

use anyhow::Context;

use super::folders;
use super::hooks::EVENTS;
use crate::agents::hook;
use crate::agents::install::{Edits, Target};

pub const MANIFEST: &str = r#"{"name":"gov","version":"1"}"#;

pub fn edit(edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
    let command = target.hook_command("gemini");
    if let Some(project) = target.project {
        let groups = hook::groups(command.as_deref(), EVENTS);
        return edits.hooks(&project.join(".gemini/settings.json"), &groups).map(drop);
    }
    let extension =
        folders::home().context("there is no home folder")?.join(".gemini/extensions/gov");
    edits.own(vec![
        (
            extension.join("hooks/hooks.json"),
            command.as_ref().map(|it| hook::hooks_file(it, EVENTS)),
        ),
        (extension.join("gemini-extension.json"), command.map(|_| MANIFEST.into())),
    ])
}
