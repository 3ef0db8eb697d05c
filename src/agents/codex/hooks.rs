//! Codex's hook payloads.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use foldhash::HashMap;
use memchr::memmem;

use super::tools;
use crate::agents::{HookInput, HookParser, Json, hook};
use crate::rule::event::Event;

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

impl HookParser for Hooks {
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput> {
        let mut parsed = HookInput::from_session(payload, "codex");
        let id = payload.get("tool_use_id").string();
        match &*payload.get("hook_event_name").str()? {
            "PreToolUse" => {
                let tool = payload.get("tool_name").str()?;
                self.find_denied(&mut parsed);
                let file = parsed.transcript.as_ref().and_then(|path| path.metadata().ok());
                let watched = self.watched.entry(parsed.actor.id.clone()).or_default();
                watched.truncate(WATCHED_CALLS_KEPT);
                watched.extend(id.clone().zip(file.map(|file| file.len())));
                let action = tools::action(&tool, payload.get("tool_input"));
                let plan_mode = payload.get("permission_mode").is("plan");
                parsed.events.push(hook::call(id, &tool, action, plan_mode));
            }
            "PostToolUse" => {
                if let Some(watched) = self.watched.get_mut(&parsed.actor.id) {
                    watched.retain(|(call, _)| Some(call) != id.as_ref());
                }
                parsed.events.push(hook::done(id, false));
            }
            "PermissionRequest" => parsed.events.push(Event::Asking),
            // A subagent's prompt comes from its parent.
            "UserPromptSubmit" if parsed.actor.parent.is_none() => {
                parsed.events.push(Event::Prompt(payload.get("prompt").text()));
                parsed.takes_briefing = true;
            }
            "SubagentStart" => parsed.takes_briefing = true,
            "Stop" | "SubagentStop" => {
                let own = payload.get("agent_transcript_path").string();
                parsed.transcript = own.map(Into::into).or(parsed.transcript);
                self.find_denied(&mut parsed);
                parsed.events.push(Event::TurnEnd);
                parsed.last_message = payload.get("last_assistant_message").string();
            }
            _ => {}
        }
        Some(parsed)
    }
}

impl Hooks {
    /// No hook follows a denied call, nor one that goes on in the background. Only the transcript tells them apart.
    fn find_denied(&mut self, parsed: &mut HookInput) {
        let (Some(watched), Some(transcript)) =
            (self.watched.get_mut(&parsed.actor.id), &parsed.transcript)
        else {
            return;
        };
        watched.retain(|(call, offset)| {
            let Some(denied) = was_denied(transcript, call, *offset) else { return true };
            parsed.events.extend(denied.then(|| hook::done(Some(call.clone()), true)));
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
