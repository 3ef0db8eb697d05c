//! Codex. It takes hooks for one run only as flags.

pub mod args;
mod flags;
mod home;
mod hooks;
mod install;
mod results;
mod script;
mod tail;
mod tools;
mod transcript;
mod trust;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::files::read_text;
use super::hook::off;
use super::install::{Edits, Target};
use super::{Agent, Args, HookParser, Info, hook};
use crate::config;
use crate::rule::judge::Answer;
use crate::rule::step::Verdict;
use crate::run_dir::RunDir;

pub struct Codex;

impl Agent for Codex {
    fn info(&self) -> &'static Info {
        &Info {
            name: "codex",
            title: "Codex",
            npm_package: "@openai/codex",
            tested_version: "0.177.3",
            resume: "codex resume",
            grammar: &args::GRAMMAR,
            phases: &args::PHASES,
            transcripts: &transcript::FORMAT,
            hooks_off_flags: "--disable hooks, --remote or --cloud",
            needs_flags: true,
            marks_replies: false,
            ends_turn: false,
        }
    }

    /// `codex-acp` starts the Codex that this variable names, and otherwise its own, past every shim.
    fn write_run_hooks(&self, run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        let shim = run_dir.bin().join("codex");
        let redirects = shim.exists() && config::path_variable("CODEX_PATH").is_none();
        Ok(Vec::from_iter(redirects.then(|| ("CODEX_PATH", shim.into()))))
    }

    fn add_flags(&self, args: &mut Vec<OsString>, run_dir: &RunDir) {
        if run_dir.gathering_mark().exists() {
            *args =
                args::read_only(args, super::launch::phases::layered_workspace(run_dir).as_deref());
        }
        flags::add_hooks(args, &run_dir.hook_command("codex"));
    }

    fn hooks_off(&self, args: &Args, _workspace: &Path) -> Option<String> {
        let switch = |text: &str| {
            let settings = text.parse::<toml::Table>().ok()?;
            let features = settings.get("features")?;
            features.get("hooks").or(features.get("codex_hooks"))?.as_bool()
        };
        let policy = off::system_path("/etc/codex/requirements.toml");
        let requirements = read_text(&policy);
        let is_on = |key| requirements.parse::<toml::Table>().ok()?.get(key)?.as_bool();
        for (setting, bars) in [
            ("allow_managed_hooks_only", is_on("allow_managed_hooks_only") == Some(true)),
            ("features.hooks = false", switch(&requirements) == Some(false)),
        ] {
            if bars {
                let policy = policy.display();
                return Some(format!(
                    "{setting} in {policy} keeps gov's hooks out. Ask its administrator"
                ));
            }
        }
        if args.values("--disable").any(|feature| ["hooks", "codex_hooks"].contains(&feature)) {
            return Some("--disable hooks turns hooks off. Run it without that flag".into());
        }
        if args.has("--remote --cloud") {
            return Some("with --remote or --cloud its tools run elsewhere, out of the hooks' reach. Run it locally".into());
        }
        if let Some(on) = args.values("-c --config").filter_map(switch).last() {
            return (!on).then(|| {
                "-c features.hooks=false turns hooks off. Run it without that flag".into()
            });
        }
        let overridden = args.has("--ignore-user-config")
            || args.values("--enable").any(|feature| feature == "hooks");
        let file = home::home()?.join("config.toml");
        let is_off = !overridden && switch(&read_text(&file)) == Some(false);
        let (file, fix) = (file.display(), "Pass --enable hooks, or set it to true");
        is_off.then(|| format!("features.hooks = false in {file} turns hooks off. {fix}"))
    }

    fn home(&self) -> Option<PathBuf> {
        home::home()
    }

    fn edit_installed_hooks(&self, edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
        edits.obstacles.extend(self.hooks_off(&Args::default(), target.workspace));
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
        match answer.verdict {
            // Only the model can end a goal, so it is sent back once to do that.
            Verdict::Stopped if hook == "FirstStop" => {
                json!({"decision": "block", "reason": message})
            }
            Verdict::Stopped if hook != "PreToolUse" => hook::ending_the_turn(json!({}), message),
            // With `continue: false` Codex would take the hook to have failed, and run the call.
            Verdict::Refused | Verdict::Stopped => hook::permission_denied(message),
            Verdict::Allowed => hook::additional_context(hook, message),
        }
    }
}
