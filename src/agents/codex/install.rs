//! Codex's lasting hooks: groups in `hooks.json`, and the trust in them in the user's `config.toml`.
//!
//! Codex keys that trust by a group's position, so `gov`'s go last, where they move none of the user's.

use anyhow::{Context, anyhow};
use serde_json::json;

use super::flags::{command_for, timeout, trust_hash};
use super::home::home;
use super::hooks::EVENTS;
use crate::agents::install::{Edits, Target};

/// Ends each line of trust that `gov` wrote.
const MARK: &str = " # gov";

pub fn edit(edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
    let home = home().context("there is no home folder")?;
    let folder = target.project.map_or(home.clone(), |project| project.join(".codex"));
    // Codex resolves links in CODEX_HOME, and not in the default.
    let is_resolved = target.project.is_none() && std::env::var_os("CODEX_HOME").is_some();
    let folder = folder.canonicalize().ok().filter(|_| is_resolved).unwrap_or(folder);
    let (file, config) = (folder.join("hooks.json"), home.join("config.toml"));
    // In a subshell, so that the whole of it can be piped.
    let command = target.hook_command("codex").map(|command| format!("({command})"));
    let group = |(event, _): &(&'static str, &str)| {
        let handler = json!({"type": "command", "command": command_for(event, command.as_ref()?), "timeout": timeout(event)});
        Some((*event, json!({"hooks": [handler]})))
    };
    let places = edits.hooks(&file, &Vec::from_iter(EVENTS.iter().filter_map(group)))?;

    let before = edits.read(&config)?.unwrap_or_default();
    let is_toml = |text: &str| text.trim_start_matches('\u{feff}').parse::<toml::Table>();
    is_toml(&before).map_err(|error| {
        anyhow!(
            "{} cannot be parsed, and is left alone: {}. Correct it",
            config.display(),
            error.message()
        )
    })?;
    let newline = if before.contains("\r\n") { "\r\n" } else { "\n" };
    let header = |key: &str| {
        format!("[hooks.state.{}]", toml::Value::from(format!("{}:{key}", file.display())))
    };
    let mut wanted = Vec::new();
    let mut renumbered = Vec::new();
    for (event, at) in places {
        let Some((_, key)) = EVENTS.iter().find(|it| it.0 == event) else { continue };
        match &command {
            Some(command) => wanted.push((
                header(&format!("{key}:{at}:0")),
                trust_hash(&event, key, &command_for(&event, command)),
            )),
            None => renumbered.push((key, at)),
        }
    }
    let entry = |(header, hash): &(String, String)| {
        format!("{newline}{header}{newline}trusted_hash = \"{hash}\"{MARK}{newline}")
    };
    if command.is_some() && wanted.iter().all(|it| before.contains(entry(it).trim_start())) {
        return Ok(());
    }
    let prefix = header("").trim_end_matches(['"', '\'', ']']).to_owned();
    let mut text = without_entries(&before, |header, body| {
        header.starts_with(&prefix) && body.contains(MARK) || wanted.iter().any(|it| it.0 == header)
    });
    text.extend(wanted.iter().map(entry));
    // The user's later groups have moved up by one.
    for (key, at) in renumbered {
        for later in at + 1..at + 100 {
            text = text.replace(
                &format!("{prefix}{key}:{later}:"),
                &format!("{prefix}{key}:{}:", later - 1),
            );
        }
    }
    is_toml(&text).map_err(|_| anyhow!("{} sets `hooks` in a form that gov cannot add to. Write it as [hooks.state.\"…\"] tables", config.display()))?;
    if target.project.is_some() && command.is_some() {
        edits
            .remarks
            .push("Codex runs a project's hooks only once you trust the project in Codex".into());
    }
    let is_empty = text.is_empty();
    edits.write(&config, text, is_empty);
    Ok(())
}

/// Removes entries of trust, given their header and body, each with the line break that was added before it.
fn without_entries(text: &str, goes: impl Fn(&str, &str) -> bool) -> String {
    let (mut kept, mut lines) = (String::new(), text.split_inclusive('\n').peekable());
    while let Some(line) = lines.next() {
        let is_body = |next: &&str| {
            line.starts_with("[hooks.state.")
                && ["trusted_hash", "enabled"].iter().any(|key| next.starts_with(key))
        };
        let body: String = std::iter::from_fn(|| lines.next_if(is_body)).collect();
        if body.is_empty() || !goes(line.trim_end(), &body) {
            kept.extend([line, &body]);
            continue;
        }
        let shorter = kept.strip_suffix("\r\n").or(kept.strip_suffix('\n')).unwrap_or(&kept);
        // It stays where it also ends a line of the user's that more lines follow.
        if shorter.is_empty()
            || shorter.ends_with('\n')
            || lines.peek().is_none_or(|next| next.trim().is_empty())
        {
            kept.truncate(shorter.len());
        }
    }
    kept
}
