//! Copilot CLI's hook payloads. They name neither the call nor the reply, and no hook follows a call that is denied.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{home, results, tools};
use crate::agents::hook::prompts::Prompts;
use crate::agents::transcript::CallEnd;
use crate::agents::{Finishing, HookInput, HookParser, ToolInput, hook};
use crate::json::Json;
use crate::rule::event::{Actor, Event};
use crate::rule::messages::is_sent_back;
use crate::rule::step::{Time, fingerprint};
use crate::storage;

/// Not `PermissionRequest`, which comes for every command, also where nobody is asked.
pub const EVENTS: &str = "SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure \
    Notification PreCompact Stop SessionEnd";

const OPEN_CALLS_KEPT: usize = 256;
/// Past this many, those whose turn has ended are forgotten.
const ACTORS_KEPT: usize = 256;
/// A prompt that comes this soon after a turn, and that nobody typed, is a hook's.
const AT_ONCE: chrono::TimeDelta = chrono::TimeDelta::seconds(3);
const TIME_TO_SAVE: Duration = Duration::from_secs(2);
const PLAN_MODE: &str = "[[PLAN]]";
const AUTOPILOT: &str = "You have not yet marked the task as complete";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hooks {
    #[serde(skip)]
    pub in_run: bool,
    calls: u64,
    prompts: Prompts,
    actors: BTreeMap<String, State>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    /// Each with its id, and fingerprints of its tool and its input.
    open: Vec<(String, u64, u64)>,
    /// The time that every call of the current reply bears.
    reply: Option<Time>,
    /// When its turn ended, unless another has begun or the process has closed the conversation.
    stopped_at: Option<Time>,
    /// Its turn is taken to be a hook's only because it began so soon.
    is_guessed: bool,
    plan_mode: bool,
    /// It was compacted, and no hook that can tell the model anything has come since.
    needs_briefing: bool,
}

/// A subagent has a session id of its own.
pub fn actor(payload: Json<'_>) -> Option<Actor> {
    let id = payload.get("session_id").or(payload.get("sessionId")).string()?;
    Some(match payload.get("agent_id").string() {
        Some(own) => Actor::child(own, payload.get("parent_agent_id").string().unwrap_or(id)),
        None => Actor::root(id),
    })
}

impl HookParser for Hooks {
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput> {
        let mut parsed =
            HookInput { actor: actor(payload)?, ..HookInput::from_session(payload, "copilot") };
        if self.actors.len() > ACTORS_KEPT {
            self.actors.retain(|_, state| state.reply.is_some());
        }
        let parent = parsed.actor.parent.as_ref().map(|id| self.actors.get(id));
        let inherited = parent.map(|parent| parent.is_some_and(|it| it.plan_mode));
        let state = self.actors.entry(parsed.actor.id.clone()).or_default();
        state.plan_mode = inherited.unwrap_or(state.plan_mode);
        if inherited.is_none() && parsed.transcript.is_none() {
            parsed.transcript = home::transcript(&parsed.actor.id);
        }
        let (at, input) = (payload.get("timestamp").time(), payload.get("tool_input"));
        let tool = payload.get("tool_name").str().map(|name| tools::own_name(&name, input));
        match &*payload.get("hook_event_name").str()? {
            "PreToolUse" => {
                if std::mem::replace(&mut state.reply, at) != at || at.is_none() {
                    state.end_reply(&mut parsed.events);
                }
                self.calls += 1;
                let id = format!("gov-{}", self.calls);
                let mut call = tools::call(id.clone(), tool?, ToolInput::new(input));
                (call.folder, call.plan_mode) = (payload.get("cwd").string(), state.plan_mode);
                if call.tool == "manage_schedule" {
                    call.recorded = self.prompts.note_call(input);
                }
                state.stopped_at = None;
                state.open.truncate(OPEN_CALLS_KEPT);
                state.open.push((id, fingerprint(&call.tool), call.input));
                parsed.events.push(Event::Call(call));
            }
            "PostToolUse" | "PostToolUseFailure" => state.end_call(&tool?, payload, &mut parsed),
            // A subagent's prompt comes from its parent.
            "UserPromptSubmit" if inherited.is_some() => parsed.takes_briefing = true,
            "UserPromptSubmit" => {
                let prompt = state.prompt(&payload.get("prompt").text(), at);
                parsed.takes_note = prompt.is_none();
                parsed
                    .events
                    .extend(prompt.map_or(Some(Event::TurnStart), |it| self.prompts.event(it)));
                parsed.takes_briefing = true;
            }
            "Notification" => match payload.get("notification_type").word() {
                b"permission_prompt" => parsed.events.push(Event::Asking),
                b"elicitation_dialog" => {}
                _ => parsed.events.push(Event::Report),
            },
            "PreCompact" => {
                parsed.events.push(Event::Compaction);
                state.needs_briefing = true;
            }
            "Stop" => {
                state.end_reply(&mut parsed.events);
                let was_hooks = payload.get("stop_hook_active").is_true();
                let was_wrong = std::mem::take(&mut state.is_guessed) && !was_hooks;
                parsed.events.extend(was_wrong.then_some(Event::Report));
                parsed.events.push(Event::TurnEnd);
                parsed.finishing = Some(Finishing::USUAL);
                (state.reply, state.stopped_at) = (None, at);
            }
            "SessionStart" => state.stopped_at = None,
            "SessionEnd" => {
                state.stopped_at = None;
                // An installed hook reads the tokens as it closes the session. An open one has them read later.
                parsed.ends_session = self.in_run || is_saved(parsed.transcript.as_deref(), at);
            }
            _ => {}
        }
        Some(parsed)
    }

    fn save(&self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

/// Waits a while for the transcript to have all that came before `at`, since Copilot writes it in batches.
fn is_saved(transcript: Option<&Path>, at: Option<Time>) -> bool {
    let deadline = Instant::now() + TIME_TO_SAVE;
    while let Some(saved) = transcript.and_then(storage::modified) {
        let is_saved = Some(Time::from(saved)) >= at;
        if is_saved || Instant::now() > deadline {
            return is_saved;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    false
}

impl State {
    /// Calls that have not ended by now never ran.
    fn end_reply(&mut self, events: &mut Vec<Event>) {
        events.extend(self.open.drain(..).map(|(id, ..)| hook::done(Some(id), true)));
        events.push(Event::ReplyEnd);
    }

    fn end_call(&mut self, tool: &str, payload: Json<'_>, parsed: &mut HookInput) {
        let (name, input) = (fingerprint(tool), fingerprint(payload.get("tool_input").bytes()));
        let same = self.open.iter().position(|call| (call.1, call.2) == (name, input));
        // A hook or the user may have changed the input on the way.
        let Some(at) = same.or_else(|| self.open.iter().position(|call| call.1 == name)) else {
            return;
        };
        let (error, result) = (payload.get("error"), payload.get("tool_result"));
        let text = error.or(result.get("text_result_for_llm"));
        let end = match result.get("result_type").word() {
            b"denied" | b"rejected" => CallEnd::Denied,
            kind => results::ending(tool, error.exists() || kind == b"failure", text),
        };
        self.plan_mode &= !results::leaves_plan_mode(tool, text);
        parsed.events.extend(end.done(Some(self.open.remove(at).0)).map(Event::Done));
        parsed.takes_note = true;
        parsed.takes_briefing = std::mem::take(&mut self.needs_briefing);
    }

    /// The prompt without the mark of its mode, unless autopilot or a `Stop` hook sent it.
    fn prompt(&mut self, text: &str, at: Option<Time>) -> Option<String> {
        let planning = text.strip_prefix(PLAN_MODE);
        let text = planning.map_or(text, str::trim_start);
        let pause = at.zip(self.stopped_at.take()).map(|(at, stopped)| at - stopped);
        let is_hooks = pause.is_some_and(|it| it <= AT_ONCE) && !home::was_typed(text);
        self.is_guessed = is_hooks && !text.starts_with(AUTOPILOT);
        if text.starts_with("<system_notification>") {
            return Some(text.into());
        } else if is_hooks || is_sent_back(text) || text.starts_with(AUTOPILOT) {
            return None;
        }
        self.plan_mode = planning.is_some();
        Some(text.into())
    }
}
