//! Finds the process of the agent that ran a hook.

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use crate::agents::{Agent, AgentCommand};
use crate::process::table::{self, Pid, Process, ProcessId};
use crate::process::terminal;

/// A hook itself, and the shells that an agent starts it with.
const BETWEEN: [&str; 10] =
    ["gov", "sh", "bash", "dash", "zsh", "fish", "ksh", "ash", "busybox", "nu"];

/// The agent's process, among a hook and the processes above it.
pub fn hook_runner(mut above: impl Iterator<Item = Process>) -> Option<ProcessId> {
    above.find(|process| !BETWEEN.contains(&process.name.as_str())).map(|it| it.id())
}

/// Whether the agent whose hook is process `hook` shows a full-screen interface.
pub fn is_full_screen(
    agent: &dyn Agent,
    started: Option<&(AgentCommand, Vec<OsString>)>,
    hook: Option<Pid>,
) -> bool {
    let is_it = |command: &AgentCommand| command.agent.info().name == agent.info().name;
    let above = hook.map(table::ancestors).unwrap_or_default();
    // The nearest, since a full-screen agent may start a headless one.
    let found = above.into_iter().find_map(|pid| {
        let argv = table::command_line(pid);
        let command = AgentCommand::find(&argv).filter(is_it)?;
        Some(!command.is_headless(&argv) && table::is_at_terminal(pid))
    });
    found.unwrap_or_else(|| match started.filter(|(command, _)| is_it(command)) {
        Some((command, argv)) => {
            !command.is_headless(argv) && io::stdin().is_terminal() && io::stdout().is_terminal()
        }
        None => terminal::is_raw(),
    })
}
