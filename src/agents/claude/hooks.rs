//! Claude Code's hook payloads.

use foldhash::HashSet;

use super::tools;
use crate::agents::hook::{HookInput, HookParser};
use crate::agents::json::Json;
use crate::agents::tool_input::ToolInput;
use crate::rule::event::{Action, Call, Done, Event};
use crate::rule::step::fingerprint;

pub const EVENTS: &[&str] = &[
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "StopFailure",
];

#[derive(Default)]
pub struct Hooks {
    /// Prompts that the model has scheduled for itself. They come back looking like a person's.
    scheduled: HashSet<u64>,
}

impl HookParser for Hooks {
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput> {
        let mut parsed = HookInput::from_session(payload, "claude");
        let events = &mut parsed.events;
        match &*payload.get("hook_event_name").str()? {
            "PreToolUse" => {
                let (tool, input) =
                    (payload.get("tool_name").str().map(String::from)?, payload.get("tool_input"));
                if matches!(tool.as_str(), "CronCreate" | "ScheduleWakeup") {
                    self.scheduled.insert(fingerprint(input.get("prompt").text().trim()));
                }
                let call = Call::new(
                    payload.get("tool_use_id").string(),
                    &tool,
                    tools::action(&tool, ToolInput::new(input)),
                );
                events.push(Event::Call(Call {
                    plan_mode: payload.get("permission_mode").is("plan"),
                    ..call
                }));
            }
            "PostToolUse" | "PostToolUseFailure" => {
                let (call, ran_ms) =
                    (payload.get("tool_use_id").string(), payload.get("duration_ms").number());
                events.push(Event::Done(Done { call, denied: false, ran_ms }));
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
                    parsed.context_hook = Some("UserPromptSubmit");
                }
            }
            "SubagentStart" => parsed.context_hook = Some("SubagentStart"),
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
    let is_question = || {
        tools::action(&call.get("tool_name").text(), ToolInput::new(Json::default())) == Action::Ask
    };
    let answered = call.get("tool_response").word().starts_with(b"The user ") && is_question();
    Some(Event::Done(Done {
        call: Some(call.get("tool_use_id").string()?),
        denied: !answered,
        ran_ms: None,
    }))
}
