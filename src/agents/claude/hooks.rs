//! Claude Code's hook payloads.

use foldhash::HashSet;

use super::tools;
use crate::agents::{HookInput, HookParser, Json, ToolInput, hook};
use crate::rule::event::{Action, Done, Event};
use crate::rule::step::fingerprint;

pub const EVENTS: &str = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse \
    PostToolUseFailure PostToolBatch SubagentStart SubagentStop Stop StopFailure";

#[derive(Default)]
pub struct Hooks {
    /// Prompts that the model has scheduled for itself. They come back looking like a person's.
    scheduled: HashSet<u64>,
}

impl HookParser for Hooks {
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput> {
        let mut parsed = HookInput::from_session(payload, "claude");
        let (events, id) = (&mut parsed.events, payload.get("tool_use_id").string());
        match &*payload.get("hook_event_name").str()? {
            "PreToolUse" => {
                let (tool, input) = (payload.get("tool_name").str()?, payload.get("tool_input"));
                if matches!(&*tool, "CronCreate" | "ScheduleWakeup") {
                    self.scheduled.insert(fingerprint(input.get("prompt").text().trim()));
                }
                let action = tools::action(&tool, ToolInput::new(input));
                events.push(hook::call(
                    id,
                    &tool,
                    action,
                    payload.get("permission_mode").is("plan"),
                ));
            }
            "PostToolUse" | "PostToolUseFailure" => {
                let ran_ms = payload.get("duration_ms").number();
                events.push(Event::Done(Done { call: id, ran_ms, ..Done::default() }));
            }
            "PostToolBatch" => {
                events.extend(payload.get("tool_calls").items().filter_map(unreported_end));
                events.push(Event::ReplyEnd);
            }
            "PermissionRequest" => events.push(Event::Asking),
            "UserPromptSubmit" => {
                let prompt = payload.get("prompt").text();
                if tools::is_from_person(&prompt)
                    && !self.scheduled.contains(&fingerprint(prompt.trim()))
                {
                    events.push(Event::Prompt(prompt));
                    parsed.takes_briefing = true;
                }
            }
            "SubagentStart" => parsed.takes_briefing = true,
            "Stop" | "StopFailure" | "SubagentStop" => {
                events.extend([Event::ReplyEnd, Event::TurnEnd]);
                parsed.last_message = payload.get("last_assistant_message").string();
            }
            _ => {}
        }
        Some(parsed)
    }
}

/// A call that is still open when its reply ends never ran. The judge ignores this for one that has ended.
fn unreported_end(call: Json<'_>) -> Option<Event> {
    // A plan that the user turns down did not run either, but it got a person's verdict.
    let action = || tools::action(&call.get("tool_name").text(), ToolInput::new(Json::default()));
    let by_user = call.get("tool_response").word().starts_with(b"The user ");
    let answered = by_user && action() == Action::Ask;
    Some(hook::done(Some(call.get("tool_use_id").string()?), !answered))
}
