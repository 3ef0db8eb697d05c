//! Checks that an agent will work in the workspace.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::bail;

use crate::agents::AgentCommand;
use crate::run::Setup;
use crate::text;

/// Fails if the command would work outside the workspace, which alone is confined and checkpointed.
/// `only_gathers` says that no second phase follows.
pub fn check_folder(setup: &Setup, only_gathers: bool) -> anyhow::Result<()> {
    let Some(command) = setup.agent_in(&setup.command) else { return Ok(()) };
    let flags = command.agent.info().phases;
    let (args, agent) = (command.args(&setup.command), command.agent.info().name);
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
    if only_gathers && flags.sandbox.is_some() {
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
