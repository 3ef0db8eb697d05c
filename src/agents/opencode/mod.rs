//! opencode. The hooks are a plugin, which talks to the run's socket itself.

pub mod args;
mod export;
mod message;
mod tools;
pub mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde_json::{Value, json};

use super::files::{file_url, parse_jsonc};
use super::hook::{is_switched_on, off, plugin};
use super::install::{Edits, Target};
use super::{Agent, Args, HookParser, Info};
use crate::json::Json;
use crate::rule::judge::Answer;
use crate::run_dir::RunDir;

const PLUGIN: &str = include_str!("plugin.mjs");

/// opencode, or a fork that has its plugins, tools and database under another name.
pub struct Fork {
    pub info: &'static Info,
    /// What every run is given beside the plugin.
    pub variables: &'static [(&'static str, &'static str)],
    /// The variable that holds inline settings.
    pub config: &'static str,
    /// The variable that turns plugins off.
    pub pure: &'static str,
}

pub const OPENCODE: Fork = Fork {
    info: &Info {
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
    },
    variables: &[],
    config: "OPENCODE_CONFIG_CONTENT",
    pure: "OPENCODE_PURE",
};

impl Agent for Fork {
    fn info(&self) -> &'static Info {
        self.info
    }

    fn write_run_hooks(&self, run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        let file = run_dir.folder.join(format!("{}.mjs", self.info.name));
        fs::write(&file, plugin::source(PLUGIN, &json!({"agent": self.info.name})))?;
        // A value that cannot be added to is left as it is, and `hooks_off` says so.
        let config = with_plugin(self.config, &file_url(&file)).map(|it| (self.config, it.into()));
        Ok(self.variables.iter().map(|(name, value)| (*name, value.into())).chain(config).collect())
    }

    fn hooks_off(&self, args: &Args, _workspace: &Path) -> Option<String> {
        let (name, Self { config, pure, .. }) = (self.info.name, self);
        if args.has("--pure") {
            Some("--pure turns plugins off. Run it without --pure".into())
        } else if is_switched_on(pure) {
            Some(format!("{pure} turns plugins off. Unset it"))
        } else if args.has("--attach") || args.starts_with("attach") {
            Some(format!(
                "it attaches to a server that runs the tools. Start that server under gov: gov run -- {name} serve"
            ))
        } else {
            let fix = "so gov cannot add its plugin. Correct or unset it";
            with_plugin(config, "")
                .is_none()
                .then(|| format!("{config} is not a JSON object, {fix}"))
        }
    }

    fn plan_folders(&self) -> Vec<String> {
        [".", "share/"].map(|start| format!("{start}{}/plans/*.md", self.info.name)).into()
    }

    fn home(&self) -> Option<PathBuf> {
        Some(crate::config::xdg_folder("XDG_CONFIG_HOME", ".config")?.join(self.info.name))
    }

    fn edit_installed_hooks(&self, edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
        let folder = target.folder(&format!(".{}", self.info.name), self.home())?;
        edits.obstacles.extend(off::switched_off(&Args::default(), &[], &[self.pure]));
        edits.plugin(&folder.join("plugins/gov.js"), self.info.name, PLUGIN, target)
    }

    fn block_prompt(&self, notice: &str) -> Value {
        plugin::block_prompt(notice)
    }

    fn notice_key(&self) -> &'static str {
        "notice"
    }

    fn conversation(&self, payload: Json<'_>) -> Option<String> {
        plugin::conversation(payload)
    }

    fn hook_parser(&self, _run_dir: Option<&RunDir>, _saved: Value) -> Box<dyn HookParser> {
        Box::new(plugin::Hooks { call: tools::new_call, end: tools::end, prompt: message::prompt })
    }

    fn render(&self, answer: &Answer, hook: &str) -> Value {
        plugin::render(answer, hook)
    }
}

/// The user's own inline settings, with one more plugin.
///
/// The text is added to, not written anew: the order of its keys decides which permission wins.
fn with_plugin(variable: &str, url: &str) -> Option<String> {
    let theirs = env::var(variable)
        .ok()
        .filter(|text| !text.trim().is_empty())
        .unwrap_or_else(|| "{}".into());
    let settings: Value = parse_jsonc(&theirs)?;
    let mut plugins = settings
        .as_object()?
        .get("plugin")
        .map_or(Some(Vec::new()), |list| list.as_array().cloned())?;
    plugins.push(url.into());
    // Of two equal keys the later counts. The text may end in a comment, with or without a comma before it.
    let open = &theirs[..theirs.rfind('}')?];
    let joined = ["", ","].map(|comma| format!("{open}\n{comma}\"plugin\":{}}}", json!(plugins)));
    joined.into_iter().find(|text| parse_jsonc(text).is_some())
}
