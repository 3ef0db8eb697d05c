//! What agents whose hooks are a JavaScript plugin have in common. The plugin asks through `plugin_client.mjs`.

use serde_json::{Value, json};

use crate::agents::transcript::CallEnd;
use crate::agents::{Finishing, HookInput, HookParser, ToolInput};
use crate::json::Json;
use crate::rule::event::{Actor, Call, Event};
use crate::rule::judge::Answer;
use crate::rule::step::Verdict;

const CLIENT: &str = include_str!("plugin_client.mjs");
const IMPORT: &str = r#"import { ask } from "../hook/plugin_client.mjs";"#;

/// A plugin and the client as one file. With no `command` in its settings, it asks the run in whose folder it lies.
pub fn source(plugin: &str, settings: &Value) -> String {
    // opencode takes each export for a plugin.
    let client = CLIENT.replace("export async", "async");
    plugin.replacen(IMPORT, &client.replacen(r#"{ agent: "" }"#, &settings.to_string(), 1), 1)
}

pub fn conversation(payload: Json<'_>) -> Option<String> {
    payload.get("parent").or(payload.get("session")).string()
}

pub fn block_prompt(notice: &str) -> Value {
    json!({"refuse": notice, "notice": notice})
}

pub fn render(answer: &Answer, hook: &str) -> Value {
    let message = &answer.message;
    let notice = super::first_line(message);
    match answer.verdict {
        Verdict::Refused => json!({"refuse": message, "notice": notice}),
        Verdict::Stopped => json!({"refuse": message, "notice": notice, "stop": true}),
        Verdict::Allowed if hook == "reply" => json!({"note": message}),
        Verdict::Allowed => json!({"briefing": message}),
    }
}

/// Parses what a plugin sends, given what is particular to its agent.
pub struct Hooks {
    pub call: fn(id: Option<String>, tool: &str, input: ToolInput<'_>) -> Call,
    /// How a call ended, from the payload that says so.
    pub end: fn(tool: &str, payload: Json<'_>) -> CallEnd,
    pub prompt: fn(payload: Json<'_>) -> Option<Event>,
}

impl HookParser for Hooks {
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput> {
        let (id, parent) = (payload.get("session").string()?, payload.get("parent").string());
        let mut parsed = HookInput::new(Actor { id, parent });
        parsed.hook = payload.get("event").string()?;
        parsed.folder = payload.get("folder").string().map(Into::into);
        parsed.transcript = payload.get("transcript").string().map(Into::into);
        let (events, call) = (&mut parsed.events, payload.get("call").string());
        match parsed.hook.as_str() {
            "before" => {
                let tool = payload.get("tool").str()?;
                let call = (self.call)(call, &tool, ToolInput::new(payload.get("args")));
                let (plan_mode, invalid) =
                    (payload.get("mode").is("plan"), payload.get("invalid").is_true());
                events.push(Event::Call(Call { plan_mode, invalid, ..call }));
            }
            "after" => {
                let end = (self.end)(&payload.get("tool").text(), payload);
                events.extend(end.done(call).map(Event::Done));
            }
            "message" => {
                parsed.forked_from = payload.get("forkedFrom").string();
                events.push((self.prompt)(payload).unwrap_or(Event::TurnStart));
                events.push(Event::ReplyEnd);
                parsed.takes_briefing = true;
            }
            "reply" => {
                events.push(Event::ReplyEnd);
                parsed.takes_note = true;
            }
            "compacted" => {
                events.push(Event::Compaction);
                parsed.takes_briefing = true;
            }
            "end" => parsed.ends_session = true,
            "asking" => events.push(Event::Asking),
            "idle" => {
                let [is_aborted, has_failed, can_send_back] =
                    ["aborted", "failed", "listens"].map(|name| payload.get(name).is_true());
                // A turn that an error ends is no part of a stall.
                events.extend(has_failed.then_some(Event::Report));
                events.push(if is_aborted { Event::Interrupt } else { Event::TurnEnd });
                parsed.finishing =
                    (!has_failed).then_some(Finishing { can_send_back, ..Finishing::USUAL });
                parsed.last_message = payload.get("text").string();
            }
            _ => {}
        }
        Some(parsed)
    }
}
