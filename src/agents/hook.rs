//! What the agents' hooks have in common: where they are put, what is learnt from one, and what it is told.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::Fields;
use crate::rule::event::{Actor, Event};
use crate::run_dir::RunDir;

/// Writes `hooks/hooks.json` in `folder`, in the shape that Claude Code and Gemini CLI share.
pub(super) fn write_hooks(
    run_dir: &RunDir,
    folder: &Path,
    agent: &str,
    events: &[&str],
) -> io::Result<()> {
    let group = json!([{"hooks": [{"type": "command", "command": run_dir.hook_command(agent)}]}]);
    let hooks: Map<String, Value> =
        events.iter().map(|event| ((*event).to_owned(), group.clone())).collect();
    fs::create_dir_all(folder.join("hooks"))?;
    fs::write(folder.join("hooks/hooks.json"), json!({"hooks": hooks}).to_string())
}

/// Reads one agent's payloads. It may remember earlier ones.
pub trait Listener: Send {
    /// `None` if this is no payload of the agent's.
    fn hear(&mut self, payload: &Fields<'_>) -> Option<Heard>;
}

/// What one payload says.
#[derive(Debug)]
pub struct Heard {
    pub actor: Actor,
    pub transcript: Option<PathBuf>,
    pub events: Vec<Event>,
    /// The hook's name, if its reply can tell the model something.
    pub briefed_by: Option<&'static str>,
    /// What the model said as its turn ended.
    pub last_message: Option<String>,
}

impl Heard {
    pub(super) fn from(actor: Actor) -> Self {
        Self { actor, transcript: None, events: Vec::new(), briefed_by: None, last_message: None }
    }

    /// From the fields that Claude Code, Codex and Gemini CLI all send.
    pub(super) fn from_session(payload: &Fields<'_>, agent: &str) -> Self {
        let session = payload.string("session_id").unwrap_or_else(|| agent.to_owned());
        let actor = payload
            .string("agent_id")
            .map_or_else(|| Actor::root(&session), |id| Actor::child(id, &session));
        Self {
            transcript: payload.string("transcript_path").map(PathBuf::from),
            ..Self::from(actor)
        }
    }
}

/// To let a call through, a hook says nothing: an "allow" would skip the user's own permission prompt.
#[derive(Clone, Copy, Debug)]
pub enum Reply<'a> {
    Refuse(&'a str),
    /// Refuse, and end the turn.
    Stop(&'a str),
    Brief {
        hook: &'a str,
        text: &'a str,
    },
}

/// What the user is shown when a hook ends the turn.
pub(super) const STOP_REASON: &str = "gov stopped a planning loop (PLANNING_LOOP).";

pub(super) fn permission_denied(reason: &str) -> Value {
    json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason,
    }})
}

pub(super) fn additional_context(hook: &str, text: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": hook, "additionalContext": text}})
}

pub(super) fn ending_the_turn(mut refusal: Value) -> Value {
    refusal["continue"] = false.into();
    refusal["stopReason"] = STOP_REASON.into();
    refusal
}
