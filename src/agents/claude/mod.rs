//! Claude Code. The hooks come as a plugin, since a second `--settings` would replace the user's.

mod args;
mod hooks;
mod install;
mod policy;
mod results;
#[cfg(test)]
mod tests;
mod tools;
mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, io};

use serde_json::json;

use super::files::read_text;
use super::hook;
use super::install::{Edits, HookFormat, PLUGIN_MANIFEST, Target};
use super::{Agent, Args, HookParser, Info};
use crate::config;
use crate::json::Document;
use crate::rule::judge::Answer;
use crate::rule::plan_files;
use crate::rule::step::Verdict;
use crate::run_dir::RunDir;

const PLUGINS: &str = "CLAUDE_CODE_PLUGIN_DIRS";
const HOOKS: HookFormat = HookFormat::new("claude", || hooks::EVENTS.split_whitespace().collect());

pub struct Claude;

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

    fn limits(&self) -> &'static [&'static str] {
        &["Cursor and VS Code's own agent may run its hooks too, and are not governed"]
    }

    fn write_run_hooks(&self, run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        // Claude Code would refuse to start. `hooks_off` says that the run is not governed.
        if policy::sideloading_barred().is_some() {
            return Ok(Vec::new());
        }
        let plugin = run_dir.folder.join("claude");
        HOOKS.write_package(&plugin, PLUGIN_MANIFEST, &run_dir.hook_command("claude"))?;
        let theirs = env::var_os(PLUGINS).unwrap_or_default();
        let all = env::split_paths(&theirs)
            .filter(|folder| !folder.as_os_str().is_empty())
            .chain([plugin]);
        Ok(vec![(PLUGINS, env::join_paths(all).map_err(io::Error::other)?)])
    }

    fn hooks_off(&self, args: &Args, workspace: &Path) -> Option<String> {
        if let Some(reason) = policy::all_hooks_off(args, workspace) {
            return Some(reason);
        }
        if let Some(flag) = ["--bg", "--background"].into_iter().find(|flag| args.has(flag)) {
            return Some(format!(
                "{flag} hands the session to a service that outlives the run. Run it without {flag}, or use `gov install`"
            ));
        }
        let cure = "Use `gov install` and start it bare, or ask its administrator";
        Some(format!("{} keeps a run's hooks out. {cure}", policy::sideloading_barred()?))
    }

    fn plan_folders(&self) -> Vec<String> {
        let workspace = crate::ledger::origin::workspace().unwrap_or_default();
        let chosen = policy::settings_files(&workspace).find_map(|path| {
            Document::parse(&read_text(&path)).root().get("plansDirectory").string()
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

    fn edit_installed_hooks(&self, edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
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
            Verdict::Stopped if hook != "PreToolUse" => hook::ending_the_turn(json!({}), message),
            // Without the refusal, the tool would run before the turn ends.
            Verdict::Stopped => hook::ending_the_turn(told, message),
            Verdict::Refused | Verdict::Allowed => told,
        }
    }
}
