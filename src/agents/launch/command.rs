//! Finds an agent in a command line.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::args::among;
use super::phases::{Request, Turn};
use crate::agents::files::read_settings;
use crate::agents::{ALL, Agent, Args};
use crate::run_dir::RunDir;

/// Programs that run an npm package by its name, past any shim of the agent on `PATH`.
pub const LAUNCHERS: [&str; 3] = ["npx", "bunx", "pnpx"];
/// Other programs that run the command in their arguments.
const WRAPPERS: &str =
    "npm pnpm yarn bun node env timeout nice nohup time stdbuf setpriv caffeinate";
/// Their flags that take a value.
const VALUE_FLAGS: &str = "-p --package -u -s --signal --prefix --registry --cache -C";

/// A command line that starts an agent.
#[derive(Clone, Copy)]
pub struct AgentCommand {
    pub agent: &'static dyn Agent,
    /// Where the agent's own arguments begin.
    pub first_arg: usize,
}

fn file_name(word: &OsStr) -> &str {
    Path::new(word).file_name().and_then(OsStr::to_str).unwrap_or_default()
}

fn agent_named_by(word: &OsStr) -> Option<&'static dyn Agent> {
    let (whole, file) = (word.to_str().unwrap_or_default(), file_name(word));
    let program = file.strip_suffix(".exe").unwrap_or(file);
    ALL.into_iter().find(|agent| {
        let (name, package) = (agent.info().name, agent.info().npm_package);
        let is_package = whole
            .strip_prefix(package)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('@'));
        let is_release = program
            .strip_prefix(name)
            .is_some_and(|rest| rest.starts_with("-x86_64") || rest.starts_with("-aarch64"));
        program == name || is_package || is_release
    })
}

/// The agent whose npm package holds this file. A script of the user's own may well have an agent's name.
fn agent_in_script(word: &OsStr) -> Option<&'static dyn Agent> {
    let script = std::fs::canonicalize(word).ok()?;
    ALL.into_iter().find(|agent| {
        let (name, package) = (agent.info().name, agent.info().npm_package);
        let Some(folder) = script.ancestors().find(|folder| folder.ends_with(package)) else {
            return false;
        };
        let is_listed = || {
            let manifest = read_settings(&folder.join("package.json"));
            manifest["bin"][name].as_str().is_some_and(|entry| folder.join(entry) == script)
        };
        script.file_stem().is_some_and(|stem| stem == name) || is_listed()
    })
}

impl AgentCommand {
    /// The agent that `argv` starts, directly, by a path, or through a launcher or wrapper.
    pub fn find(argv: &[OsString]) -> Option<Self> {
        let mut after_flag = false;
        for (at, word) in argv.iter().enumerate() {
            let is_package_flag =
                at > 0 && ["-p", "--package"].iter().any(|flag| argv[at - 1] == *flag);
            let is_script = word.as_encoded_bytes().ends_with(b".js")
                || argv[..at].iter().any(|earlier| file_name(earlier) == "node");
            let agent = if is_script { agent_in_script(word) } else { agent_named_by(word) };
            if let Some(agent) =
                agent.filter(|_| !is_package_flag && !word.as_encoded_bytes().contains(&b'='))
            {
                let npm_dashes = file_name(&argv[0]) == "npm"
                    && argv.get(at + 1).is_some_and(|next| next == "--");
                return Some(Self { agent, first_arg: at + 1 + usize::from(npm_dashes) });
            }
            let (text, name) = (word.to_str().unwrap_or_default(), file_name(word));
            let passes_on = LAUNCHERS.contains(&name) || among(WRAPPERS, name);
            let is_option = text.starts_with('-')
                || text.contains('=')
                || text.starts_with(|c: char| c.is_ascii_digit());
            // Any other word is another program, and an agent's name in its arguments starts no agent.
            if !(passes_on || at > 0 && (is_option || after_flag || among("exec dlx x", text))) {
                return None;
            }
            after_flag = among(VALUE_FLAGS, text);
        }
        None
    }

    pub fn args(self, argv: &[OsString]) -> Args {
        self.agent.info().grammar.parse(&argv[self.first_arg..])
    }

    pub fn request(self, argv: &[OsString], at_terminal: bool) -> Request {
        (self.agent.info().phases.request)(&self.args(argv), at_terminal)
    }

    /// Whether the agent shows no full-screen interface, even at a terminal.
    pub fn is_headless(self, argv: &[OsString]) -> bool {
        !self.request(argv, true).full_screen
    }

    /// `argv` for a later turn.
    pub fn again(self, argv: &[OsString], turn: Turn<'_>) -> Vec<OsString> {
        [&argv[..self.first_arg], &(self.agent.info().phases.again)(self.args(argv), turn)].concat()
    }

    /// `argv` with the flags that switch the hooks on.
    pub fn hooked(self, argv: &[OsString], run_dir: &RunDir) -> Vec<OsString> {
        let mut args = argv[self.first_arg..].to_vec();
        self.agent.add_flags(&mut args, run_dir);
        [&argv[..self.first_arg], &args].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(line: &str) -> Option<(&'static str, usize)> {
        let argv: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        AgentCommand::find(&argv).map(|command| (command.agent.info().name, command.first_arg))
    }

    #[test]
    fn an_agent_is_found_however_it_is_started() {
        assert_eq!(found("claude -p hi"), Some(("claude", 1)));
        assert_eq!(found("/opt/x/codex-x86_64-unknown-linux-musl exec"), Some(("codex", 1)));
        assert_eq!(found("npx -y @openai/codex@0.1.0 exec"), Some(("codex", 3)));
        assert_eq!(found("npx -p @google/gemini-cli gemini -p hi"), Some(("gemini", 4)));
        assert_eq!(found("npm exec opencode-ai -- run"), Some(("opencode", 4)));
        assert_eq!(found("timeout 60 env HOME=/x/claude bin/codex exec"), Some(("codex", 5)));
    }

    #[test]
    fn a_headless_run_is_told_as_the_agent_itself_would_tell_it() {
        for (line, headless) in [
            ("claude -cp hi", true),
            ("claude -c", false),
            ("claude --append-system-prompt -p", false),
            ("gemini -yp hi", true),
            ("gemini -yi hi", false),
            ("gemini --acp", true),
            ("codex --later-switch exec hi", true),
            ("codex app-server", true),
            ("codex -p review", false),
            ("opencode --later-switch run hi", true),
            ("opencode run -ci hi", false),
            ("opencode github run", true),
        ] {
            let argv: Vec<OsString> = line.split(' ').map(OsString::from).collect();
            assert_eq!(AgentCommand::find(&argv).unwrap().is_headless(&argv), headless, "{line}");
        }
    }

    #[test]
    fn a_script_is_an_agent_only_inside_its_package() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().to_str().unwrap();
        std::fs::create_dir_all(format!("{root}/@openai/codex/bin")).unwrap();
        std::os::unix::fs::symlink("@openai/codex/bin/codex.js", format!("{root}/link")).unwrap();
        for (script, agent) in [
            ("@openai/codex/bin/codex.js", Some(("codex", 2))),
            ("link", Some(("codex", 2))),
            ("@openai/codex/postinstall.js", None),
            ("codex.js", None),
            ("codex", None),
        ] {
            std::fs::write(format!("{root}/{script}"), "").unwrap();
            assert_eq!(found(&format!("node {root}/{script} exec")), agent, "{script}");
        }
    }

    #[test]
    fn an_agent_named_in_another_program_s_arguments_is_not() {
        for line in [
            "echo codex",
            "node build.js codex",
            "npx -y cowsay codex",
            "npm install @openai/codex",
            "./codex.sh",
        ] {
            assert_eq!(found(line), None, "{line}");
        }
    }
}
