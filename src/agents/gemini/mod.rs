//! Gemini CLI. The hooks come as an extension, in an overlay of the user's home folder.

mod args;
mod home;
mod hooks;
mod tools;
mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::json;

use super::files::read_text;
use super::{Agent, Args, Document, HookParser, Info, hook};
use crate::rule::judge::Answer;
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
            hooks_off_flags: "a container --sandbox",
            needs_flags: false,
            marks_replies: false,
            ends_turn: true,
        }
    }

    fn install(&self, run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        let home = HomeOverlay::new(run_dir);
        let extension = home.build()?;
        hook::write_hooks(run_dir, &extension, "gemini", hooks::EVENTS)?;
        fs::write(extension.join("gemini-extension.json"), r#"{"name":"gov","version":"1"}"#)?;
        Ok(vec![(home::VARIABLE, home.folder.into())])
    }

    fn uninstall(&self, run_dir: &RunDir) -> io::Result<()> {
        HomeOverlay::new(run_dir).copy_back()
    }

    /// A list of extensions turns off all that it leaves out.
    fn add_flags(&self, args: &mut Vec<OsString>, _run_dir: &RunDir) {
        let parsed = args::GRAMMAR.parse(args);
        let chosen: Vec<&str> = parsed.values("-e --extensions").collect();
        if !chosen.is_empty() && !chosen.contains(&"gov") {
            args.insert(0, "--extensions=gov".into());
        }
    }

    fn hooks_off(&self, args: &Args, workspace: &Path) -> Option<String> {
        let sandbox = std::env::var("GEMINI_SANDBOX")
            .is_ok_and(|kind| !["", "0", "false", "sandbox-exec"].contains(&kind.as_str()));
        if sandbox
            || cfg!(target_os = "linux")
                && args.has("-s --sandbox")
                && args.value("-s --sandbox").is_none_or(|value| value == "true")
        {
            return Some("its sandbox is a container, which the hooks are not in. Run gov inside the container instead".into());
        }
        let enabled = |file: &PathBuf| -> Option<bool> {
            let text = read_text(file);
            Document::parse(&text).root().get("hooksConfig").get("enabled").raw().parse().ok()
        };
        let mut files = [Some(workspace.to_owned()), home::real()]
            .into_iter()
            .flatten()
            .map(|folder| folder.join(".gemini/settings.json"));
        let (on, file) = files.find_map(|file| Some((enabled(&file)?, file)))?;
        let (file, fix) = (file.display(), "which turns hooks off. Set it to true");
        (!on).then(|| format!("hooksConfig.enabled is false in {file}, {fix}"))
    }

    fn plan_folders(&self) -> Vec<String> {
        vec![".gemini/tmp/**/plans/**".into()]
    }

    fn hook_parser(
        &self,
        run_dir: Option<&RunDir>,
        _saved: serde_json::Value,
    ) -> Box<dyn HookParser> {
        Box::new(hooks::Hooks::new(run_dir.map(HomeOverlay::new)))
    }

    fn render(&self, answer: &Answer, hook: &str) -> serde_json::Value {
        let denied = |message| json!({"decision": "deny", "reason": message});
        let message = &answer.message;
        match answer.verdict {
            Verdict::Refused => denied(message),
            Verdict::Stopped => hook::ending_the_turn(denied(message), message),
            Verdict::Allowed => hook::additional_context(hook, message),
        }
    }
}
