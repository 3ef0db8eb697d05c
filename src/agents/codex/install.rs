//! Codex's installed hooks: entries in `hooks.json`, and the trust in them in the user's `config.toml`.

use anyhow::{Context, anyhow};
use serde_json::{Value, json};

use super::flags::{command_for, timeout};
use super::home::home;
use super::hooks::EVENTS;
use super::trust::Trust;
use crate::agents::install::{Edits, Hook, HookFormat, Target};

const HOOKS: HookFormat = HookFormat {
    timeout,
    first_entry,
    // In a subshell, so that the whole of it can be piped.
    wrap: |event, command| command_for(event, &format!("({command})")),
    ..HookFormat::new("codex", || EVENTS.iter().map(|(event, _)| *event).collect())
};

fn first_entry(event: &str, command: String) -> Value {
    const REFUSE: &str = concat!(
        " | /bin/sh -c 'read -r reply; case $reply in *permissionDecisionReason*) ",
        r#"reason=${reply#*permissionDecisionReason???}; printf %b "${reason%\"\}[,\}]*}" >&2; exit 2;; "#,
        r#"esac; printf %s "$reply"'"#,
    );
    let (end, timeout) = match event {
        "PreToolUse" => (REFUSE, 10),
        "SessionEnd" => ("", 3),
        "UserPromptSubmit" | "Stop" => ("", 120),
        _ => ("", 10),
    };
    json!({"type": "command", "command": format!("({command}){end}"), "timeout": timeout})
}

pub fn edit(edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
    let folder = target.folder(".codex", home())?;
    // Codex resolves links in CODEX_HOME, and not in the default.
    let is_resolved = !target.for_project && std::env::var_os("CODEX_HOME").is_some();
    let folder = folder.canonicalize().ok().filter(|_| is_resolved).unwrap_or(folder);
    let file = folder.join("hooks.json");
    let config = home().context("there is no home folder")?.join("config.toml");
    if edits.has_nothing_to_remove(&file, target)?
        && !Trust::has_marks(edits.read(&config)?.as_deref())
    {
        return Ok(());
    }
    let before = edits.list_hooks(&file, &HOOKS)?;
    let is_left_alone = edits.is_users_install(&file, &HOOKS, target)?;
    edits.hooks(&file, &HOOKS, target)?;
    if is_left_alone {
        return Ok(());
    }
    let after = edits.list_hooks(&file, &HOOKS)?;

    let text = edits.read(&config)?.unwrap_or_default();
    let trust = Trust::parse(&text, &file).map_err(|error| {
        anyhow!(
            "{} cannot be parsed, and is left alone: {}. Correct it",
            config.display(),
            error.message()
        )
    })?;
    let judges = |hook: &&Hook| hook.event == "PreToolUse" && hook.entry.invocation().is_some();
    if !before.iter().filter(judges).any(|hook| trust.lets_run(hook)) {
        edits.disregard(&file);
    }
    let text = trust.updated(&before, &after);
    let trust = Trust::parse(&text, &file).map_err(|_| {
        anyhow!("{} sets `hooks` in a form that gov cannot add to. Write it as [hooks.state.\"…\"] tables", config.display())
    })?;
    let ours = after.iter().filter(|hook| hook.entry.invocation().is_some());
    let off: Vec<&str> =
        ours.filter(|hook| !trust.lets_run(hook)).map(|hook| &*hook.event).collect();
    if !off.is_empty() {
        let (events, config) = (off.join(", "), config.display());
        edits.obstacles.push(format!(
            "gov's hook for {events} is turned off or not trusted in {config}. Turn it on under /hooks in Codex"
        ));
    }
    if target.for_project && target.gov.is_some() {
        edits
            .remarks
            .push("Codex runs a project's hooks only once you trust the project in Codex".into());
    }
    edits.set_shared(&config, text)
}
