//! What is special to each agent: how it is started with hooks, what those send, and what its tools do.

pub mod claude;
pub mod codex;
mod command;
mod fields;
pub mod gemini;
mod grammar;
mod hook;
pub mod opencode;
pub mod phases;
pub mod transcript;

use std::ffi::OsString;
use std::io;
use std::path::Path;

use crate::run_dir::RunDir;
pub use command::{AgentCommand, Arguments, LAUNCHERS};
pub use fields::{Fields, lossy};
pub use hook::{Heard, Listener, Reply};

pub const ALL: [&dyn Agent; 4] =
    [&claude::Claude, &codex::Codex, &gemini::Gemini, &opencode::Opencode];

#[derive(Debug)]
pub struct Facts {
    /// The name of its program, which is also its name in flags and ledgers.
    pub name: &'static str,
    pub title: &'static str,
    pub npm_package: &'static str,
    pub tested_version: &'static str,
    /// The flags that keep it from being governed, for `gov doctor`.
    pub hooks_off_flags: &'static str,
    /// Variables alone do not switch its hooks on.
    pub needs_flags: bool,
    /// Its hooks mark the end of each reply of the model, from the first on.
    pub marks_replies: bool,
    /// A hook can end its turn, after which a headless run exits by itself.
    pub ends_turn: bool,
}

pub trait Agent: Sync {
    fn facts(&self) -> &'static Facts;

    /// What a run with phases has to know of it.
    fn phases(&self) -> &'static phases::Phases;

    /// Writes what one run needs under `run_dir`, and returns the variables that lead the agent to it.
    fn install(&self, _run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        Ok(Vec::new())
    }

    /// Takes back to the agent's own folders whatever it left under `run_dir`.
    fn uninstall(&self, _run_dir: &RunDir) -> io::Result<()> {
        Ok(())
    }

    /// Changes the arguments where variables alone do not switch the hooks on. A second call changes nothing.
    fn add_flags(&self, _args: &mut Vec<OsString>, _run_dir: &RunDir) {}

    /// What keeps the hooks from running, and the cure.
    fn hooks_off(&self, args: Arguments<'_>, workspace: &Path) -> Option<String>;

    /// Whether the arguments ask for a run with no full-screen interface.
    fn is_headless(&self, args: Arguments<'_>) -> bool;

    /// Globs for the folders in which it keeps its own plans.
    fn plan_folders(&self) -> Vec<String> {
        Vec::new()
    }

    /// A reader for the payloads of one run.
    fn listener(&self, run_dir: &RunDir) -> Box<dyn Listener>;

    /// What the hook prints.
    fn render(&self, reply: Reply<'_>) -> serde_json::Value;
}

pub fn named(name: &str) -> Option<&'static dyn Agent> {
    ALL.into_iter().find(|agent| agent.facts().name.eq_ignore_ascii_case(name))
}

/// Globs for the folders in which the agents keep their own plans.
pub fn plan_folders() -> Vec<String> {
    ALL.iter().flat_map(|agent| agent.plan_folders()).collect()
}

/// The text of one of an agent's settings files; empty if there is none.
fn settings_text(path: &Path) -> String {
    crate::text::decode_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}

/// Whether a variable is set to something other than a way of saying no.
fn is_switched_on(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| {
        !["", "0", "false", "no", "off"].contains(&value.to_lowercase().as_str())
    })
}
