//! Codex runs only hooks that it trusts. It keeps a hash of each in `config.toml`, under the hook's position.

use std::collections::BTreeMap;
use std::path::Path;

use heck::ToSnakeCase;
use serde_json::json;
use sha2::{Digest, Sha256};
use toml::Table;

use crate::agents::install::Hook;

/// Ends each line of trust that `gov` wrote.
const MARK: &str = " # gov";

/// Codex hashes this JSON with its keys sorted and no spaces.
pub fn hash(event: &str, matcher: Option<&str>, command: &str, timeout: u64) -> String {
    let (event, command) = (event.to_snake_case(), json!(command));
    let entry =
        format!(r#"{{"async":false,"command":{command},"timeout":{timeout},"type":"command"}}"#);
    // These events have nothing to match.
    let matcher =
        matcher.filter(|_| !["user_prompt_submit", "stop", "interrupt"].contains(&&*event));
    let matcher = matcher.map(|it| format!(r#","matcher":{}"#, json!(it))).unwrap_or_default();
    let digest =
        Sha256::digest(format!(r#"{{"event_name":"{event}","hooks":[{entry}]{matcher}}}"#));
    digest.iter().fold("sha256:".to_owned(), |hex, byte| format!("{hex}{byte:02x}"))
}

/// Of a hook with no fields but those that `gov` writes.
fn hash_of(hook: &Hook) -> String {
    let (command, timeout) = (hook.value["command"].as_str(), hook.value["timeout"].as_u64());
    hash(&hook.event, hook.matcher.as_deref(), command.unwrap_or_default(), timeout.unwrap_or(600))
}

/// The trust in the hooks of one file.
pub struct Trust<'a> {
    config: &'a str,
    file: &'a Path,
    state: Table,
}

impl<'a> Trust<'a> {
    pub fn has_marks(config: Option<&str>) -> bool {
        config.is_some_and(|text| text.contains(MARK))
    }

    pub fn parse(config: &'a str, file: &'a Path) -> Result<Self, toml::de::Error> {
        Ok(Self { config, file, state: state_in(config)? })
    }

    fn key(&self, hook: &Hook) -> String {
        let event = hook.event.to_snake_case();
        format!("{}:{event}:{}:{}", self.file.display(), hook.group, hook.index)
    }

    fn stored_hash(&self, key: &str) -> Option<&str> {
        self.state.get(key)?.get("trusted_hash")?.as_str()
    }

    /// The hash of a hook with further fields is not known here, so any trust in one is taken to hold.
    pub fn lets_run(&self, hook: &Hook) -> bool {
        let key = self.key(hook);
        let enabled = self.state.get(&key).and_then(|state| state.get("enabled")?.as_bool());
        let has_more = hook.value.as_object().is_some_and(|fields| fields.len() > 3);
        let is_trusted = self.stored_hash(&key).is_some_and(|it| has_more || it == hash_of(hook));
        is_trusted && enabled != Some(false)
    }

    /// The text with trust in `gov`'s hooks as they are now, and with the user's trust moved along with their hooks.
    pub fn updated(&self, before: &[Hook], after: &[Hook]) -> String {
        let is_ours = |hook: &&Hook| hook.entry.is_exact();
        let users = |hooks: &[Hook]| -> Vec<String> {
            hooks.iter().filter(|hook| !is_ours(hook)).map(|hook| self.key(hook)).collect()
        };
        let moves: BTreeMap<String, String> = users(before).into_iter().zip(users(after)).collect();
        let old: BTreeMap<_, _> =
            before.iter().filter(is_ours).map(|it| (self.key(it), hash_of(it))).collect();
        let mut wanted: Vec<_> =
            after.iter().filter(is_ours).map(|it| (self.key(it), hash_of(it))).collect();

        let newline = if self.config.contains("\r\n") { "\r\n" } else { "\n" };
        let header = |key: &str| format!("[hooks.state.{}]{newline}", toml::Value::from(key));
        let hash_line = |hash: &str| format!("trusted_hash = \"{hash}\"{MARK}{newline}");
        let (mut text, prefix) = (String::new(), format!("{}:", self.file.display()));
        let tables = tables(self.config);
        for (number, (first_line, body)) in tables.iter().enumerate() {
            let (first_line, body) = (*first_line, body.as_str());
            let key = state_in(first_line).ok().and_then(|state| state.keys().next().cloned());
            let Some(key) = key.filter(|key| key.starts_with(&prefix)) else {
                text.extend([first_line, body]);
                continue;
            };
            // A group that was inserted above leaves `gov`'s trust at the position of a hook of the user's.
            let stored = self.stored_hash(&key);
            let has_our_hash = old.values().any(|hash| Some(hash.as_str()) == stored);
            let is_taken = moves.values().any(|new| *new == key);
            if let Some(new) = moves.get(&key).filter(|_| !has_our_hash) {
                text.extend([
                    if *new == key { first_line.into() } else { header(new) },
                    body.into(),
                ]);
            } else if let Some(at) = wanted.iter().position(|(place, _)| *place == key) {
                let (_, hash) = wanted.remove(at);
                text += first_line;
                text += &match stored == Some(&hash) {
                    true => body.into(),
                    false => hash_line(&hash) + &without(body, &["trusted_hash"]),
                };
            } else if has_our_hash || old.contains_key(&key) || body.contains(MARK) || is_taken {
                let rest = without(body, &["trusted_hash", "enabled"]);
                let next_line = rest.lines().chain(tables.get(number + 1).map(|it| it.0)).next();
                take_back_line_break(&mut text, next_line.is_some_and(|it| !it.trim().is_empty()));
                text += &rest;
            } else {
                text.extend([first_line, body]);
            }
        }
        for (key, hash) in wanted {
            text.extend([newline, &header(&key), &hash_line(&hash)]);
        }
        text
    }
}

fn state_in(config: &str) -> Result<Table, toml::de::Error> {
    let config: Table = config.trim_start_matches('\u{feff}').parse()?;
    let state = config.get("hooks").and_then(|hooks| hooks.get("state")?.as_table());
    Ok(state.cloned().unwrap_or_default())
}

/// Each table's header and the lines below it. What comes before the first has an empty header.
fn tables(config: &str) -> Vec<(&str, String)> {
    let mut tables = vec![("", String::new())];
    for line in config.split_inclusive('\n') {
        match tables.last_mut() {
            Some((_, body)) if !line.trim_start().starts_with('[') => body.push_str(line),
            _ => tables.push((line, String::new())),
        }
    }
    tables
}

fn without(body: &str, keys: &[&str]) -> String {
    let lines = body.split_inclusive('\n');
    lines.filter(|line| !keys.iter().any(|key| line.trim_start().starts_with(key))).collect()
}

/// An install puts a line break before each table. It stays where it ends a line that another follows directly.
fn take_back_line_break(text: &mut String, more_follows: bool) {
    let shorter = text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text);
    if shorter.is_empty() || shorter.ends_with('\n') || !more_follows {
        text.truncate(shorter.len());
    }
}
