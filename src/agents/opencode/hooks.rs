//! What `plugin.mjs` sends.

use super::tools;
use crate::agents::{Fields, Heard, Listener};
use crate::rule::event::{Actor, Call, Done, Event};

pub struct Hooks;

impl Listener for Hooks {
    fn hear(&mut self, payload: &Fields<'_>) -> Option<Heard> {
        let mut heard =
            Heard::from(Actor { id: payload.string("session")?, parent: payload.string("parent") });
        let events = &mut heard.events;
        match &*payload.str("event")? {
            "before" => {
                let tool = payload.string("tool")?;
                let call = Call::new(
                    payload.string("call"),
                    &tool,
                    tools::action(&tool, payload.raw("args")),
                );
                events.push(Event::Call(Call {
                    plan_mode: payload.text(&["mode"]) == "plan",
                    ..call
                }));
            }
            "after" => {
                let denied = payload.str("error").is_some_and(|error| tools::is_denial(&error));
                events.push(Event::Done(Done {
                    call: payload.string("call"),
                    denied,
                    ran_ms: None,
                }));
            }
            "message" => {
                // A subagent's prompt comes from its parent, and one with no typed text from opencode itself.
                events.extend(
                    payload
                        .string("text")
                        .filter(|_| heard.actor.parent.is_none())
                        .map(Event::Prompt),
                );
                events.push(Event::ReplyEnd);
                heard.briefed_by = Some("message");
            }
            "reply" => events.push(Event::ReplyEnd),
            "asking" => events.push(Event::Asking),
            "idle" => {
                events.push(Event::TurnEnd);
                heard.last_message = payload.string("text");
            }
            _ => {}
        }
        Some(heard)
    }
}
