//! What `plugin.mjs` sends.

use super::tools;
use crate::agents::{HookInput, HookParser, Json, ToolInput, hook};
use crate::rule::event::{Actor, Event};

pub struct Hooks;

impl HookParser for Hooks {
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput> {
        let (id, parent) = (payload.get("session").string()?, payload.get("parent").string());
        let mut parsed = HookInput::new(Actor { id, parent });
        let (events, call) = (&mut parsed.events, payload.get("call").string());
        match &*payload.get("event").str()? {
            "before" => {
                let tool = payload.get("tool").str()?;
                let action = tools::action(&tool, ToolInput::new(payload.get("args")));
                events.push(hook::call(call, &tool, action, payload.get("mode").is("plan")));
            }
            "after" => {
                events.push(hook::done(call, tools::is_denial(&payload.get("error").text())))
            }
            "message" => {
                // A subagent's prompt comes from its parent, and one with no typed text from opencode itself.
                let typed = payload.get("text").str().filter(|_| parsed.actor.parent.is_none());
                events.extend(typed.map(|text| Event::Prompt(text.into())));
                events.push(Event::ReplyEnd);
                parsed.takes_briefing = true;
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
