//! Stands in on `PATH` for each agent and launcher, so that one that a script starts is governed too.
//!
//! A shim is a link to `gov` under the program's name. It adds the flags that the agent needs, tells the run
//! if the hooks are off, and becomes the real program.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use super::client::Client;
use super::{child, protocol, signals, site};
use crate::agents::{self, AgentCommand};

fn names() -> impl Iterator<Item = &'static str> {
    agents::ALL.into_iter().map(|agent| agent.facts().name).chain(agents::LAUNCHERS)
}

/// The program that `name` means where there are no shims.
pub fn real_program(name: &OsStr) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
    };
    env::split_paths(&env::var_os("PATH")?)
        .filter(|bin| site::owning(bin).is_none())
        .map(|bin| bin.join(name))
        .find(is_program)
}

/// Only for programs that are installed, so that a script which looks for one is not misled.
pub(super) fn install(bin: &Path) -> io::Result<()> {
    names()
        .filter(|name| real_program(name.as_ref()).is_some())
        .try_for_each(|name| symlink("gov", bin.join(name)))
}

/// Why this command cannot be governed, if that can be told before it starts.
pub(super) fn obstacle(
    command: AgentCommand,
    argv: &[OsString],
    workspace: &Path,
) -> Option<String> {
    let args = command.args(argv);
    let reason =
        command.agent.hooks_off(args, workspace).filter(|_| !args.has(&["--version", "--help"]))?;
    Some(format!("{} is not governed: {reason}", command.agent.facts().title))
}

/// If `gov` was started as a shim, becomes the real program, or returns the status for failing to.
pub fn run(argv: &[OsString]) -> Option<u8> {
    let name = Path::new(argv.first()?).file_name()?;
    names().find(|shim| name == *shim)?;
    let mut argv = argv.to_vec();
    if let (Some(command), Some(client)) = (AgentCommand::find(&argv), Client::surrounding()) {
        let workspace = crate::ledger::origin::workspace().unwrap_or_default();
        if let Some(reason) = obstacle(command, &argv, &workspace)
            && client.ask(protocol::GAP, reason.as_bytes()).is_err()
        {
            client.note_missed(&reason);
        }
        argv = command.hooked(&argv, &client.site);
    }
    let error = real_program(name).map_or(io::ErrorKind::NotFound.into(), |program| {
        let mut real = Command::new(program);
        // SAFETY: the closure makes one system call, and no fork comes before it.
        unsafe {
            real.args(&argv[1..]).pre_exec(|| {
                signals::hand_on_pipe();
                Ok(())
            })
        }
        .exec()
    });
    Some(child::cannot_run(name, &error))
}
