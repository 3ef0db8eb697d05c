//! What confinement has to allow for in the agents: their own sandboxes, their administrators'
//! policies, and what they write as they start.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use tempfile::TempPath;

use super::{Confinement, Method, silenced, try_works};
use crate::agents::launch::phases::Sandbox;
use crate::agents::{self, AgentCommand, Args, Info};
use crate::process::lookup;

const TRIAL_TIMEOUT: Duration = Duration::from_secs(60);

/// The agents that a command may start: itself or, if it is a script or a playbook, any that is installed.
pub struct Agents<'a> {
    pub command: Option<AgentCommand>,
    pub argv: &'a [OsString],
    pub workspace: &'a Path,
}

impl Agents<'_> {
    fn each(&self) -> impl Iterator<Item = &'static Info> {
        agents::ALL.into_iter().map(|agent| agent.info()).filter(|Info { name, .. }| {
            match self.command {
                Some(command) => command.agent.info().name == *name,
                None => {
                    lookup::programs(name.as_ref()).next().is_some() || lookup::is_in_project(name)
                }
            }
        })
    }

    fn args(&self) -> Args {
        self.command.map(|command| command.args(self.argv)).unwrap_or_default()
    }

    /// Why `method` would break one of the agents, or let it do more than it otherwise may.
    pub fn objection(&self, method: Method) -> Option<String> {
        match method {
            Method::Landlock => self
                .with_command_sandbox()
                .map(|agent| format!("the sandbox of {} cannot start under it", agent.title)),
            // macOS lets no process enter a second sandbox.
            Method::SandboxExec => (self.each().find(|agent| agent.phases.sandbox.is_some()))
                .or_else(|| self.with_command_sandbox())
                .map(|agent| format!("the sandbox of {} cannot start under it", agent.title)),
            Method::Overlay | Method::Bubblewrap => self.each().find_map(|agent| {
                let (title, policy) = (agent.title, root_policy(agent)?);
                Some(format!("in a user namespace {title} would ignore {}", policy.display()))
            }),
        }
    }

    fn with_command_sandbox(&self) -> Option<&'static Info> {
        self.each().find(|agent| (agent.phases.sandboxes_commands)(&self.args(), self.workspace))
    }

    /// Whether `gov try` works where the agent runs its commands, or `None` if its own sandbox does
    /// not start under `confinement`. A sandbox that cannot be tried leaves at least Landlock to `gov try`.
    pub fn trial(&self, confinement: Option<&Confinement>) -> Option<bool> {
        match self.command.and_then(|it| Some((it, it.agent.info().phases.sandbox?))) {
            Some((command, sandbox)) => self.sandbox_trial(command, sandbox, confinement),
            None => Some(try_works(self.workspace, confinement)),
        }
    }

    fn sandbox_trial(
        &self,
        command: AgentCommand,
        sandbox: Sandbox,
        layer: Option<&Confinement>,
    ) -> Option<bool> {
        let mut trial = Command::new(self.argv.first()?);
        trial.args(&self.argv[1..command.first_arg]);
        trial.args((sandbox.trial)(&self.args(), layer.is_some()));
        // Statuses of its own tell the script's answer from a failure of the agent.
        let script = r#""$0" try -- /bin/sh -c : && exit 70; exit 71"#;
        trial.args(["/bin/sh", "-c", script]).arg(env::current_exe().ok()?);
        layer.inspect(|layer| layer.apply(&mut trial));
        let mut child = silenced(&mut trial).spawn().ok()?;
        let deadline = Instant::now() + TRIAL_TIMEOUT;
        while child.try_wait().ok()?.is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        let _ = child.kill();
        child.wait().ok()?.code().filter(|code| [70, 71].contains(code)).map(|code| code == 70)
    }

    /// Empty files that stand in, until they are dropped, for those without which an agent does not start.
    pub fn placeholders(&self) -> Vec<TempPath> {
        let here = env::current_dir().unwrap_or_default();
        let folders = || here.ancestors().take_while(|folder| folder.starts_with(self.workspace));
        let create = |path: PathBuf| {
            let mut builder = tempfile::Builder::new();
            builder.prefix(path.file_name()?).rand_bytes(0).tempfile_in(path.parent()?).ok()
        };
        let files = self.each().flat_map(|agent| agent.phases.required_files.split_whitespace());
        let paths = files.flat_map(|file| folders().map(move |folder| folder.join(file)));
        paths.filter_map(create).map(|file| file.into_temp_path()).collect()
    }

    /// Whether a change, as a comparison describes it, is to a file that an agent keeps for itself.
    pub fn is_own_file(change: &str) -> bool {
        let lists = agents::ALL.into_iter().map(|agent| agent.info().phases.own_files);
        lists.flat_map(str::split_whitespace).any(|own| {
            format!("/{change}")
                .split_once(&format!("/{own}"))
                .is_some_and(|(_, rest)| rest.starts_with('/') || rest.starts_with(" ("))
        })
    }
}

/// A file that `agent` obeys because it is root's. In a user namespace it would seem to be nobody's.
fn root_policy(agent: &Info) -> Option<PathBuf> {
    let is_roots = |path: &PathBuf| fs::metadata(path).is_ok_and(|it| it.uid() == 0);
    let policy = (agent.phases.root_policies)().into_iter().find(is_roots);
    policy.filter(|_| !rustix::process::geteuid().is_root())
}
