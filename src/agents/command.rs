//! Finds an agent in a command line.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::phases::Turn;
use super::{ALL, Agent};
use crate::run_dir::RunDir;

/// Programs that run an npm package by its name, past any shim of the agent on `PATH`.
pub const LAUNCHERS: [&str; 3] = ["npx", "bunx", "pnpx"];
/// Other programs that run the command in their arguments.
const WRAPPERS: &[&str] = &[
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "node",
    "env",
    "timeout",
    "nice",
    "nohup",
    "time",
    "stdbuf",
    "setpriv",
    "caffeinate",
];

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
        let (name, package) = (agent.facts().name, agent.facts().npm_package);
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
    let is_entry = |name: &str| script.file_stem().is_some_and(|stem| stem == name);
    let is_under = |package: &str| script.ancestors().any(|folder| folder.ends_with(package));
    ALL.into_iter()
        .find(|agent| is_entry(agent.facts().name) && is_under(agent.facts().npm_package))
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
            let passes_on = LAUNCHERS.contains(&name) || WRAPPERS.contains(&name);
            let is_option = text.starts_with('-')
                || text.contains('=')
                || text.starts_with(|c: char| c.is_ascii_digit());
            // Any other word is some other program, whose arguments are its own business.
            if !(passes_on
                || at > 0 && (is_option || after_flag || ["exec", "dlx", "x"].contains(&text)))
            {
                return None;
            }
            after_flag = [
                "-p",
                "--package",
                "-u",
                "-s",
                "--signal",
                "--prefix",
                "--registry",
                "--cache",
                "-C",
            ]
            .contains(&text);
        }
        None
    }

    pub fn args(self, argv: &[OsString]) -> Arguments<'_> {
        Arguments(&argv[self.first_arg..])
    }

    /// `argv` for a later turn.
    pub fn again(self, argv: &[OsString], turn: Turn<'_>) -> Vec<OsString> {
        let (launcher, args) = argv.split_at(self.first_arg);
        [launcher, &(self.agent.phases().again)(args, turn)].concat()
    }

    /// `argv` with the flags that switch the hooks on.
    pub fn hooked(self, argv: &[OsString], run_dir: &RunDir) -> Vec<OsString> {
        let mut args = argv[self.first_arg..].to_vec();
        self.agent.add_flags(&mut args, run_dir);
        [&argv[..self.first_arg], &args].concat()
    }
}

/// An agent's own arguments.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arguments<'a>(pub &'a [OsString]);

impl<'a> Arguments<'a> {
    /// The words before any `--`.
    pub fn words(self) -> impl Iterator<Item = &'a str> + Clone {
        self.0.iter().map(|word| word.to_str().unwrap_or_default()).take_while(|word| *word != "--")
    }

    /// Whether any of `names` is there, alone or as `name=value`.
    pub fn has(self, names: &[&str]) -> bool {
        self.words().any(|word| names.contains(&word.split('=').next().unwrap_or(word)))
    }

    /// Each value of an option.
    pub fn values(self, names: &'a [&'a str]) -> impl Iterator<Item = &'a str> {
        let next = self.words().skip(1).map(Some).chain([None]);
        self.words().zip(next).filter_map(|(word, next)| match word.split_once('=') {
            Some((name, value)) => names.contains(&name).then_some(value),
            None => next.filter(|_| names.contains(&word)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(line: &str) -> Option<(&'static str, usize)> {
        let argv: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        AgentCommand::find(&argv).map(|command| (command.agent.facts().name, command.first_arg))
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
