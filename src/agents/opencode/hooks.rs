//! What `plugin.mjs` sends.

use super::message::Prompt;
use super::tools;
use crate::agents::{HookInput, HookParser, Json, ToolInput};
use crate::rule::event::{Actor, Call, Event};

pub struct Hooks;

impl HookParser for Hooks {
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput> {
        let (id, parent) = (payload.get("session").string()?, payload.get("parent").string());
        let mut parsed = HookInput::new(Actor { id, parent });
        parsed.hook = payload.get("event").string()?;
        parsed.folder = payload.get("folder").string().map(Into::into);
        let (events, call) = (&mut parsed.events, payload.get("call").string());
        match parsed.hook.as_str() {
            "before" => {
                let tool = payload.get("tool").str()?;
                let call = tools::new_call(call, &tool, ToolInput::new(payload.get("args")));
                events
                    .push(Event::Call(Call { plan_mode: payload.get("mode").is("plan"), ..call }));
            }
            "after" => {
                let end = tools::end(&payload.get("tool").text(), payload);
                events.extend(end.done(call).map(Event::Done));
            }
            "message" => {
                let mut prompt = Prompt::default();
                payload.get("parts").items().for_each(|part| prompt.add(part));
                events.extend(prompt.event(parsed.actor.parent.is_some()));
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
                events.push(Event::TurnEnd);
                parsed.last_message = payload.get("text").string();
            }
            _ => {}
        }
        Some(parsed)
    }
}
