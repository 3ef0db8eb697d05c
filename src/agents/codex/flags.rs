//! The `-c` flags that give Codex `gov`'s hooks, and trust those alone for one run.

use std::ffi::OsString;

use toml::{Table, Value};

use super::args::GRAMMAR;
use super::hooks::EVENTS;
use super::trust;
use crate::agents::install::time_limit;

/// In seconds. Codex lowers a longer one for these two events, and then no longer trusts the hook.
pub fn timeout(event: &str) -> u32 {
    match event {
        "SessionEnd" | "Interrupt" => 3,
        _ => time_limit(event),
    }
}

/// Of two `-c` flags for one key only the last counts, so the user's own `hooks` flags are merged into ours.
pub fn add_hooks(args: &mut Vec<OsString>, command: &str) {
    if args.iter().any(|arg| {
        arg.to_str().is_some_and(|arg| {
            arg.starts_with("hooks.") && arg.contains(&handler("PreToolUse", command).to_string())
        })
    }) {
        return;
    }
    let mut hooks = take_hook_flags(args);
    let mut trusted =
        hooks.remove("state").and_then(|state| state.try_into::<Table>().ok()).unwrap_or_default();
    // A run sees the end for itself. That hook would also let go of a call that is held back while Codex is stopped.
    for (event, key) in EVENTS.iter().filter(|(event, _)| *event != "SessionEnd") {
        let command = &command_for(event, command);
        let mut groups: Vec<Value> =
            hooks.remove(*event).and_then(|groups| groups.try_into().ok()).unwrap_or_default();
        let place = format!("/<session-flags>/config.toml:{key}:{}:0", groups.len());
        let hash = trust::hash(event, None, command, timeout(event).into());
        trusted.insert(place, table([("trusted_hash", hash.into())]));
        groups.push(table([("hooks", vec![handler(event, command)].into())]));
        hooks.insert((*event).into(), groups.into());
    }
    hooks.insert("state".into(), trusted.into());
    args.splice(
        ..0,
        hooks.iter().flat_map(|(key, value)| ["-c".into(), format!("hooks.{key}={value}").into()]),
    );
}

/// The shell command for one of the hooks.
///
/// Codex starts a hook in the user's shell, and ignores a reply that follows whatever that shell prints as it
/// starts. So a refusal is turned into the other form that Codex takes: status 2, with the reason on stderr.
pub fn command_for(event: &str, command: &str) -> String {
    const REFUSE: &str = concat!(
        "read -r reply; case $reply in *permissionDecisionReason*) ",
        r#"reason=${reply#*permissionDecisionReason???}; reason=${reason%\"\}[,\}]*}; "#,
        // `%b` undoes every escape of JSON's that a message has, but for that of a quote.
        r#"printf %b "$(printf %s "$reason" | sed "s/[\]\"/\"/g")" >&2; exit 2;; "#,
        r#"esac; printf %s "$reply""#,
    );
    match event {
        "PreToolUse" => format!("{command} | /bin/sh -c '{REFUSE}'"),
        _ => command.into(),
    }
}

fn table<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Table(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

fn handler(event: &str, command: &str) -> Value {
    table([
        ("type", "command".into()),
        ("command", command.into()),
        ("timeout", timeout(event).into()),
    ])
}

/// Removes the flags that set `hooks` or one of its keys, and returns what they set.
fn take_hook_flags(args: &mut Vec<OsString>) -> Table {
    let (mut hooks, mut parsed) = (Table::new(), GRAMMAR.parse(args));
    parsed.0.retain(|argument| {
        let setting = argument.value_of("-c --config").and_then(|setting| setting.to_str());
        let shallow = setting.filter(|setting| {
            setting.split('=').next().is_some_and(|key| key.matches('.').count() < 2)
        });
        let set = shallow.and_then(|setting| setting.parse::<Table>().ok()?.remove("hooks"));
        let Some(Value::Table(set)) = set else { return true };
        hooks.extend(set);
        false
    });
    *args = parsed.into_words();
    hooks
}
