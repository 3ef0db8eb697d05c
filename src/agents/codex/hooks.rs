//! Codex's hook payloads.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tail::Tail;
use super::{results, tools};
use crate::agents::{Finishing, HookInput, HookParser};
use crate::json::Json;
use crate::rule::event::{Action, Done, Event};

/// Each hook, and its name in a key of `hooks.state`.
pub const EVENTS: &[(&str, &str)] = &[
    ("SessionStart", "session_start"),
    ("UserPromptSubmit", "user_prompt_submit"),
    ("PreToolUse", "pre_tool_use"),
    ("PermissionRequest", "permission_request"),
    ("PostToolUse", "post_tool_use"),
    ("SubagentStart", "subagent_start"),
    ("SubagentStop", "subagent_stop"),
    ("Stop", "stop"),
    ("Interrupt", "interrupt"),
    ("SessionEnd", "session_end"),
];

const MOST_ACTORS: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub struct Hooks {
    /// By the actor's id. The one that acted last comes last.
    tails: Vec<(String, Tail)>,
}

impl HookParser for Hooks {
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput> {
        let mut parsed = HookInput::from_session(payload, "codex");
        let id = payload.get("tool_use_id").string();
        match &*payload.get("hook_event_name").str()? {
            "PreToolUse" => {
                let (tool, input) = (payload.get("tool_name").str()?, payload.get("tool_input"));
                let plan_mode = payload.get("permission_mode").is("plan");
                let (tail, mut call) =
                    (self.follow(&mut parsed), tools::new_call(id, &tool, input, plan_mode));
                if let Some(id) = &call.id {
                    tail.open(id, &tool);
                    if let Action::Shell(command) = &call.action {
                        call.folder = tail.take_folder(id, command).or(call.folder);
                    }
                }
                parsed.events.push(Event::Call(call));
                // A patch that fails has no later hook to tell of it.
                parsed.takes_note = true;
            }
            "PostToolUse" => {
                // The transcript has usually ended the call by now. Of a command that was polled, this hook
                // has only the last part of the output.
                let (tail, response) = (self.follow(&mut parsed), payload.get("tool_response"));
                let is_whole = id.as_ref().is_none_or(|id| tail.close(id)) && response.exists();
                let result = is_whole.then(|| results::response(response));
                parsed.events.push(Event::Done(Done { call: id, result, ..Done::default() }));
                parsed.takes_note = true;
            }
            "PermissionRequest" => parsed.events.push(Event::Asking),
            // A subagent's prompt comes from its parent.
            "UserPromptSubmit" if parsed.actor.parent.is_none() => {
                self.follow(&mut parsed);
                parsed.events.extend(results::prompt(payload.get("prompt").text()));
                parsed.takes_briefing = true;
            }
            "SessionStart" if payload.get("source").is("compact") => {
                self.follow(&mut parsed);
                parsed.events.extend(parsed.transcript.is_none().then_some(Event::Compaction));
                parsed.takes_briefing = true;
            }
            "SubagentStart" => parsed.takes_briefing = true,
            "Stop" | "SubagentStop" => {
                let own = payload.get("agent_transcript_path").string();
                parsed.transcript = own.map(Into::into).or(parsed.transcript);
                self.follow(&mut parsed).end_reply(&mut parsed.events);
                parsed.events.extend([Event::TurnStart, Event::TurnEnd]);
                parsed.finishing = Some(Finishing::USUAL);
                // No hook has sent it back, so a goal may start the next turn, which only the model can end.
                if !payload.get("stop_hook_active").is_true() && parsed.actor.parent.is_none() {
                    parsed.hook = "FirstStop".into();
                }
                parsed.last_message = payload.get("last_assistant_message").string();
            }
            "Interrupt" => {
                self.follow(&mut parsed);
                parsed.events.push(Event::Interrupt);
            }
            "SessionEnd" => parsed.ends_session = true,
            _ => {}
        }
        Some(parsed)
    }

    fn save(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

impl Hooks {
    /// Adds the events that the actor's transcript has gained.
    fn follow(&mut self, parsed: &mut HookInput) -> &mut Tail {
        let known = self.tails.extract_if(.., |(id, _)| *id == parsed.actor.id).next();
        if self.tails.len() >= MOST_ACTORS {
            self.tails.remove(0);
        }
        let last = self.tails.len();
        self.tails.push(known.unwrap_or_else(|| (parsed.actor.id.clone(), Tail::default())));
        let tail = &mut self.tails[last].1;
        if let Some(Err(error)) =
            parsed.transcript.as_ref().map(|path| tail.read(path, &mut parsed.events))
        {
            tracing::debug!(%error, "cannot read Codex's transcript");
        }
        tail
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::json;

    use super::*;
    use crate::agents::Agent;
    use crate::agents::codex::Codex;
    use crate::rule::result::CallResult;

    #[test]
    fn a_restored_parser_goes_on_where_the_saved_one_stopped() {
        let mut transcript = tempfile::NamedTempFile::new().unwrap();
        let mut saved = json!({"tails": "of another release"});
        let mut before_patch = |id: &str, lines: &[Value]| {
            lines.iter().for_each(|line| writeln!(transcript, "{line}").unwrap());
            let payload = json!({
                "hook_event_name": "PreToolUse", "transcript_path": transcript.path(), "tool_use_id": id,
                "tool_name": "apply_patch", "tool_input": {"command": "private"},
            });
            let mut parser = Codex.hook_parser(None, saved.take());
            let events = parser.parse_text(&payload.to_string()).unwrap().events;
            saved = parser.save();
            assert!(!saved.to_string().contains("private"));
            events[..events.len() - 1].to_vec()
        };
        let call = json!({"type": "response_item", "payload": {"type": "custom_tool_call"}});
        let count = json!({"type": "token_usage_record"});
        assert_eq!(before_patch("a", std::slice::from_ref(&call)), [Event::ReplyEnd]);
        // The count of a reply may come before the hook of its last call.
        assert_eq!(before_patch("b", &[call.clone(), count]), []);
        let failed = |id: &str| {
            let result = Some(CallResult::FAILED);
            Event::Done(Done { call: Some(id.into()), result, ..Done::default() })
        };
        assert_eq!(before_patch("c", &[call]), [failed("a"), failed("b"), Event::ReplyEnd]);
    }
}
