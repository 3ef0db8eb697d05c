//! The supported agents: how each is started with hooks, what its hooks send, what its tools do, and how
//! its transcripts are read.
//!
//! To add an agent, make a folder with a type that implements [`Agent`], and add it to [`ALL`].

mod agent;
mod claude;
mod codex;
mod copilot;
pub mod files;
mod gemini;
mod hook;
pub mod install;
mod kilo;
pub mod launch;
mod opencode;
mod outputs;
mod pi;
mod qwen;
mod tool_input;
pub mod transcript;

use std::path::PathBuf;

pub use agent::{Agent, Info};
pub use hook::{Finishing, HookInput, HookParser};
pub use launch::args::Args;
pub use launch::command::{AgentCommand, LAUNCHERS};
use tool_input::ToolInput;
pub use transcript::records::scan;

use crate::rule::judge::Answer;
use crate::rule::messages::is_sent_back;
use crate::rule::step::Verdict;

pub const ALL: [&dyn Agent; 8] = [
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &opencode::OPENCODE,
    &copilot::Copilot,
    &qwen::Qwen,
    &pi::Pi,
    &kilo::KILO,
];

pub fn named(name: &str) -> Option<&'static dyn Agent> {
    ALL.into_iter().find(|agent| agent.info().name.eq_ignore_ascii_case(name))
}

/// The agents' names or titles as a list for a message: "a, b or c".
pub fn listed(label: fn(&Info) -> &'static str, conjunction: &str) -> String {
    let [others @ .., last] = ALL.map(|agent| label(agent.info()));
    format!("{} {conjunction} {last}", others.join(", "))
}

pub fn marks_replies(name: &str) -> bool {
    named(name).is_some_and(|agent| agent.info().marks_replies)
}

/// What a hook prints. To let a call through it prints nothing, since an "allow" would skip the user's own
/// permission prompt.
pub fn reply(agent: &dyn Agent, answer: &Answer, hook: &str) -> String {
    let mut reply = match (answer.message.is_empty(), answer.verdict) {
        (false, Verdict::Refused) if is_sent_back(&answer.message) => {
            serde_json::json!({"decision": "block", "reason": answer.message})
        }
        (false, _) => agent.render(answer, hook),
        (true, Verdict::Allowed) if answer.notice.is_empty() => return String::new(),
        (true, Verdict::Allowed) => serde_json::json!({}),
        (true, _) => return agent.block_prompt(&answer.notice).to_string(),
    };
    if answer.notice.is_empty() {
        return reply.to_string();
    } else if agent.info().name == copilot::Copilot.info().name {
        // It shows no field of a reply, but it does show such a line before one.
        let progress = serde_json::json!({"type": "progress", "message": answer.notice});
        return format!("{progress}\n{reply}");
    }
    reply[agent.notice_key()] = answer.notice.as_str().into();
    reply.to_string()
}

/// Globs for the folders in which the agents keep their own plans.
pub fn plan_folders() -> Vec<String> {
    ALL.iter().flat_map(|agent| agent.plan_folders()).collect()
}

/// Where the agents keep their own state.
pub fn state_folders() -> Vec<PathBuf> {
    ALL.iter().flat_map(|agent| (agent.info().phases.state)()).collect()
}
