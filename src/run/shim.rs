//! Takes the place of each agent and launcher on `PATH`, so that one that a script starts is governed too.
//!
//! A shim is a link to `gov` under the program's name. It adds the flags that the agent needs, tells the run
//! if the hooks are off, and becomes the real program.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::agents::{self, AgentCommand};
use crate::process::lookup::{self, Visited};
use crate::process::{child, signals};
use crate::run::socket::client::Client;
use crate::run::socket::protocol;
use crate::run_dir::RunDir;

/// An agent from npm starts with `#!/usr/bin/env node`, so this shim catches it by whatever path it is called.
const NODE: &str = "node";

fn names() -> impl Iterator<Item = &'static str> {
    agents::ALL.into_iter().map(|agent| agent.info().name).chain(agents::LAUNCHERS)
}

/// Holds the shim of `node`, which only scripts get: an agent and its commands must see the real one.
fn script_bin(run_dir: &RunDir) -> PathBuf {
    run_dir.bin().join("scripts")
}

/// Returns the folders that go first on `PATH`.
///
/// Only installed programs get a shim, so that a script which looks for one is not misled.
pub(super) fn install(run_dir: &RunDir, for_script: bool) -> io::Result<Vec<PathBuf>> {
    let is_installed = |name: &str| lookup::programs(name.as_ref()).next().is_some();
    let mut folders = vec![run_dir.bin()];
    for name in names().filter(|name| is_installed(name)) {
        symlink("gov", run_dir.bin().join(name))?;
    }
    let is_available = |name: &str| is_installed(name) || lookup::is_in_project(name);
    let mut all = agents::ALL.into_iter().map(|agent| agent.info());
    if for_script && all.any(|it| it.needs_flags && is_available(it.name)) && is_installed(NODE) {
        fs::create_dir(script_bin(run_dir))?;
        symlink("../gov", script_bin(run_dir).join(NODE))?;
        folders.push(script_bin(run_dir));
    }
    Ok(folders)
}

/// Why this command cannot be governed, if that can be told before it starts.
pub fn hooks_off(command: AgentCommand, argv: &[OsString], workspace: &Path) -> Option<String> {
    let args = command.args(argv);
    let reason =
        command.agent.hooks_off(&args, workspace).filter(|_| !args.has("--version --help"))?;
    Some(format!("{} is not governed: {reason}", command.agent.info().title))
}

/// If `gov` was started as a shim, becomes the real program, or returns the status for failing to.
pub fn run(argv: &[OsString]) -> Option<u8> {
    let name = Path::new(argv.first()?).file_name()?;
    names().chain([NODE]).find(|shim| name == *shim)?;
    let Some((program, visited)) = Visited::inherited().next(name) else {
        return Some(child::cannot_run(name, &io::ErrorKind::NotFound.into()));
    };
    let mut real = Command::new(program);
    real.envs(visited.variable());
    match (AgentCommand::find(argv), Client::surrounding()) {
        (Some(command), Some(client)) => {
            report_hooks_off(command, argv, &client);
            real.args(&command.hooked(argv, &client.run_dir)[1..]).envs(agent_path(&client.run_dir))
        }
        _ => real.args(&argv[1..]),
    };
    // SAFETY: the closure makes one system call, and no fork comes before it.
    unsafe {
        real.pre_exec(|| {
            signals::restore_sigpipe();
            Ok(())
        })
    };
    Some(child::cannot_run(name, &real.exec()))
}

fn report_hooks_off(command: AgentCommand, argv: &[OsString], client: &Client) {
    let workspace = crate::ledger::origin::workspace().unwrap_or_default();
    if let Some(reason) = hooks_off(command, argv, &workspace)
        && client.ask(protocol::GAP, reason.as_bytes()).is_err()
    {
        client.note_missed(&reason);
    }
}

fn agent_path(run_dir: &RunDir) -> Option<(&'static str, OsString)> {
    let (path, scripts) = (env::var_os("PATH")?, script_bin(run_dir));
    Some(("PATH", env::join_paths(env::split_paths(&path).filter(|bin| *bin != scripts)).ok()?))
}
