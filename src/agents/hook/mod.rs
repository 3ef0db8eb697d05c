//! What the agents' hooks have in common: their input and their reply.

pub(super) mod off;
pub(super) mod plugin;
pub(super) mod prompts;

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use crate::json::{Document, Json};
use crate::rule::event::{Actor, Done, Event};
use crate::rule::messages;
use crate::rule::step::Verdict;

/// Parses one agent's hook payloads. It may keep state between them.
pub trait HookParser: Send {
    /// `None` if this is no payload of the agent's.
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput>;

    /// Its state, from which [`super::Agent::hook_parser`] makes it again in the next hook's process.
    /// It holds no prompt and no result.
    fn save(&self) -> Value {
        Value::Null
    }

    fn parse_text(&mut self, payload: &str) -> Option<HookInput> {
        self.parse(Document::parse(payload).root())
    }
}

/// A parsed payload.
#[derive(Debug, Default)]
pub struct HookInput {
    pub actor: Actor,
    pub transcript: Option<PathBuf>,
    /// The conversation that this one is a fork of, where the payload says so.
    pub forked_from: Option<String>,
    pub events: Vec<Event>,
    /// The hook's name, which its reply repeats.
    pub hook: String,
    /// The folder in which the agent works.
    pub folder: Option<PathBuf>,
    /// The reply can tell the model of a stall.
    pub takes_note: bool,
    /// The model starts afresh here, at a prompt, in a subagent or after a compaction, and the reply can
    /// tell it the phase.
    pub takes_briefing: bool,
    /// The agent is closing the conversation.
    pub ends_session: bool,
    /// The hook is to keep its prompt from the model, which ends the turn, and to show the person this.
    pub blocked: Option<String>,
    /// What the model said as its turn ended.
    pub last_message: Option<String>,
    /// The turn ends because the model is done, and not by an error or a stop.
    pub finishing: Option<Finishing>,
}

/// What the hook at a turn's end can do.
#[derive(Clone, Copy, Debug)]
pub struct Finishing {
    /// Its reply can send the agent back to work.
    pub can_send_back: bool,
    pub time_limit: Duration,
}

impl Finishing {
    pub(super) const USUAL: Self =
        Self { can_send_back: true, time_limit: Duration::from_secs(600) };
}

impl HookInput {
    /// The id of the top-level conversation.
    pub fn conversation(&self) -> &str {
        self.actor.parent.as_ref().unwrap_or(&self.actor.id)
    }

    /// What a person has typed.
    pub fn prompt(&self) -> Option<&str> {
        self.events.iter().find_map(|event| match event {
            Event::Prompt(text) => Some(text.as_str()),
            _ => None,
        })
    }

    pub fn has_call(&self) -> bool {
        self.events.iter().any(|event| matches!(event, Event::Call(_)))
    }

    pub fn is_about_a_call(&self) -> bool {
        self.events.iter().any(|event| matches!(event, Event::Call(_) | Event::Done(_)))
    }

    /// Whether the turn of a top-level conversation is over.
    pub fn ends_turn(&self) -> bool {
        let ends = |event: &Event| matches!(event, Event::TurnEnd | Event::Interrupt);
        self.actor.parent.is_none() && self.events.iter().any(ends)
    }

    /// Takes out the end of a turn that may yet be sent back to work.
    pub fn hold_back_end(&mut self) -> Option<Finishing> {
        let is_last = self.actor.parent.is_none() && self.events.last() == Some(&Event::TurnEnd);
        self.finishing.filter(|_| is_last).inspect(|_| drop(self.events.pop()))
    }

    pub(super) fn new(actor: Actor) -> Self {
        Self { actor, ..Self::default() }
    }

    /// From the fields that all agents with command hooks send.
    pub(super) fn from_session(payload: Json<'_>, agent: &str) -> Self {
        let session = payload.get("session_id").string().unwrap_or_else(|| agent.to_owned());
        let actor = payload
            .get("agent_id")
            .string()
            .map_or_else(|| Actor::root(&session), |id| Actor::child(id, &session));
        Self {
            transcript: payload.get("transcript_path").string().map(PathBuf::from),
            hook: payload.get("hook_event_name").text(),
            folder: payload.get("cwd").string().map(PathBuf::from),
            ..Self::new(actor)
        }
    }
}

pub(super) fn done(call: Option<String>, denied: bool) -> Event {
    Event::Done(Done { call, denied, ..Done::default() })
}

pub(super) fn permission_denied(reason: &str) -> Value {
    json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason,
    }})
}

pub(super) fn additional_context(hook: &str, text: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": hook, "additionalContext": text}})
}

/// Any hook but `PreToolUse` comes after the call, or has none, so there is only the model to tell.
pub(super) fn refusal_or_context(verdict: Verdict, hook: &str, message: &str) -> Value {
    match hook == "PreToolUse" && verdict != Verdict::Allowed {
        true => permission_denied(message),
        false => additional_context(hook, message),
    }
}

pub(super) fn ending_the_turn(mut refusal: Value, message: &str) -> Value {
    refusal["continue"] = false.into();
    refusal["stopReason"] = messages::stop_reason(message).into();
    refusal
}

/// What the person is shown of a refusal, where the agent would show nothing.
pub(super) fn first_line(refusal: &str) -> String {
    format!("gov: {}", refusal.lines().next().unwrap_or_default())
}

/// Whether an environment variable is set to something other than "0", "false" and the like.
pub(super) fn is_switched_on(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| {
        !["", "0", "false", "no", "off"].contains(&value.to_lowercase().as_str())
    })
}
