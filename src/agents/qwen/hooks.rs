//! Qwen Code's hook payloads.
//!
//! It runs one reply's calls in several batches. Then it sends their results on as a prompt, which marks the
//! reply's end. Subagents and ACP have no such prompt, and one batch for each reply.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{results, tools};
use crate::agents::hook::prompts::Prompts;
use crate::agents::outputs::Reads;
use crate::agents::transcript::CallEnd;
use crate::agents::{Finishing, HookInput, HookParser, ToolInput, hook};
use crate::json::Json;
use crate::rule::event::{Call, Done, Event};
use crate::rule::messages;
use crate::rule::step::fingerprint;

pub const EVENTS: &str = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse \
    PostToolUseFailure PostToolBatch PostCompact SubagentStart SubagentStop Stop StopFailure SessionEnd";

/// It waits no longer for a `Stop` hook, whatever is set, and a headless run then fails.
const STOP_TIME_LIMIT: Duration = Duration::from_secs(60);
const BEGUN_CALLS_KEPT: usize = 256;
/// Past this many, those whose turn has ended are forgotten.
const CONVERSATIONS_KEPT: usize = 256;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hooks {
    prompts: Prompts,
    reads: Reads,
    /// Fingerprints of the ids of calls that came to `PreToolUse`, until their batch ends.
    begun: VecDeque<u64>,
    conversations: BTreeMap<String, Conversation>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Conversation {
    /// A fingerprint of the id of the latest prompt, which all that follows from it bears too.
    prompt: Option<u64>,
    /// It has sent results on as a prompt.
    prompts_after_replies: bool,
    /// A batch has ended, and it is not yet known whether its reply has.
    after_batch: bool,
    is_idle: bool,
    /// Why `gov` has stopped the turn.
    stop: Option<String>,
}

impl HookParser for Hooks {
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput> {
        let mut parsed = HookInput::from_session(payload, "qwen");
        if self.conversations.len() > CONVERSATIONS_KEPT {
            self.conversations.retain(|_, conversation| !conversation.is_idle);
        }
        let (is_main, mut of_subagent) = (parsed.actor.parent.is_none(), Conversation::default());
        let conversation = match is_main {
            true => self.conversations.entry(parsed.actor.id.clone()).or_default(),
            false => &mut of_subagent,
        };
        let events = &mut parsed.events;
        let done = |result| {
            let (call, ran_ms) = (id(payload).string(), payload.get("duration_ms").number());
            Event::Done(Done { call, denied: false, ran_ms, result })
        };
        match &*payload.get("hook_event_name").str()? {
            "PreToolUse" => {
                let mut call = call(payload, payload)?;
                if tools::schedules(&call.tool) {
                    call.recorded = self.prompts.note_call(payload.get("tool_input"));
                }
                self.begun.push_front(fingerprint(id(payload).word()));
                self.begun.truncate(BEGUN_CALLS_KEPT);
                conversation.begin_call(events);
                events.push(Event::Call(call));
            }
            "PostToolUse" => {
                let (tool, response) =
                    (payload.get("tool_name").text(), payload.get("tool_response"));
                let call = fingerprint(payload.get("tool_input").bytes());
                let (content, display) =
                    (response.get("llmContent"), response.get("returnDisplay"));
                let result = || results::success(&mut self.reads, (&tool, call), content, display);
                events.push(done(content.exists().then(result)));
            }
            "PostToolUseFailure" => {
                events.push(done(Some(results::failure(payload.get("error")))));
                events.extend(payload.get("is_interrupt").is_true().then_some(Event::Interrupt));
            }
            "PostToolBatch" => {
                for entry in payload.get("tool_calls").items() {
                    let at = self.begun.iter().position(|it| *it == fingerprint(id(entry).word()));
                    let has_begun = at.and_then(|at| self.begun.remove(at)).is_some();
                    conversation.end_unreported(entry, payload, has_begun, events);
                }
                conversation.after_batch = true;
                events.extend((!is_main).then_some(Event::ReplyEnd));
                parsed.takes_note = !conversation.prompts_after_replies;
            }
            "PermissionRequest" => events.push(Event::Asking),
            "UserPromptSubmit" if is_main => {
                let prompt = conversation.prompt(payload, &mut parsed);
                parsed.events.extend(prompt.and_then(|text| self.prompts.event(text)));
            }
            "PostCompact" => events.push(Event::Compaction),
            "SessionStart" if payload.get("source").is("compact") => parsed.takes_briefing = true,
            "SessionStart" => *conversation = Conversation::default(),
            "SubagentStart" => parsed.takes_briefing = true,
            name @ ("Stop" | "StopFailure" | "SubagentStop") => {
                events.extend((name == "StopFailure").then_some(Event::Report));
                events.extend([Event::ReplyEnd, Event::TurnEnd]);
                parsed.finishing = (name == "Stop")
                    .then_some(Finishing { time_limit: STOP_TIME_LIMIT, ..Finishing::USUAL });
                (conversation.is_idle, conversation.after_batch) = (true, false);
                parsed.last_message = payload.get("last_assistant_message").string();
            }
            "SessionEnd" => parsed.ends_session = true,
            _ => {}
        }
        Some(parsed)
    }

    fn save(&self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

impl Conversation {
    fn begin_call(&mut self, events: &mut Vec<Event>) {
        // A schedule or a background job starts a turn with no hook.
        events.extend(std::mem::take(&mut self.is_idle).then_some(Event::Report));
        let ends_reply = std::mem::take(&mut self.after_batch) && !self.prompts_after_replies;
        events.extend(ends_reply.then_some(Event::ReplyEnd));
    }

    /// The text of a prompt, unless it is results being sent on, or comes from a `Stop` hook.
    fn prompt(&mut self, payload: Json<'_>, parsed: &mut HookInput) -> Option<String> {
        let (typed, id) = (payload.get("submitted_prompt"), payload.get("prompt_id"));
        let text = typed.or(payload.get("prompt")).text();
        let id = id.exists().then(|| fingerprint(id.word()));
        let is_same = std::mem::replace(&mut self.prompt, id) == id && id.is_some();
        let (after_batch, stop) = (std::mem::take(&mut self.after_batch), self.stop.take());
        self.is_idle = false;
        if typed.exists() || !is_same && !text.trim().is_empty() && !messages::is_sent_back(&text) {
            parsed.takes_briefing = true;
            return Some(text);
        }
        if after_batch {
            self.prompts_after_replies = true;
            parsed.events.push(Event::ReplyEnd);
            parsed.events.extend(stop.is_some().then_some(Event::TurnEnd));
            (parsed.takes_note, parsed.blocked) = (true, stop);
        } else {
            parsed.events.push(Event::TurnStart);
            parsed.takes_note = true;
        }
        None
    }

    /// A call that is still open when its batch ends never ran. The judge ignores the end of one that has ended.
    fn end_unreported(
        &mut self,
        entry: Json<'_>,
        batch: Json<'_>,
        has_begun: bool,
        events: &mut Vec<Event>,
    ) {
        let (id, response) = (id(entry).string(), entry.get("tool_response"));
        let (kind, error) = (response.get("error_type"), response.get("error"));
        if entry.get("status").is("success") {
            return events.push(hook::done(id, false));
        } else if has_begun {
            let text = if kind.is("execution_denied") { error.text() } else { String::new() };
            let reason = messages::stop_reason(&text);
            self.stop = self.stop.take().or(text.ends_with(reason).then(|| reason.into()));
            return events.push(hook::done(id, true));
        }
        let Some(call) = call(entry, batch) else { return };
        let end = results::rejection(&call.action, kind, error);
        self.begin_call(events);
        events.push(Event::Call(Call { invalid: true, ..call }));
        events.extend(end.done(id.clone()).or(CallEnd::Denied.done(id)).map(Event::Done));
    }
}

/// The id that the model gave a call, which its transcript has too.
fn id(entry: Json<'_>) -> Json<'_> {
    entry.get("tool_call_id").or(entry.get("tool_use_id"))
}

/// `entry` is the payload itself, or one call of its batch.
fn call(entry: Json<'_>, payload: Json<'_>) -> Option<Call> {
    let (tool, input) = (entry.get("tool_name").string()?, ToolInput::new(entry.get("tool_input")));
    let call = tools::call(id(entry).text(), tool, input, payload.get("cwd").str().as_deref());
    Some(Call { plan_mode: payload.get("permission_mode").is("plan"), ..call })
}
