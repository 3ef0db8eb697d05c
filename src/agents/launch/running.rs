//! Finds the process of the agent that ran a hook.

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use crate::agents::{Agent, AgentCommand};
use crate::process::table::{self, Pid, ProcessId};
use crate::process::terminal;

/// What an agent puts between itself and a hook.
const SHELLS: [&str; 9] = ["sh", "bash", "dash", "zsh", "fish", "ksh", "ash", "busybox", "nu"];

/// In a hook: the agent's process that ran it.
pub fn hook_runner() -> Option<ProcessId> {
    table::above().find(|process| !SHELLS.contains(&process.name.as_str())).map(|it| it.id())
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
