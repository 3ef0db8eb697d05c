//! What agents whose hooks are a JavaScript plugin have in common. The plugin asks through `plugin_client.mjs`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::install::{Edits, Target};
use crate::rule::judge::Answer;
use crate::rule::step::Verdict;

const CLIENT: &str = include_str!("plugin_client.mjs");
const IMPORT: &str = r#"import { ask } from "../plugin_client.mjs";"#;

/// A plugin and the client as one file. With no `command` it asks the run in whose folder it lies.
pub fn source(plugin: &str, agent: &str, command: Option<Vec<&str>>) -> String {
    // opencode takes each export for a plugin.
    let client = CLIENT.replace("export async", "async");
    let settings = json!({"agent": agent, "command": command}).to_string();
    plugin.replacen(IMPORT, &client.replacen(r#"{ agent: "" }"#, &settings, 1), 1)
}

pub fn edit_lasting(
    edits: &mut Edits,
    target: &Target<'_>,
    path: PathBuf,
    plugin: &str,
    agent: &str,
) -> anyhow::Result<()> {
    edits
        .own(vec![(path, target.hook_words(agent).map(|words| source(plugin, agent, Some(words))))])
}

pub fn block_prompt(notice: &str) -> Value {
    json!({"refuse": notice, "notice": notice})
}

pub fn render(answer: &Answer, hook: &str) -> Value {
    let message = &answer.message;
    let notice = super::hook::first_line(message);
    match answer.verdict {
        Verdict::Refused => json!({"refuse": message, "notice": notice}),
        Verdict::Stopped => json!({"refuse": message, "notice": notice, "stop": true}),
        Verdict::Allowed if hook == "reply" => json!({"note": message}),
        Verdict::Allowed => json!({"briefing": message}),
    }
}
