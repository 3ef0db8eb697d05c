//! Qwen Code. The hooks come in a copy of its file of system defaults, which a variable names.

mod args;
mod hooks;
mod results;
mod settings;
mod tools;
mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value, json};

use super::hook::off;
use super::install::{Edits, HookFormat, Target, time_limit_in_ms};
use super::{Agent, Args, HookParser, Info, hook};
use crate::rule::judge::Answer;
use crate::rule::messages;
use crate::rule::step::Verdict;
use crate::run_dir::RunDir;

const HOOKS: HookFormat = HookFormat {
    // Every version reads a number this large as milliseconds.
    timeout: time_limit_in_ms,
    ..HookFormat::new("qwen", || hooks::EVENTS.split_whitespace().collect())
};

pub struct Qwen;

impl Agent for Qwen {
    fn info(&self) -> &'static Info {
        &Info {
            name: "qwen",
            title: "Qwen Code",
            npm_package: "@qwen-code/qwen-code",
            tested_version: "0.24.4",
            resume: "qwen --resume",
            grammar: &args::GRAMMAR,
            phases: &args::PHASES,
            transcripts: &transcript::FORMAT,
            hooks_off_flags: "--bare, --safe-mode or a container --sandbox",
            needs_flags: false,
            marks_replies: true,
            ends_turn: true,
        }
    }

    fn limits(&self) -> &'static [&'static str] {
        &["It records no tokens for titles, suggestions and other requests beside the conversation"]
    }

    fn write_run_hooks(&self, run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        // `hooks_off` says why the defaults cannot be copied.
        let Ok(defaults) = settings::defaults_with_hooks(&run_dir.hook_command("qwen")) else {
            return Ok(Vec::new());
        };
        let file = run_dir.folder.join("qwen.json");
        fs::write(&file, defaults)?;
        Ok(vec![(settings::DEFAULTS, file.into())])
    }

    fn hooks_off(&self, args: &Args, workspace: &Path) -> Option<String> {
        let variables = ["QWEN_CODE_SIMPLE", "QWEN_CODE_SAFE_MODE"];
        let unreadable = || Some(format!("{:#}", settings::defaults_with_hooks("").err()?));
        off::switched_off(args, &["--bare", "--safe-mode"], &variables)
            .or_else(|| off::in_container(args, "QWEN_SANDBOX"))
            .or_else(|| off::disabled_in(settings::files(workspace).map(off::settings_source)))
            .or_else(unreadable)
    }

    fn plan_folders(&self) -> Vec<String> {
        vec![".qwen/plans/*.md".into()]
    }

    fn home(&self) -> Option<PathBuf> {
        settings::home()
    }

    fn edit_installed_hooks(&self, edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
        edits.obstacles.extend(self.hooks_off(&Args::default(), target.workspace));
        edits.hooks(
            &target.folder(".qwen", settings::home())?.join("settings.json"),
            &HOOKS,
            target,
        )
    }

    fn block_prompt(&self, notice: &str) -> Value {
        json!({"decision": "block", "reason": notice, "continue": false, "stopReason": notice})
    }

    fn shows_notices_late(&self) -> bool {
        true
    }

    fn hook_parser(&self, _run_dir: Option<&RunDir>, saved: Value) -> Box<dyn HookParser> {
        Box::new(serde_json::from_value::<hooks::Hooks>(saved).unwrap_or_default())
    }

    /// Only the prompt that follows a reply can end the turn. The parser knows to block it by the refusal's last line.
    fn render(&self, answer: &Answer, hook: &str) -> Value {
        match (answer.verdict, hook) {
            // Only the prompt that a `Stop` hook sends can be held back.
            (Verdict::Stopped, "Stop" | "StopFailure") => return json!({}),
            (Verdict::Stopped, "UserPromptSubmit") => {
                return self.block_prompt(messages::stop_reason(&answer.message));
            }
            _ => {}
        }
        let mut message = answer.message.clone();
        if answer.verdict == Verdict::Stopped {
            message.extend(["\n", messages::stop_reason(&answer.message)]);
        }
        hook::refusal_or_context(answer.verdict, hook, &message)
    }
}
