//! Claude Code. The hooks come as a plugin, since a second `--settings` would replace the user's.

mod args;
mod hooks;
mod tools;
mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::files::read_text;
use super::hook::{self, is_switched_on};
use super::{Agent, Args, Document, HookParser, Info};
use crate::config;
use crate::rule::judge::Answer;
use crate::rule::step::Verdict;
use crate::run_dir::RunDir;

const PLUGINS: &str = "CLAUDE_CODE_PLUGIN_DIRS";
const MANAGED_SETTINGS: [&str; 2] = [
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
];

pub struct Claude;

/// The settings files, in order of precedence.
fn settings_files(workspace: &Path) -> Vec<PathBuf> {
    let project =
        [".claude/settings.local.json", ".claude/settings.json"].map(|file| workspace.join(file));
    project
        .into_iter()
        .chain(args::config_folder().map(|folder| folder.join("settings.json")))
        .collect()
}

impl Agent for Claude {
    fn info(&self) -> &'static Info {
        &Info {
            name: "claude",
            title: "Claude Code",
            npm_package: "@anthropic-ai/claude-code",
            tested_version: "2.1.358",
            resume: "claude --resume",
            grammar: &args::GRAMMAR,
            phases: &args::PHASES,
            transcripts: &transcript::FORMAT,
            hooks_off_flags: "--bare or --safe-mode",
            needs_flags: false,
            marks_replies: true,
            ends_turn: true,
        }
    }

    fn install(&self, run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        let plugin = run_dir.folder.join("claude");
        hook::write_hooks(run_dir, &plugin, "claude", hooks::EVENTS)?;
        fs::create_dir(plugin.join(".claude-plugin"))?;
        fs::write(plugin.join(".claude-plugin/plugin.json"), r#"{"name":"gov"}"#)?;
        let theirs = env::var_os(PLUGINS).unwrap_or_default();
        let all = env::split_paths(&theirs)
            .filter(|folder| !folder.as_os_str().is_empty())
            .chain([plugin]);
        Ok(vec![(PLUGINS, env::join_paths(all).map_err(io::Error::other)?)])
    }

    fn hooks_off(&self, args: &Args, workspace: &Path) -> Option<String> {
        if let Some(flag) = ["--bare", "--safe-mode"].into_iter().find(|flag| args.has(flag)) {
            return Some(format!("{flag} turns hooks off. Run it without {flag}"));
        }
        let variables = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"];
        if let Some(variable) = variables.into_iter().find(|name| is_switched_on(name)) {
            return Some(format!("{variable} turns hooks off. Unset it"));
        }
        let file = |path: &Path| (path.display().to_string(), read_text(path));
        let managed = MANAGED_SETTINGS.map(|path| file(Path::new(path)));
        let is_true = |text: &str, key| Document::parse(text).root().get(key).is_true();
        if let Some((path, _)) = managed.iter().find(|it| is_true(&it.1, "allowManagedHooksOnly")) {
            return Some(format!(
                "allowManagedHooksOnly in {path} turns other hooks off. Ask its administrator"
            ));
        }
        let flag = args.values("--settings").last().map(|value| match value.trim_start() {
            inline if inline.starts_with('{') => ("--settings".to_owned(), inline.to_owned()),
            _ => file(Path::new(value)),
        });
        let files = settings_files(workspace);
        let mut sources =
            managed.into_iter().chain(flag).chain(files.iter().map(|path| file(path)));
        let (source, text) = sources
            .find(|(_, text)| Document::parse(text).root().get("disableAllHooks").exists())?;
        let is_off = is_true(&text, "disableAllHooks");
        is_off.then(|| format!("disableAllHooks in {source} turns hooks off. Remove that setting"))
    }

    fn plan_folders(&self) -> Vec<String> {
        let workspace = crate::ledger::origin::workspace().unwrap_or_default();
        let chosen = settings_files(&workspace).iter().find_map(|path| {
            Document::parse(&read_text(path)).root().get("plansDirectory").string()
        });
        let moved = config::path_variable("CLAUDE_CONFIG_DIR")
            .map(|folder| format!("{}/plans", folder.display()));
        let folders = [".claude/plans".to_owned()].into_iter().chain(moved).chain(chosen);
        folders
            .map(|folder| format!("{}/*.md", globset::escape(folder.trim_end_matches('/'))))
            .collect()
    }

    fn hook_parser(
        &self,
        _run_dir: Option<&RunDir>,
        _saved: serde_json::Value,
    ) -> Box<dyn HookParser> {
        Box::<hooks::Hooks>::default()
    }

    fn render(&self, answer: &Answer, hook: &str) -> serde_json::Value {
        let message = &answer.message;
        match answer.verdict {
            Verdict::Refused => hook::permission_denied(message),
            // Without the refusal, the tool would run before the turn ends.
            Verdict::Stopped => hook::ending_the_turn(hook::permission_denied(message), message),
            Verdict::Allowed => hook::additional_context(hook, message),
        }
    }
}
