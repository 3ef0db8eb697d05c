//! The supported agents: how each is started with hooks, what its hooks send, what its tools do, and how
//! its transcripts are read.
//!
//! To add an agent, make a folder with a type that implements [`Agent`], and add it to [`ALL`].

mod agent;
mod args;
mod claude;
mod codex;
mod command;
pub mod files;
mod gemini;
mod hook;
mod json;
mod opencode;
pub mod phases;
mod records;
mod tool_input;
pub mod transcript;

pub use agent::{Agent, Info};
pub use args::Args;
pub use command::{AgentCommand, LAUNCHERS};
pub use hook::{HookInput, HookParser};
pub use json::{Document, Json};
pub use records::scan;
use tool_input::ToolInput;

pub const ALL: [&dyn Agent; 4] =
    [&claude::Claude, &codex::Codex, &gemini::Gemini, &opencode::Opencode];

pub fn named(name: &str) -> Option<&'static dyn Agent> {
    ALL.into_iter().find(|agent| agent.info().name.eq_ignore_ascii_case(name))
}

/// The agents' names or titles as a list for a message: "a, b or c".
pub fn listed(label: fn(&Info) -> &'static str, conjunction: &str) -> String {
    let [others @ .., last] = ALL.map(|agent| label(agent.info()));
    format!("{} {conjunction} {last}", others.join(", "))
}

/// Globs for the folders in which the agents keep their own plans.
pub fn plan_folders() -> Vec<String> {
    ALL.iter().flat_map(|agent| agent.plan_folders()).collect()
}
