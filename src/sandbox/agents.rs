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
use crate::agents::files::read_text;
use crate::agents::{self, AgentCommand, Args, Document};
use crate::config;
use crate::process::lookup;

/// What the agents write in the workspace by themselves.
const OWN_FILES: [&str; 6] = [
    ".claude/settings.local.json",
    ".opencode/.gitignore",
    ".opencode/bun.lock",
    ".opencode/node_modules",
    ".opencode/package.json",
    ".opencode/package-lock.json",
];
const TRIAL_TIMEOUT: Duration = Duration::from_secs(60);

/// The agents that a command may start: itself or, if it is a script or a playbook, any that is installed.
pub struct Agents<'a> {
    pub command: Option<AgentCommand>,
    pub argv: &'a [OsString],
    pub workspace: &'a Path,
}

impl Agents<'_> {
    fn include(&self, name: &str) -> bool {
        match self.command {
            Some(command) => command.agent.info().name == name,
            None => lookup::programs(name.as_ref()).next().is_some() || lookup::is_in_project(name),
        }
    }

    fn args(&self) -> Args {
        self.command.map(|command| command.args(self.argv)).unwrap_or_default()
    }

    /// Why `method` would break one of the agents, or let it do more than it otherwise may.
    pub fn objection(&self, method: Method) -> Option<String> {
        match method {
            Method::Landlock => self
                .has_claude_sandbox()
                .then(|| "the sandbox of Claude Code cannot start under it".into()),
            Method::Overlay | Method::Bubblewrap => self.gemini_policy().map(|path| {
                format!("in a user namespace Gemini CLI would ignore {}", path.display())
            }),
        }
    }

    /// Gemini CLI obeys these only if they are root's, and in a user namespace they seem to be nobody's.
    fn gemini_policy(&self) -> Option<PathBuf> {
        if rustix::process::geteuid().is_root() || !self.include("gemini") {
            return None;
        }
        let variables = ["GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"];
        let usual = fs::read_dir("/etc/gemini-cli").into_iter().flatten().flatten();
        let named = variables.into_iter().filter_map(config::path_variable);
        let mut paths = usual.map(|entry| entry.path()).chain(named);
        paths.find(|path| fs::metadata(path).is_ok_and(|it| it.uid() == 0))
    }

    fn has_claude_sandbox(&self) -> bool {
        let Some(claude) = agents::named("claude").filter(|_| self.include("claude")) else {
            return false;
        };
        let args = self.args();
        let users = (claude.info().phases.state)().into_iter();
        let files = users
            .chain([self.workspace.join(".claude")])
            .flat_map(|folder| ["settings.json", "settings.local.json"].map(|it| folder.join(it)))
            .chain(["/etc/claude-code/managed-settings.json".into()])
            .chain(args.values("--settings").map(PathBuf::from));
        let inline = args.values("--settings").map(String::from);
        let mut settings = files.map(|file| read_text(&file)).chain(inline);
        settings.any(|text| Document::parse(&text).root().get("sandbox").get("enabled").is_true())
    }

    /// Whether `gov try` works where the agent runs its commands, or `None` if its own sandbox does
    /// not start under `confinement`.
    pub fn trial(&self, confinement: Option<&Confinement>) -> Option<bool> {
        match self.command {
            Some(command) if command.agent.info().name == "codex" => {
                self.codex_trial(command, confinement)
            }
            // It has no way to run one command in its sandbox, so nothing can be shown.
            _ if self.has_claude_sandbox() => Some(false),
            _ => Some(try_works(self.workspace, confinement)),
        }
    }

    fn codex_trial(&self, codex: AgentCommand, layer: Option<&Confinement>) -> Option<bool> {
        let args = self.args();
        let mode = match layer {
            None => Some("read-only"),
            _ if args.has("--yolo --dangerously-bypass-approvals-and-sandbox") => {
                Some("danger-full-access")
            }
            _ if args.has("--full-auto --approve-for-me") => Some("workspace-write"),
            _ => args.values("-s --sandbox").last(),
        };
        let mut trial = Command::new(self.argv.first()?);
        trial.args(&self.argv[1..codex.first_arg]).arg("sandbox");
        trial.args(args.values("-p --profile").flat_map(|profile| ["-p", profile]));
        trial.args(args.values("-c --config").flat_map(|setting| ["-c", setting]));
        trial.args(mode.iter().flat_map(|mode| ["-c".into(), format!("sandbox_mode={mode}")]));
        // Statuses of its own tell the script's answer from a failure of Codex.
        let script = r#""$0" try -- /bin/sh -c : && exit 70; exit 71"#;
        trial.args(["--", "/bin/sh", "-c", script]).arg(env::current_exe().ok()?);
        layer.inspect(|layer| layer.apply(&mut trial));
        let mut child = silenced(&mut trial).spawn().ok()?;
        let deadline = Instant::now() + TRIAL_TIMEOUT;
        while child.try_wait().ok()?.is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        let _ = child.kill();
        child.wait().ok()?.code().filter(|code| [70, 71].contains(code)).map(|code| code == 70)
    }

    /// opencode does not start unless each of its folders has a `.gitignore`, or it can write one.
    /// These stand in for the missing ones, until they are dropped.
    pub fn placeholders(&self) -> Vec<TempPath> {
        let here = env::current_dir().unwrap_or_default();
        let folders = here.ancestors().take_while(|folder| folder.starts_with(self.workspace));
        let create = |folder: &Path| {
            let mut builder = tempfile::Builder::new();
            builder.prefix(".gitignore").rand_bytes(0).tempfile_in(folder.join(".opencode")).ok()
        };
        let folders = folders.filter(|_| self.include("opencode"));
        folders.filter_map(create).map(|file| file.into_temp_path()).collect()
    }

    /// Whether a change, as a comparison describes it, is to a file that an agent keeps for itself.
    pub fn is_own_file(change: &str) -> bool {
        OWN_FILES.iter().any(|own| {
            format!("/{change}")
                .split_once(&format!("/{own}"))
                .is_some_and(|(_, rest)| rest.starts_with('/') || rest.starts_with(" ("))
        })
    }
}
