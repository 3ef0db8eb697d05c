//! Gemini CLI's hook payloads. They name neither the call, nor the subagent, nor the mode, so all three are inferred.

use foldhash::HashMap;

use super::home::StandIn;
use super::tools;
use crate::agents::{Fields, Heard, Listener};
use crate::rule::event::{Action, Actor, Call, Done, Event};
use crate::rule::step::fingerprint;

pub const EVENTS: &[&str] = &[
    "SessionStart",
    "BeforeAgent",
    "BeforeModel",
    "BeforeTool",
    "AfterTool",
    "Notification",
    "AfterAgent",
];

const OPEN_CALLS_KEPT: usize = 256;

pub struct Hooks {
    home: StandIn,
    conversations: HashMap<String, Conversation>,
}

#[derive(Default)]
struct Conversation {
    calls: u64,
    open: Vec<OpenCall>,
    plan_mode: bool,
    /// A subagent has asked the model. Calls before that belong to the reply that starts it.
    in_subagent: bool,
    /// How many plans, and how many other calls, have been dealt out to parallel subagents.
    dealt: [usize; 2],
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
    pub fn new(home: StandIn) -> Self {
        Self { home, conversations: HashMap::default() }
    }
}

impl Listener for Hooks {
    fn hear(&mut self, payload: &Fields<'_>) -> Option<Heard> {
        let mut heard = Heard::from_session(payload, "gemini");
        heard.transcript = heard.transcript.map(|path| self.home.resolve(path));
        let conversation = self.conversations.entry(heard.actor.id.clone()).or_default();
        match &*payload.str("hook_event_name")? {
            "BeforeTool" => conversation.begin(
                &payload.str("tool_name")?,
                payload.raw("tool_input"),
                &mut heard,
            ),
            "AfterTool" => conversation.end(&payload.str("tool_name")?, payload, &mut heard),
            "BeforeModel" => conversation.next_reply(&mut heard),
            "Notification" if payload.text(&["notification_type"]) == "ToolPermission" => {
                heard.events.push(Event::Asking)
            }
            "BeforeAgent" => {
                conversation.open.clear();
                heard.events.push(Event::Prompt(payload.text(&["prompt"])));
                heard.briefed_by = Some("BeforeAgent");
            }
            "AfterAgent" => {
                conversation.open.retain(|call| call.started.is_none());
                conversation.next_reply(&mut heard);
                heard.events.push(Event::TurnEnd);
                heard.last_message = payload.string("prompt_response");
            }
            _ => {}
        }
        Some(heard)
    }
}

impl Conversation {
    /// The subagents that have been started and have not come back.
    fn subagents(&self) -> Vec<&Actor> {
        self.open.iter().filter_map(|call| call.started.as_ref()).collect()
    }

    fn begin(&mut self, tool: &str, input: &str, heard: &mut Heard) {
        let action = tools::action(tool, input);
        let is_spawn = matches!(action, Action::Spawn(_));
        let subagents = self.subagents();
        if self.in_subagent && !is_spawn && !subagents.is_empty() {
            // Parallel subagents cannot be told apart. Dealing their calls out in turn gives each its own budget.
            let pile = usize::from(matches!(action, Action::Plan(_) | Action::NewTask(_)));
            heard.actor = subagents[self.dealt[pile] % subagents.len()].clone();
            self.dealt[pile] += 1;
        }
        self.plan_mode |= tools::shows_plan_mode(&action);
        self.calls += 1;
        let id = format!("gov-{}", self.calls);
        let started =
            is_spawn.then(|| Actor::child(format!("{}/{id}", heard.actor.id), &heard.actor.id));
        self.open.truncate(OPEN_CALLS_KEPT);
        let signature = (fingerprint(tool), fingerprint(input));
        self.open.push(OpenCall { id: id.clone(), signature, actor: heard.actor.clone(), started });
        heard.events.push(Event::Call(Call {
            plan_mode: self.plan_mode,
            ..Call::new(Some(id), tool, action)
        }));
    }

    fn end(&mut self, tool: &str, payload: &Fields<'_>, heard: &mut Heard) {
        let signature = (fingerprint(tool), fingerprint(payload.raw("tool_input")));
        // A hook or the user may have changed the input on the way.
        let same_tool = || self.open.iter().position(|call| call.signature.0 == signature.0);
        let Some(at) =
            self.open.iter().position(|call| call.signature == signature).or_else(same_tool)
        else {
            return;
        };
        let call = self.open.remove(at);
        self.in_subagent &= !self.subagents().is_empty();
        let response = payload.raw("tool_response");
        match tool {
            "enter_plan_mode" => self.plan_mode |= !Fields::of(response).has("error"),
            "exit_plan_mode" => self.plan_mode &= !response.contains("Plan approved"),
            // Plan mode has no shell, so the user has left it by key.
            "run_shell_command" => self.plan_mode = false,
            _ => {}
        }
        heard.actor = call.actor;
        heard.events.push(Event::Done(Done { call: Some(call.id), ..Done::default() }));
    }

    /// The model is asked again, so calls that have not ended never ran.
    fn next_reply(&mut self, heard: &mut Heard) {
        match self.subagents()[..] {
            [] => {}
            [only] => heard.actor = only.clone(),
            _ => {
                self.in_subagent = true;
                return;
            }
        }
        self.in_subagent = heard.actor.parent.is_some();
        let denied = self.open.extract_if(.., |call| call.actor == heard.actor);
        heard.events.extend(
            denied
                .map(|call| Event::Done(Done { call: Some(call.id), denied: true, ran_ms: None })),
        );
        heard.events.push(Event::ReplyEnd);
    }
}
