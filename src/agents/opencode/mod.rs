//! opencode. The hooks are a plugin, which talks to the run's socket itself.

mod args;
mod export;
mod hooks;
mod message;
mod tools;
mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde_json::{Value, json};

use super::files::file_url;
use super::hook::is_switched_on;
use super::install::{Edits, Target};
use super::{Agent, Args, HookParser, Info, plugin};
use crate::rule::judge::Answer;
use crate::run_dir::RunDir;

const PLUGIN: &str = include_str!("plugin.mjs");
const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

pub struct Opencode;

impl Agent for Opencode {
    fn info(&self) -> &'static Info {
        &Info {
            name: "opencode",
            title: "opencode",
            npm_package: "opencode-ai",
            tested_version: "1.19.5",
            resume: "opencode --session",
            grammar: &args::GRAMMAR,
            phases: &args::PHASES,
            transcripts: &transcript::FORMAT,
            hooks_off_flags: "--pure or --attach",
            needs_flags: false,
            marks_replies: false,
            ends_turn: true,
        }
    }

    fn install(&self, run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        let plugin = run_dir.folder.join("opencode.mjs");
        fs::write(&plugin, plugin::source(PLUGIN, "opencode", None))?;
        // A value that cannot be added to is left as it is, and `hooks_off` says so.
        Ok(Vec::from_iter(with_plugin(&file_url(&plugin)).map(|config| (CONFIG, config.into()))))
    }

    fn hooks_off(&self, args: &Args, _workspace: &Path) -> Option<String> {
        let reason = if args.has("--pure") {
            "--pure turns plugins off. Run it without --pure"
        } else if is_switched_on("OPENCODE_PURE") {
            "OPENCODE_PURE turns plugins off. Unset it"
        } else if args.has("--attach") || args.starts_with("attach") {
            "it attaches to a server that runs the tools. Start that server under gov: gov run -- opencode serve"
        } else if with_plugin("").is_none() {
            "OPENCODE_CONFIG_CONTENT is not a JSON object, so gov cannot add its plugin. Correct or unset it"
        } else {
            return None;
        };
        Some(reason.into())
    }

    fn plan_folders(&self) -> Vec<String> {
        vec![".opencode/plans/*.md".into(), "share/opencode/plans/*.md".into()]
    }

    fn home(&self) -> Option<PathBuf> {
        Some(crate::config::xdg_folder("XDG_CONFIG_HOME", ".config")?.join("opencode"))
    }

    fn edit_lasting_hooks(&self, edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
        let folder =
            target.project.map(|project| project.join(".opencode")).or_else(|| self.home());
        let path = folder
            .ok_or_else(|| anyhow::anyhow!("there is no home folder"))?
            .join("plugins/gov.js");
        plugin::edit_lasting(edits, target, path, PLUGIN, "opencode")
    }

    fn block_prompt(&self, notice: &str) -> Value {
        plugin::block_prompt(notice)
    }

    fn notice_key(&self) -> &'static str {
        "notice"
    }

    fn conversation(&self, payload: super::Json<'_>) -> Option<String> {
        payload.get("parent").or(payload.get("session")).string()
    }

    fn hook_parser(
        &self,
        _run_dir: Option<&RunDir>,
        _saved: serde_json::Value,
    ) -> Box<dyn HookParser> {
        Box::new(hooks::Hooks)
    }

    fn render(&self, answer: &Answer, hook: &str) -> Value {
        plugin::render(answer, hook)
    }
}

/// The user's own inline settings, with one more plugin.
///
/// The text is added to, not written anew: the order of its keys decides which permission wins.
fn with_plugin(url: &str) -> Option<String> {
    let theirs =
        env::var(CONFIG).ok().filter(|text| !text.trim().is_empty()).unwrap_or_else(|| "{}".into());
    let settings: Value = json5::from_str(&theirs).ok()?;
    let mut plugins = settings
        .as_object()?
        .get("plugin")
        .map_or(Some(Vec::new()), |list| list.as_array().cloned())?;
    plugins.push(url.into());
    // Of two equal keys the later counts. The text may end in a comment, with or without a comma before it.
    let open = &theirs[..theirs.rfind('}')?];
    let joined = ["", ","].map(|comma| format!("{open}\n{comma}\"plugin\":{}}}", json!(plugins)));
    joined.into_iter().find(|text| json5::from_str::<Value>(text).is_ok())
}
