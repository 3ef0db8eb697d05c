//! Claude Code's lasting hooks: a plugin for a user, and local settings for a project.

use std::path::Path;

use anyhow::Context;

use super::args::config_folder;
use super::hooks::EVENTS;
use crate::agents::hook;
use crate::agents::install::{Edits, Target};

pub fn edit(edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
    let command = target.hook_command("claude");
    let folder = config_folder().context("there is no home folder")?;
    let users = folder.join("settings.json");
    let Some(project) = target.project else {
        let plugin = folder.join("skills/gov");
        edits.own(vec![
            (
                plugin.join("hooks/hooks.json"),
                command.as_ref().map(|it| hook::hooks_file(it, EVENTS)),
            ),
            (
                plugin.join(".claude-plugin/plugin.json"),
                command.map(|_| r#"{"name":"gov"}"#.into()),
            ),
        ])?;
        // The hooks work without a status line.
        if let Err(error) = edits.setting(&users, "statusLine", target.status_line().as_ref()) {
            edits.remarks.push(format!("{error:#}"));
        }
        return Ok(());
    };
    let local = project.join(".claude/settings.local.json");
    edits.hooks(&local, &hook::groups(command.as_deref(), EVENTS))?;
    let has_one = |path: &Path| crate::agents::files::read_text(path).contains("\"statusLine\"");
    if target.gov.is_none() || !has_one(&users) && !has_one(&project.join(".claude/settings.json"))
    {
        edits.setting(&local, "statusLine", target.status_line().as_ref())?;
    }
    Ok(())
}
