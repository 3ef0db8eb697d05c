//! Gemini CLI's hook payloads. They name neither the call, nor the subagent, nor the mode, so all three are inferred.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::home::HomeOverlay;
use super::{plan_mode, prompts, results, settings, tools};
use crate::agents::files::read_text;
use crate::agents::{Finishing, HookInput, HookParser, ToolInput, hook};
use crate::json::Json;
use crate::rule::event::{Action, Actor, Done, Event};
use crate::rule::messages::is_sent_back;
use crate::rule::step::{Time, fingerprint};

pub const EVENTS: &str =
    "SessionStart BeforeAgent BeforeModel BeforeTool AfterTool Notification AfterAgent SessionEnd";

/// A prompt that comes this soon after a turn, and that nobody typed, is a hook's.
const AT_ONCE: chrono::TimeDelta = chrono::TimeDelta::seconds(3);
const OPEN_CALLS_KEPT: usize = 256;
/// Past this many, those with no open call are forgotten.
const CONVERSATIONS_KEPT: usize = 256;

pub struct Hooks {
    home: Option<HomeOverlay>,
    conversations: BTreeMap<String, Conversation>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Conversation {
    calls: u64,
    open: Vec<OpenCall>,
    plan_mode: bool,
    /// A subagent has made a model request. Calls before that belong to its parent.
    in_subagent: bool,
    /// How many plans, and how many other calls, have been assigned to parallel subagents.
    assigned: [usize; 2],
    /// The [`prompts::log_stamp`] at this process's latest prompt.
    log: Option<u64>,
    /// A fingerprint of the summary that the conversation starts with, or 0. `None` before its first request.
    summary: Option<u64>,
    /// It was compacted, and no hook that can tell the model anything has come since.
    needs_briefing: bool,
    /// When its turn ended, unless another has begun.
    stopped_at: Option<Time>,
}

#[derive(Serialize, Deserialize)]
struct OpenCall {
    id: String,
    /// The tool and its input, by which the call's end is known.
    signature: (u64, u64),
    actor: Actor,
    /// The subagent that this call started.
    started: Option<Actor>,
}

impl Hooks {
    pub fn new(home: Option<HomeOverlay>, saved: serde_json::Value) -> Self {
        Self { home, conversations: serde_json::from_value(saved).unwrap_or_default() }
    }
}

fn starts_in_plan_mode(home: Option<&HomeOverlay>, project: Option<&Path>) -> bool {
    let flag = home.map(|home| read_text(&home.mode_file())).filter(|mode| !mode.is_empty());
    flag.or_else(|| settings::approval_mode(project?)).is_some_and(|mode| mode == "plan")
}

impl HookParser for Hooks {
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput> {
        let mut parsed = HookInput::from_session(payload, "gemini");
        if self.conversations.len() > CONVERSATIONS_KEPT {
            self.conversations.retain(|_, conversation| !conversation.open.is_empty());
        }
        let conversation = self.conversations.entry(parsed.actor.id.clone()).or_default();
        let tool = payload.get("tool_name").str();
        match &*payload.get("hook_event_name").str()? {
            "SessionStart" => {
                conversation.log = None;
                conversation.plan_mode = !payload.get("source").is("clear")
                    && starts_in_plan_mode(self.home.as_ref(), parsed.folder.as_deref());
            }
            "SessionEnd" => parsed.ends_session = true,
            "BeforeTool" => conversation.begin(&tool?, payload.get("tool_input"), &mut parsed),
            "AfterTool" => conversation.end(&tool?, payload, &mut parsed),
            "BeforeModel" => {
                conversation.next_reply(&mut parsed);
                conversation.find_compaction(payload.get("llm_request"), &mut parsed);
            }
            "Notification" if payload.get("notification_type").is("ToolPermission") => {
                parsed.events.push(Event::Asking)
            }
            "BeforeAgent" => {
                conversation.open.clear();
                let log = parsed.transcript.as_deref().and_then(prompts::log_stamp);
                let is_typed =
                    std::mem::replace(&mut conversation.log, log) != log || log.is_none();
                let prompt = payload.get("prompt").text();
                let at = payload.get("timestamp").time();
                let pause =
                    at.zip(conversation.stopped_at.take()).map(|(at, stopped)| at - stopped);
                parsed.takes_note = !is_typed || is_sent_back(&prompt);
                parsed.events.push(match pause {
                    _ if !parsed.takes_note => Event::Prompt(prompt),
                    Some(pause) if pause <= AT_ONCE => Event::TurnStart,
                    // It may be a program's, which no log tells of.
                    _ => Event::Report,
                });
                parsed.takes_briefing = true;
            }
            "AfterAgent" => {
                conversation.open.retain(|call| call.started.is_none());
                conversation.next_reply(&mut parsed);
                parsed.events.push(Event::TurnEnd);
                conversation.stopped_at = payload.get("timestamp").time();
                parsed.finishing = Some(Finishing::USUAL);
                parsed.last_message = payload.get("prompt_response").string();
            }
            _ => {}
        }
        if let Some(home) = &self.home {
            parsed.transcript = parsed.transcript.map(|path| home.resolve(path));
        }
        Some(parsed)
    }

    fn save(&self) -> serde_json::Value {
        serde_json::to_value(&self.conversations).unwrap_or_default()
    }
}

impl Conversation {
    /// The subagents that have been started and have not come back.
    fn subagents(&self) -> Vec<&Actor> {
        self.open.iter().filter_map(|call| call.started.as_ref()).collect()
    }

    fn begin(&mut self, tool: &str, input: Json<'_>, parsed: &mut HookInput) {
        self.calls += 1;
        let (id, project) = (format!("gov-{}", self.calls), parsed.folder.as_deref());
        let input = ToolInput::new(input);
        let mut call = tools::call(id.clone(), tool.into(), input, project.and_then(Path::to_str));
        plan_mode::apply(&mut self.plan_mode, &mut call, || {
            let default =
                || plan_mode::default_folder(parsed.transcript.as_deref(), &parsed.actor.id);
            project.and_then(settings::plan_directory).unwrap_or_else(default)
        });
        let is_spawn = matches!(call.action, Action::Spawn(_));
        let subagents = self.subagents();
        if self.in_subagent && !is_spawn && !subagents.is_empty() {
            // Parallel subagents cannot be told apart. Assigning calls round-robin gives each its own budget.
            let counter = usize::from(matches!(call.action, Action::Plan(_) | Action::NewTask(_)));
            parsed.actor = subagents[self.assigned[counter] % subagents.len()].clone();
            self.assigned[counter] += 1;
        }
        let started =
            is_spawn.then(|| Actor::child(format!("{}/{id}", parsed.actor.id), &parsed.actor.id));
        self.open.truncate(OPEN_CALLS_KEPT);
        let signature = (fingerprint(tool), call.input);
        parsed.events.push(Event::Call(call));
        self.open.push(OpenCall { id, signature, actor: parsed.actor.clone(), started });
    }

    fn end(&mut self, tool: &str, payload: Json<'_>, parsed: &mut HookInput) {
        let signature = (fingerprint(tool), fingerprint(payload.get("tool_input").bytes()));
        // A hook or the user may have changed the input on the way.
        let same_tool = || self.open.iter().position(|call| call.signature.0 == signature.0);
        let same = self.open.iter().position(|call| call.signature == signature);
        let Some(at) = same.or_else(same_tool) else { return };
        let call = self.open.remove(at);
        self.in_subagent &= !self.subagents().is_empty();
        let response = payload.get("tool_response");
        match tool {
            "enter_plan_mode" => self.plan_mode |= !response.get("error").exists(),
            "exit_plan_mode" => self.plan_mode &= !response.raw().contains("Plan approved"),
            // Plan mode has no shell, so the user has left it with a key press.
            "run_shell_command" => self.plan_mode = false,
            _ => {}
        }
        let (content, display) = (response.get("llmContent"), response.get("returnDisplay"));
        let project = parsed.folder.as_deref().and_then(Path::to_str);
        let shown = plan_mode::shown_by_file(payload.get("tool_input"), display, project);
        self.plan_mode = shown.unwrap_or(self.plan_mode);
        let error = response.get("error");
        let content = error.get("message").or(content);
        let result = content.exists().then(|| results::of(tool, error.exists(), content, display));
        parsed.events.push(Event::Done(Done { call: Some(call.id), result, ..Done::default() }));
        // Of a call that failed the model reads only the error, so anything to tell it must wait.
        parsed.takes_note = !error.exists();
        parsed.takes_briefing = parsed.takes_note
            && call.actor.parent.is_none()
            && std::mem::take(&mut self.needs_briefing);
        parsed.actor = call.actor;
    }

    /// No hook tells of a compaction, but the next request starts with a new summary.
    fn find_compaction(&mut self, request: Json<'_>, parsed: &mut HookInput) {
        if self.in_subagent {
            return;
        }
        let texts = || request.get("messages").items().take(4).map(|it| it.get("content"));
        let summary =
            texts().zip(texts().skip(1)).find(|(_, next)| next.is(prompts::AFTER_SUMMARY));
        let summary = summary.map_or(0, |(text, _)| fingerprint(text.word()));
        if self.summary.replace(summary).is_some_and(|known| known != summary && summary != 0) {
            parsed.events.push(Event::Compaction);
            self.needs_briefing = true;
        }
    }

    /// The model is asked again, so calls that have not ended never ran.
    fn next_reply(&mut self, parsed: &mut HookInput) {
        match self.subagents()[..] {
            [] => {}
            [only] => parsed.actor = only.clone(),
            _ => {
                self.in_subagent = true;
                return;
            }
        }
        self.in_subagent = parsed.actor.parent.is_some();
        let denied = self.open.extract_if(.., |call| call.actor == parsed.actor);
        parsed.events.extend(denied.map(|call| hook::done(Some(call.id), true)));
        parsed.events.push(Event::ReplyEnd);
    }
}
