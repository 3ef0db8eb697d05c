//! The flags of each agent that decide where it works, and whether it may edit.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::bail;

use crate::agents::{Agent, AgentCommand};
use crate::live::Setup;
use crate::text;

/// Lists of flags are separated by spaces.
pub struct AgentFlags {
    agent: &'static str,
    /// Their value is the folder to work in.
    folder: &'static str,
    /// Its first word may be that folder, too.
    folder_first: bool,
    /// They add a folder that it may change.
    more_folders: &'static str,
    /// They make a git worktree, and work there.
    worktree: &'static str,
    /// These flags or subcommands hand the work to a process that is not `gov`'s child.
    detached: &'static str,
    /// What lets it edit files, and run commands, with nobody to ask.
    pub allow_edits: &'static str,
    pub allow_commands: &'static str,
}

const TABLE: [AgentFlags; 4] = [
    AgentFlags {
        agent: "claude",
        folder: "",
        folder_first: false,
        more_folders: "--add-dir",
        worktree: "-w --worktree",
        detached: "--bg --background --cloud --remote --environment",
        allow_edits: "--permission-mode acceptEdits",
        allow_commands: "--allowedTools Bash",
    },
    AgentFlags {
        agent: "codex",
        folder: "-C --cd",
        folder_first: false,
        more_folders: "--add-dir",
        worktree: "--worktree",
        detached: "--cloud --remote",
        allow_edits: "--sandbox workspace-write",
        allow_commands: "--sandbox workspace-write",
    },
    AgentFlags {
        agent: "gemini",
        folder: "",
        folder_first: false,
        more_folders: "--include-directories",
        worktree: "-w --worktree",
        detached: "",
        allow_edits: "--approval-mode auto_edit",
        allow_commands: "--approval-mode yolo",
    },
    AgentFlags {
        agent: "opencode",
        folder: "--dir",
        folder_first: true,
        more_folders: "",
        worktree: "",
        detached: "--attach attach",
        allow_edits: "--auto",
        allow_commands: "--auto",
    },
];

pub fn of(agent: &dyn Agent) -> Option<&'static AgentFlags> {
    TABLE.iter().find(|flags| flags.agent == agent.info().name)
}

/// Fails if the command would work outside the workspace, which alone is confined and checkpointed.
/// `only_gathers` says that no second phase follows.
pub fn check_folder(setup: &Setup, only_gathers: bool) -> anyhow::Result<()> {
    let Some(command) = setup.agent_in(&setup.command) else { return Ok(()) };
    let Some(flags) = of(command.agent) else { return Ok(()) };
    let (args, agent) = (command.args(&setup.command), flags.agent);
    let guarded = format!("gov guards and checkpoints only {}", setup.workspace.display());
    let used = |names: &'static str| {
        names.split_whitespace().find(|name| args.has(name) || args.starts_with(name))
    };
    if let Some(flag) = used(flags.worktree) {
        bail!(
            "`{agent} {flag}` works in a new git worktree, and {guarded}. \
             Make one with `git worktree add DIR`, and run gov there without {flag}"
        );
    }
    if let Some(flag) = used(flags.detached) {
        bail!("`{agent} {flag}` works in another process, and {guarded}. Leave {flag} out");
    }
    // An agent's own read-only sandbox holds in any folder.
    if only_gathers && command.agent.info().phases.sandbox.is_some() {
        return Ok(());
    }
    let outside = |folder: &OsStr| {
        let real = Path::new(folder).canonicalize().ok()?;
        (real.is_dir() && !real.starts_with(&setup.workspace)).then_some(real)
    };
    let subcommands = command.agent.info().grammar.subcommands;
    let first =
        args.words().next().filter(|_| flags.folder_first && !args.starts_with(subcommands));
    let folders = [wrapper_folder(setup, command), args.value(flags.folder), first];
    if let Some(folder) = folders.into_iter().flatten().find_map(outside) {
        let folder = folder.display();
        bail!(
            "{agent} would work in {folder}, and {guarded}. \
             Run gov in {folder}, and leave that folder out of the command"
        );
    }
    let added = args.values(flags.more_folders).flat_map(|list| list.split(','));
    for folder in added.filter_map(|folder| outside(folder.as_ref())) {
        text::tell(format_args!("{agent} may also change {}, and {guarded}", folder.display()));
    }
    Ok(())
}

/// The folder in `env -C DIR AGENT`.
fn wrapper_folder(setup: &Setup, command: AgentCommand) -> Option<&OsStr> {
    let before = &setup.command[..command.first_arg];
    before.iter().enumerate().find_map(|(at, word)| match word.to_str()? {
        "-C" | "--chdir" => before.get(at + 1).map(AsRef::as_ref),
        word => word.strip_prefix("--chdir=").or(word.strip_prefix("-C")).map(AsRef::as_ref),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_agent_has_a_row() {
        assert!(crate::agents::ALL.into_iter().all(|agent| super::of(agent).is_some()));
    }
}
