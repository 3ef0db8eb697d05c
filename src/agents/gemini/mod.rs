//! Gemini CLI. The hooks come as an extension, in an overlay of the user's home folder.

mod args;
mod folders;
mod home;
mod hooks;
mod imports;
mod install;
mod plan_mode;
mod prompts;
mod results;
mod settings;
mod tools;
mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::json;

use super::hook::off;
use super::install::{Edits, Target};
use super::{Agent, Args, HookParser, Info, hook};
use crate::rule::judge::Answer;
use crate::rule::plan_files;
use crate::rule::step::Verdict;
use crate::run_dir::RunDir;
use home::HomeOverlay;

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

    fn install(&self, run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        let home = HomeOverlay::new(run_dir);
        let extension = home.build()?;
        hook::write_hooks(&extension, &run_dir.hook_command("gemini"), hooks::EVENTS)?;
        fs::write(extension.join("gemini-extension.json"), install::MANIFEST)?;
        Ok(vec![(folders::HOME, home.folder.into())])
    }

    fn uninstall(&self, run_dir: &RunDir) -> io::Result<()> {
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
        if let Some(flag) = ["--acp", "--experimental-acp"].into_iter().find(|it| args.has(it)) {
            return Some(format!("{flag} runs tools without their hooks. Run it without {flag}"));
        }
        if let Some(reason) = off::in_container(args, "GEMINI_SANDBOX") {
            return Some(reason);
        }
        let (enabled, file) = settings::find(workspace, &["hooksConfig", "enabled"])?;
        let (file, fix) = (file.display(), "which turns hooks off. Set it to true");
        (enabled == false).then(|| format!("hooksConfig.enabled is false in {file}, {fix}"))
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

    fn edit_lasting_hooks(&self, edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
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
            Verdict::Stopped => hook::ending_the_turn(denied(message), message),
            Verdict::Allowed => hook::additional_context(hook, message),
        }
    }
}
