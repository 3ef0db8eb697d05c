//! What `plugin.mjs` sends.

use super::tools;
use crate::agents::hook::{HookInput, HookParser};
use crate::agents::json::Json;
use crate::agents::tool_input::ToolInput;
use crate::rule::event::{Actor, Call, Done, Event};

pub struct Hooks;

impl HookParser for Hooks {
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput> {
        let mut parsed = HookInput::new(Actor {
            id: payload.get("session").string()?,
            parent: payload.get("parent").string(),
        });
        let events = &mut parsed.events;
        match &*payload.get("event").str()? {
            "before" => {
                let tool = payload.get("tool").str().map(String::from)?;
                let call = Call::new(
                    payload.get("call").string(),
                    &tool,
                    tools::action(&tool, ToolInput::new(payload.get("args"))),
                );
                events
                    .push(Event::Call(Call { plan_mode: payload.get("mode").is("plan"), ..call }));
            }
            "after" => {
                let denied =
                    payload.get("error").str().is_some_and(|error| tools::is_denial(&error));
                events.push(Event::Done(Done {
                    call: payload.get("call").string(),
                    denied,
                    ran_ms: None,
                }));
            }
            "message" => {
                // A subagent's prompt comes from its parent, and one with no typed text from opencode itself.
                events.extend(
                    payload
                        .get("text")
                        .str()
                        .map(String::from)
                        .filter(|_| parsed.actor.parent.is_none())
                        .map(Event::Prompt),
                );
                events.push(Event::ReplyEnd);
                parsed.context_hook = Some("message");
            }
            "reply" => events.push(Event::ReplyEnd),
            "asking" => events.push(Event::Asking),
            "idle" => {
                events.push(Event::TurnEnd);
                parsed.last_message = payload.get("text").string();
            }
            _ => {}
        }
        Some(parsed)
    }
}
