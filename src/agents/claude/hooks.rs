//! Claude Code's hook payloads.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::results::{self, Output, Results};
use super::tools;
use crate::agents::hook::prompts::Prompts;
use crate::agents::transcript::CallEnd;
use crate::agents::{Finishing, HookInput, HookParser, ToolInput, hook};
use crate::json::Json;
use crate::rule::event::{Action, Call, Done, Event};
use crate::rule::step::fingerprint;

pub const EVENTS: &str = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse \
    PostToolUseFailure PostToolBatch PostCompact SubagentStart SubagentStop Stop StopFailure Interrupt SessionEnd";

const BEGUN_CALLS_KEPT: usize = 256;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hooks {
    prompts: Prompts,
    results: Results,
    /// Fingerprints of the ids of calls that came to `PreToolUse`, until their reply ends.
    begun: VecDeque<u64>,
}

impl HookParser for Hooks {
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput> {
        let mut parsed = HookInput::from_session(payload, "claude");
        // Copilot CLI runs the hooks in a project's `.claude` too, and adds a time to their payloads.
        if payload.get("timestamp").exists() && !payload.get("permission_mode").exists() {
            return Some(parsed);
        }
        let (events, id) = (&mut parsed.events, payload.get("tool_use_id"));
        let done = |result| {
            let ran_ms = payload.get("duration_ms").number();
            Event::Done(Done { call: id.string(), denied: false, ran_ms, result })
        };
        match &*payload.get("hook_event_name").str()? {
            "PreToolUse" => {
                let mut call = call(payload, payload)?;
                if tools::schedules(&call.tool) {
                    call.recorded = self.prompts.note_call(payload.get("tool_input"));
                }
                self.begun.push_front(fingerprint(id.word()));
                self.begun.truncate(BEGUN_CALLS_KEPT);
                events.push(Event::Call(call));
            }
            "PostToolUse" => {
                let (tool, fields) =
                    (payload.get("tool_name").text(), payload.get("tool_response"));
                let call = fingerprint(payload.get("tool_input").bytes());
                let output = Output { fields, ..Output::default() };
                events.push(done(fields.exists().then(|| self.results.of(&tool, call, output))));
            }
            "PostToolUseFailure" => events.push(done(Some(results::failure(payload.get("error"))))),
            "PostToolBatch" => {
                for call in payload.get("tool_calls").items() {
                    self.end_unreported(call, payload, events);
                }
                events.push(Event::ReplyEnd);
                parsed.takes_note = true;
            }
            "PermissionRequest" => events.push(Event::Asking),
            "UserPromptSubmit" => {
                events.extend(self.prompts.event(payload.get("prompt").text()));
                parsed.takes_briefing = matches!(events[..], [Event::Prompt(_)]);
            }
            "PostCompact" => events.push(Event::Compaction),
            "SessionStart" => parsed.takes_briefing = payload.get("source").is("compact"),
            "SubagentStart" => parsed.takes_briefing = true,
            name @ ("Stop" | "StopFailure" | "SubagentStop") => {
                // These include the schedules from before a resume.
                payload.get("session_crons").items().for_each(|it| self.prompts.note_schedule(it));
                // A turn that a rate limit ends is no part of a stall.
                let first = if name == "StopFailure" { Event::Report } else { Event::TurnStart };
                events.extend([first, Event::ReplyEnd, Event::TurnEnd]);
                parsed.finishing = (name == "Stop").then_some(Finishing::USUAL);
                parsed.last_message = payload.get("last_assistant_message").string();
            }
            "Interrupt" => events.extend([Event::ReplyEnd, Event::Interrupt]),
            "SessionEnd" => parsed.ends_session = true,
            _ => {}
        }
        Some(parsed)
    }

    fn save(&self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

impl Hooks {
    /// A call that is still open when its reply ends never ran. The judge ignores the end of one that has ended.
    fn end_unreported(&mut self, entry: Json<'_>, batch: Json<'_>, events: &mut Vec<Event>) {
        let (id, response) = (entry.get("tool_use_id"), entry.get("tool_response"));
        let begun = self.begun.iter().position(|begun| *begun == fingerprint(id.word()));
        let has_begun = begun.and_then(|at| self.begun.remove(at)).is_some();
        let Some(id) = id.string() else { return };
        // The kind of call is enough here, and a large input is slow to decode.
        let action = tools::action(&entry.get("tool_name").text(), ToolInput::new(Json::default()));
        let rejection = results::rejection(&action, response);
        if rejection.is_some() && !has_begun {
            events.extend(call(entry, batch).map(|it| Event::Call(Call { invalid: true, ..it })));
        }
        events.push(match rejection {
            Some(CallEnd::Invalid(result)) => {
                Event::Done(Done { call: Some(id), result: Some(result), ..Done::default() })
            }
            // A plan that the user turns down did not run either, but it got a person's verdict.
            _ if action == Action::Ask && response.word().starts_with(b"The user ") => {
                hook::done(Some(id), false)
            }
            _ => hook::done(Some(id), true),
        });
    }
}

/// `entry` is the payload itself, or one call of its batch.
fn call(entry: Json<'_>, payload: Json<'_>) -> Option<Call> {
    let (id, tool) = (entry.get("tool_use_id").string(), entry.get("tool_name").string()?);
    Some(Call {
        folder: payload.get("cwd").string(),
        plan_mode: payload.get("permission_mode").is("plan"),
        ..ToolInput::new(entry.get("tool_input")).call(id, tool, tools::action)
    })
}
