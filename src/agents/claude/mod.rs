//! Claude Code. The hooks come as a plugin, since a second `--settings` would replace the user's.

mod args;
mod hooks;
mod install;
mod results;
#[cfg(test)]
mod tests;
mod tools;
mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, io};

use super::files::{entries_in, read_text};
use super::hook;
use super::hook::off::{self, settings_source, switched_on_in};
use super::install::{Edits, Target};
use super::{Agent, Args, HookParser, Info};
use crate::config;
use crate::json::Document;
use crate::rule::judge::Answer;
use crate::rule::plan_files;
use crate::rule::step::Verdict;
use crate::run_dir::RunDir;

const PLUGINS: &str = "CLAUDE_CODE_PLUGIN_DIRS";
const NO_PLUGINS: &str = "disableSideloadFlags";
const MANAGED_FOLDERS: [&str; 2] = ["/etc/claude-code", "/Library/Application Support/ClaudeCode"];

pub struct Claude;

/// An administrator's settings files, in order of precedence.
fn managed_files() -> Vec<PathBuf> {
    let in_folder = |folder: &Path| {
        let mut files = entries_in(&folder.join("managed-settings.d"), |it| it.ends_with(".json"));
        files.sort_by(|a, b| b.cmp(a));
        files.into_iter().chain([folder.join("managed-settings.json")])
    };
    MANAGED_FOLDERS.map(Path::new).into_iter().flat_map(in_folder).collect()
}

fn managed_switch(key: &str) -> Option<String> {
    switched_on_in(managed_files().into_iter().map(settings_source), key)
}

/// The user's settings files, in order of precedence.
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
            hooks_off_flags: "--bare, --safe-mode or --bg",
            needs_flags: false,
            marks_replies: true,
            ends_turn: true,
        }
    }

    fn install(&self, run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        // Claude Code would refuse to start. `hooks_off` says that the run is not governed.
        if managed_switch(NO_PLUGINS).is_some() {
            return Ok(Vec::new());
        }
        let plugin = run_dir.folder.join("claude");
        hook::write_plugin(&plugin, &run_dir.hook_command("claude"), hooks::EVENTS)?;
        let theirs = env::var_os(PLUGINS).unwrap_or_default();
        let all = env::split_paths(&theirs)
            .filter(|folder| !folder.as_os_str().is_empty())
            .chain([plugin]);
        Ok(vec![(PLUGINS, env::join_paths(all).map_err(io::Error::other)?)])
    }

    fn hooks_off(&self, args: &Args, workspace: &Path) -> Option<String> {
        let variables = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"];
        if let Some(reason) = off::switched_off(args, &["--bare", "--safe-mode"], &variables) {
            return Some(reason);
        }
        if let Some(flag) = ["--bg", "--background"].into_iter().find(|flag| args.has(flag)) {
            return Some(format!(
                "{flag} hands the session to a service that outlives the run. Run it without {flag}, or use `gov install`"
            ));
        }
        for key in ["allowManagedHooksOnly", NO_PLUGINS] {
            if let Some(path) = managed_switch(key) {
                return Some(format!(
                    "{key} in {path} keeps gov's hooks out. Ask its administrator"
                ));
            }
        }
        let flag = args.values("--settings").last().map(|value| match value.trim_start() {
            inline if inline.starts_with('{') => ("--settings".to_owned(), inline.to_owned()),
            _ => settings_source(value.into()),
        });
        let own = settings_files(workspace).into_iter().map(settings_source);
        let sources = managed_files().into_iter().map(settings_source).chain(flag).chain(own);
        off::disabled_in(sources)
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
            .map(|folder| format!("{}/*.md", plan_files::escape(folder.trim_end_matches('/'))))
            .collect()
    }

    fn home(&self) -> Option<PathBuf> {
        args::config_folder()
    }

    fn edit_lasting_hooks(&self, edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
        install::edit(edits, target)
    }

    fn hook_parser(
        &self,
        _run_dir: Option<&RunDir>,
        saved: serde_json::Value,
    ) -> Box<dyn HookParser> {
        Box::new(serde_json::from_value::<hooks::Hooks>(saved).unwrap_or_default())
    }

    fn render(&self, answer: &Answer, hook: &str) -> serde_json::Value {
        let message = &answer.message;
        let told = hook::refusal_or_context(answer.verdict, hook, message);
        match answer.verdict {
            // Without the refusal, the tool would run before the turn ends.
            Verdict::Stopped => hook::ending_the_turn(told, message),
            Verdict::Refused | Verdict::Allowed => told,
        }
    }
}
