//! Codex's hook payloads.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use foldhash::HashMap;
use memchr::memmem;

use super::tools;
use crate::agents::{Fields, Heard, Listener};
use crate::rule::event::{Call, Done, Event};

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
];

const TRANSCRIPT_BYTES_READ: u64 = 4 << 20;
const WATCHED_CALLS_KEPT: usize = 64;

#[derive(Default)]
pub struct Hooks {
    /// For each actor, the calls with no end yet, and how long the transcript was when each began.
    watched: HashMap<String, Vec<(String, u64)>>,
}

impl Listener for Hooks {
    fn hear(&mut self, payload: &Fields<'_>) -> Option<Heard> {
        let mut heard = Heard::from_session(payload, "codex");
        let id = payload.string("tool_use_id");
        match &*payload.str("hook_event_name")? {
            "PreToolUse" => {
                let tool = payload.string("tool_name")?;
                self.find_denied(&mut heard);
                let length = heard
                    .transcript
                    .as_ref()
                    .and_then(|path| path.metadata().ok())
                    .map(|file| file.len());
                let watched = self.watched.entry(heard.actor.id.clone()).or_default();
                watched.truncate(WATCHED_CALLS_KEPT);
                watched.extend(id.clone().zip(length));
                let call = Call::new(id, &tool, tools::action(&tool, payload.raw("tool_input")));
                heard.events.push(Event::Call(Call {
                    plan_mode: payload.text(&["permission_mode"]) == "plan",
                    ..call
                }));
            }
            "PostToolUse" => {
                if let Some(watched) = self.watched.get_mut(&heard.actor.id) {
                    watched.retain(|(call, _)| Some(call) != id.as_ref());
                }
                heard.events.push(Event::Done(Done { call: id, ..Done::default() }));
            }
            "PermissionRequest" => heard.events.push(Event::Asking),
            // A subagent's prompt comes from its parent.
            "UserPromptSubmit" if heard.actor.parent.is_none() => {
                heard.events.push(Event::Prompt(payload.text(&["prompt"])));
                heard.briefed_by = Some("UserPromptSubmit");
            }
            "SubagentStart" => heard.briefed_by = Some("SubagentStart"),
            "Stop" | "SubagentStop" => {
                heard.transcript =
                    payload.string("agent_transcript_path").map(Into::into).or(heard.transcript);
                self.find_denied(&mut heard);
                heard.events.push(Event::TurnEnd);
                heard.last_message = payload.string("last_assistant_message");
            }
            _ => {}
        }
        Some(heard)
    }
}

impl Hooks {
    /// No hook follows a denied call, nor one that goes on in the background. Only the transcript tells them apart.
    fn find_denied(&mut self, heard: &mut Heard) {
        let (Some(watched), Some(transcript)) =
            (self.watched.get_mut(&heard.actor.id), &heard.transcript)
        else {
            return;
        };
        watched.retain(|(call, offset)| {
            let Some(denied) = was_denied(transcript, call, *offset) else { return true };
            if denied {
                heard.events.push(Event::Done(Done {
                    call: Some(call.clone()),
                    denied,
                    ran_ms: None,
                }));
            }
            false
        });
    }
}

/// `None` while the transcript has no result for the call.
fn was_denied(transcript: &Path, call: &str, offset: u64) -> Option<bool> {
    let mut file = File::open(transcript).ok()?;
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(offset))
        .and_then(|_| file.take(TRANSCRIPT_BYTES_READ).read_to_end(&mut tail))
        .ok()?;
    let has = |line: &[u8], text: &str| memmem::find(line, text.as_bytes()).is_some();
    // A call made by a script has no result of its own, only the script's.
    let is_result = |line: &&[u8]| {
        has(line, "_call_output\"") && (call.starts_with("exec-") || has(line, call))
    };
    let result = tail.split(|&byte| byte == b'\n').find(is_result);
    let out_of_reach = (tail.len() as u64 == TRANSCRIPT_BYTES_READ).then_some(false);
    result.map(|result| tools::is_denial(&String::from_utf8_lossy(result))).or(out_of_reach)
}
