//! Gemini CLI. The hooks come as an extension, in an overlay of the user's home folder.

mod args;
mod folders;
mod home;
mod hooks;
mod imports;
mod install;
mod plan_mode;
mod policy;
mod prompts;
mod results;
mod settings;
mod tools;
mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::json;

use super::install::{Edits, HookFormat, Target, time_limit_in_ms};
use super::{Agent, Args, HookParser, Info, hook};
use crate::rule::judge::Answer;
use crate::rule::plan_files;
use crate::rule::step::Verdict;
use crate::run_dir::RunDir;
use home::HomeOverlay;

const HOOKS: HookFormat = HookFormat {
    timeout: time_limit_in_ms,
    ..HookFormat::new("gemini", || hooks::EVENTS.split_whitespace().collect())
};

pub struct Gemini;

impl Agent for Gemini {
    fn info(&self) -> &'static Info {
        &Info {
            name: "gemini",
            title: "Gemini CLI",
            npm_package: "@google/gemini-cli",
            tested_version: "0.72.0",
            resume: "gemini --resume",
            grammar: &args::GRAMMAR,
            phases: &args::PHASES,
            transcripts: &transcript::FORMAT,
            hooks_off_flags: "--acp or a container --sandbox",
            needs_flags: false,
            marks_replies: false,
            ends_turn: true,
        }
    }

    fn write_run_hooks(&self, run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        let home = HomeOverlay::new(run_dir);
        let extension = home.build()?;
        HOOKS.write_package(&extension, install::MANIFEST, &run_dir.hook_command("gemini"))?;
        Ok(vec![(folders::HOME, home.folder.into())])
    }

    fn copy_back(&self, run_dir: &RunDir) -> io::Result<()> {
        HomeOverlay::new(run_dir).copy_back()
    }

    /// A list of extensions turns off all that it leaves out.
    fn add_flags(&self, args: &mut Vec<OsString>, run_dir: &RunDir) {
        let parsed = args::GRAMMAR.parse(args);
        let yolo = parsed.has("-y --yolo").then_some("yolo");
        let mode = parsed.values("--approval-mode").last().or(yolo).unwrap_or_default();
        // Without the file, the mode is learned from the first plan that is written.
        let _ = fs::write(HomeOverlay::new(run_dir).mode_file(), mode);
        let chosen: Vec<&str> = parsed.values("-e --extensions").collect();
        if !chosen.is_empty() && !chosen.contains(&"gov") {
            args.insert(0, "--extensions=gov".into());
        }
    }

    fn hooks_off(&self, args: &Args, workspace: &Path) -> Option<String> {
        let cure = "Use `gov install` and start it bare";
        let barred = || Some(format!("{}. {cure}", policy::extension_barred(workspace)?));
        policy::all_hooks_off(args, workspace)
            .or_else(barred)
            .or_else(|| policy::extension_disabled(workspace))
    }

    fn plan_folders(&self) -> Vec<String> {
        let chosen = std::env::current_dir().ok().and_then(|it| settings::plan_directory(&it));
        let chosen =
            chosen.map(|it| format!("{}/**/*.md", plan_files::escape(&it.to_string_lossy())));
        [".gemini/tmp/**/plans/**".into()].into_iter().chain(chosen).collect()
    }

    fn home(&self) -> Option<PathBuf> {
        Some(folders::home()?.join(".gemini"))
    }

    fn edit_installed_hooks(&self, edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
        install::edit(edits, target)
    }

    fn block_prompt(&self, notice: &str) -> serde_json::Value {
        json!({"decision": "deny", "reason": notice})
    }

    fn hook_parser(
        &self,
        run_dir: Option<&RunDir>,
        saved: serde_json::Value,
    ) -> Box<dyn HookParser> {
        Box::new(hooks::Hooks::new(run_dir.map(HomeOverlay::new), saved))
    }

    fn render(&self, answer: &Answer, hook: &str) -> serde_json::Value {
        let denied = |message| json!({"decision": "deny", "reason": message, "systemMessage": hook::first_line(message)});
        let message = &answer.message;
        match answer.verdict {
            Verdict::Refused => denied(message),
            Verdict::Stopped if hook != "BeforeTool" => hook::ending_the_turn(json!({}), message),
            Verdict::Stopped => hook::ending_the_turn(denied(message), message),
            Verdict::Allowed => hook::additional_context(hook, message),
        }
    }
}
