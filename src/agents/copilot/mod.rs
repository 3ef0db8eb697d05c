//! GitHub Copilot CLI. The hooks come as a plugin in Claude Code's format, which a flag names.

mod args;
mod home;
mod hooks;
mod install;
mod last_message;
mod results;
mod sql;
#[cfg(test)]
mod tests;
mod tools;
mod transcript;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::hook::off;
use super::install::{Edits, HookFormat, PLUGIN_MANIFEST, Target};
use super::{Agent, Args, HookParser, Info, hook};
use crate::config;
use crate::json::Json;
use crate::rule::judge::Answer;
use crate::rule::step::Verdict;
use crate::rule::{messages, plan_files};
use crate::run_dir::RunDir;

const HOOKS: HookFormat = HookFormat::new("copilot", || hooks::EVENTS.split_whitespace().collect());

pub struct Copilot;

fn plugin(run_dir: &RunDir) -> PathBuf {
    run_dir.folder.join("copilot")
}

impl Agent for Copilot {
    fn info(&self) -> &'static Info {
        &Info {
            name: "copilot",
            title: "Copilot CLI",
            npm_package: "@github/copilot",
            tested_version: "1.0.102",
            resume: "copilot --resume",
            grammar: &args::GRAMMAR,
            phases: &args::PHASES,
            transcripts: &transcript::FORMAT,
            hooks_off_flags: "--connect",
            needs_flags: true,
            marks_replies: true,
            ends_turn: false,
        }
    }

    fn limits(&self) -> &'static [&'static str] {
        &[
            "A prompt that the user's own Stop hook sends after more than 3 seconds is taken for a person's",
            "VS Code's own agent may run its hooks too, and is not governed",
        ]
    }

    fn write_run_hooks(&self, run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        // A hook that cannot start would block every call.
        let command = format!("{} || true", run_dir.hook_command("copilot"));
        HOOKS.write_package(&plugin(run_dir), PLUGIN_MANIFEST, &command)?;
        Ok(Vec::new())
    }

    fn add_flags(&self, args: &mut Vec<OsString>, run_dir: &RunDir) {
        let (parsed, plugin) = (args::GRAMMAR.parse(args), plugin(run_dir));
        let has_it = parsed.values("--plugin-dir").any(|folder| plugin == Path::new(folder));
        if args::has_conversation(&parsed) && !has_it {
            args.splice(..0, ["--plugin-dir".into(), plugin.into()]);
        }
    }

    fn hooks_off(&self, args: &Args, workspace: &Path) -> Option<String> {
        if args.has("--connect") {
            return Some(
                "with --connect its tools run elsewhere, out of the hooks' reach. Run it locally"
                    .into(),
            );
        }
        let files = ["settings.local.json", "settings.json"]
            .map(|name| off::settings_source(workspace.join(".github/copilot").join(name)));
        off::disabled_in(files.into_iter())
            .filter(|_| args.has("--trust-folder") || home::trusts(workspace))
    }

    fn plan_folders(&self) -> Vec<String> {
        let moved = config::path_variable(home::VARIABLE);
        let moved = moved.map(|folder| plan_files::escape(&folder.to_string_lossy()));
        let folders = [".copilot".to_owned()].into_iter().chain(moved);
        folders.map(|it| format!("{}/session-state/*/plan.md", it.trim_end_matches('/'))).collect()
    }

    fn home(&self) -> Option<PathBuf> {
        home::folder()
    }

    fn edit_installed_hooks(&self, edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
        edits.obstacles.extend(self.hooks_off(&Args::default(), target.workspace));
        install::edit(edits, target)
    }

    /// After a `decision` of `block` a headless run would exit with 1.
    fn block_prompt(&self, notice: &str) -> Value {
        json!({"handled": true, "responseContent": notice})
    }

    fn conversation(&self, payload: Json<'_>) -> Option<String> {
        install::conversation(payload)
    }

    fn last_message(&self, conversation: &str) -> Option<String> {
        last_message::find(&home::transcript(conversation)?)
    }

    fn hook_parser(&self, run_dir: Option<&RunDir>, saved: Value) -> Box<dyn HookParser> {
        let mut hooks: hooks::Hooks = serde_json::from_value(saved).unwrap_or_default();
        hooks.in_run = run_dir.is_some();
        Box::new(hooks)
    }

    fn render(&self, answer: &Answer, hook: &str) -> Value {
        match answer.verdict {
            // Only the prompt that a `Stop` hook sends can be held back.
            Verdict::Stopped if hook == "Stop" => json!({}),
            Verdict::Stopped if hook == "UserPromptSubmit" => {
                self.block_prompt(messages::stop_reason(&answer.message))
            }
            Verdict::Refused | Verdict::Stopped => hook::permission_denied(&answer.message),
            Verdict::Allowed => json!({"additionalContext": answer.message}),
        }
    }
}
