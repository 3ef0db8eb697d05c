//! Gemini CLI's hook payloads. They name neither the call, nor the subagent, nor the mode, so all three are inferred.

use foldhash::HashMap;

use super::home::HomeOverlay;
use super::tools;
use crate::agents::{HookInput, HookParser, Json, ToolInput, hook};
use crate::rule::event::{Action, Actor, Event};
use crate::rule::step::fingerprint;

pub const EVENTS: &str =
    "SessionStart BeforeAgent BeforeModel BeforeTool AfterTool Notification AfterAgent";

const OPEN_CALLS_KEPT: usize = 256;

pub struct Hooks {
    home: Option<HomeOverlay>,
    conversations: HashMap<String, Conversation>,
}

#[derive(Default)]
struct Conversation {
    calls: u64,
    open: Vec<OpenCall>,
    plan_mode: bool,
    /// A subagent has made a model request. Calls before that belong to its parent.
    in_subagent: bool,
    /// How many plans, and how many other calls, have been assigned to parallel subagents.
    assigned: [usize; 2],
}

struct OpenCall {
    id: String,
    /// The tool and its input, by which the call's end is known.
    signature: (u64, u64),
    actor: Actor,
    /// The subagent that this call started.
    started: Option<Actor>,
}

impl Hooks {
    pub fn new(home: Option<HomeOverlay>) -> Self {
        Self { home, conversations: HashMap::default() }
    }
}

impl HookParser for Hooks {
    fn parse(&mut self, payload: Json<'_>) -> Option<HookInput> {
        let mut parsed = HookInput::from_session(payload, "gemini");
        if let Some(home) = &self.home {
            parsed.transcript = parsed.transcript.map(|path| home.resolve(path));
        }
        let conversation = self.conversations.entry(parsed.actor.id.clone()).or_default();
        let tool = payload.get("tool_name").str();
        match &*payload.get("hook_event_name").str()? {
            "BeforeTool" => conversation.begin(&tool?, payload.get("tool_input"), &mut parsed),
            "AfterTool" => conversation.end(&tool?, payload, &mut parsed),
            "BeforeModel" => conversation.next_reply(&mut parsed),
            "Notification" if payload.get("notification_type").is("ToolPermission") => {
                parsed.events.push(Event::Asking)
            }
            "BeforeAgent" => {
                conversation.open.clear();
                parsed.events.push(Event::Prompt(payload.get("prompt").text()));
                parsed.takes_briefing = true;
            }
            "AfterAgent" => {
                conversation.open.retain(|call| call.started.is_none());
                conversation.next_reply(&mut parsed);
                parsed.events.push(Event::TurnEnd);
                parsed.last_message = payload.get("prompt_response").string();
            }
            _ => {}
        }
        Some(parsed)
    }
}

impl Conversation {
    /// The subagents that have been started and have not come back.
    fn subagents(&self) -> Vec<&Actor> {
        self.open.iter().filter_map(|call| call.started.as_ref()).collect()
    }

    fn begin(&mut self, tool: &str, input: Json<'_>, parsed: &mut HookInput) {
        let action = tools::action(tool, ToolInput::new(input));
        let is_spawn = matches!(action, Action::Spawn(_));
        let subagents = self.subagents();
        if self.in_subagent && !is_spawn && !subagents.is_empty() {
            // Parallel subagents cannot be told apart. Assigning calls round-robin gives each its own budget.
            let counter = usize::from(matches!(action, Action::Plan(_) | Action::NewTask(_)));
            parsed.actor = subagents[self.assigned[counter] % subagents.len()].clone();
            self.assigned[counter] += 1;
        }
        self.plan_mode |= tools::shows_plan_mode(&action);
        self.calls += 1;
        let id = format!("gov-{}", self.calls);
        let started =
            is_spawn.then(|| Actor::child(format!("{}/{id}", parsed.actor.id), &parsed.actor.id));
        self.open.truncate(OPEN_CALLS_KEPT);
        let signature = (fingerprint(tool), fingerprint(input.raw()));
        parsed.events.push(hook::call(Some(id.clone()), tool, action, self.plan_mode));
        self.open.push(OpenCall { id, signature, actor: parsed.actor.clone(), started });
    }

    fn end(&mut self, tool: &str, payload: Json<'_>, parsed: &mut HookInput) {
        let signature = (fingerprint(tool), fingerprint(payload.get("tool_input").raw()));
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
        parsed.actor = call.actor;
        parsed.events.push(hook::done(Some(call.id), false));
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
