//! Claude Code's hook payloads.

use foldhash::HashSet;

use super::tools;
use crate::agents::{Fields, Heard, Listener};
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

impl Listener for Hooks {
    fn hear(&mut self, payload: &Fields<'_>) -> Option<Heard> {
        let mut heard = Heard::from_session(payload, "claude");
        let events = &mut heard.events;
        match &*payload.str("hook_event_name")? {
            "PreToolUse" => {
                let (tool, input) = (payload.string("tool_name")?, payload.raw("tool_input"));
                if matches!(tool.as_str(), "CronCreate" | "ScheduleWakeup") {
                    self.scheduled.insert(fingerprint(Fields::of(input).text(&["prompt"]).trim()));
                }
                let call =
                    Call::new(payload.string("tool_use_id"), &tool, tools::action(&tool, input));
                events.push(Event::Call(Call {
                    plan_mode: payload.text(&["permission_mode"]) == "plan",
                    ..call
                }));
            }
            "PostToolUse" | "PostToolUseFailure" => {
                let (call, ran_ms) = (payload.string("tool_use_id"), payload.number("duration_ms"));
                events.push(Event::Done(Done { call, denied: false, ran_ms }));
            }
            "PostToolBatch" => {
                events.extend(payload.list("tool_calls").iter().filter_map(unreported_end));
                events.push(Event::ReplyEnd);
            }
            "PermissionRequest" => events.push(Event::Asking),
            "UserPromptSubmit" => {
                let prompt = payload.text(&["prompt"]);
                if tools::is_from_person(&prompt)
                    && !self.scheduled.contains(&fingerprint(prompt.trim()))
                {
                    events.push(Event::Prompt(prompt));
                    heard.briefed_by = Some("UserPromptSubmit");
                }
            }
            "SubagentStart" => heard.briefed_by = Some("SubagentStart"),
            "Stop" | "StopFailure" | "SubagentStop" => {
                events.extend([Event::ReplyEnd, Event::TurnEnd]);
                heard.last_message = payload.string("last_assistant_message");
            }
            _ => {}
        }
        Some(heard)
    }
}

/// A call that is still open when its reply ends never ran. The judge ignores this for one that has ended.
fn unreported_end(call: &Fields<'_>) -> Option<Event> {
    // A plan that the user turns down did not run either, but it got a person's verdict.
    let is_question = || tools::action(&call.text(&["tool_name"]), "{}") == Action::Ask;
    let answered = call.raw("tool_response").starts_with("\"The user ") && is_question();
    Some(Event::Done(Done {
        call: Some(call.string("tool_use_id")?),
        denied: !answered,
        ran_ms: None,
    }))
}
