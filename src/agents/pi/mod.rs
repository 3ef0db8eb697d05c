//! pi. The hooks are an extension, which a run passes as a flag.

mod args;
mod tools;
mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value, json};

use super::hook::plugin;
use super::install::{Edits, Target};
use super::{Agent, Args, HookParser, Info};
use crate::json::Json;
use crate::rule::event::Event;
use crate::rule::judge::Answer;
use crate::run_dir::RunDir;

const EXTENSION: &str = include_str!("extension.mjs");

pub struct Pi;

fn extension(run_dir: &RunDir) -> PathBuf {
    run_dir.folder.join("pi.mjs")
}

impl Agent for Pi {
    fn info(&self) -> &'static Info {
        &Info {
            name: "pi",
            title: "pi",
            npm_package: "@earendil-works/pi-coding-agent",
            tested_version: "1.10.0",
            resume: "pi --session",
            grammar: &args::GRAMMAR,
            phases: &args::PHASES,
            transcripts: &transcript::FORMAT,
            hooks_off_flags: "--no-extensions, unless under `gov run`",
            needs_flags: true,
            marks_replies: true,
            ends_turn: true,
        }
    }

    fn write_run_hooks(&self, run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        fs::write(extension(run_dir), plugin::source(EXTENSION, &json!({"agent": "pi"})))?;
        Ok(Vec::new())
    }

    fn add_flags(&self, args: &mut Vec<OsString>, run_dir: &RunDir) {
        let file = OsString::from(extension(run_dir));
        // A subcommand has to come first, and starts no conversation.
        let is_subcommand =
            args.first().and_then(|it| it.to_str()).is_some_and(args::is_subcommand);
        if !is_subcommand && !args.contains(&file) {
            args.splice(..0, ["--extension".into(), file]);
        }
    }

    fn hooks_off(&self, _args: &Args, _workspace: &Path) -> Option<String> {
        None
    }

    fn limits(&self) -> &'static [&'static str] {
        &["It has no plan tool, so only plan files count as planning"]
    }

    fn home(&self) -> Option<PathBuf> {
        args::home()
    }

    fn edit_installed_hooks(&self, edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()> {
        if target.for_project && target.gov.is_some() {
            edits.remarks.push(
                "pi loads a project's extensions only once you trust the project in pi".into(),
            );
        }
        let file = target.folder(".pi", args::home())?.join("extensions/gov.js");
        edits.plugin(&file, "pi", EXTENSION, target)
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
        let prompt = |payload: Json<'_>| payload.get("text").string().map(Event::Prompt);
        Box::new(plugin::Hooks { call: tools::new_call, end: tools::end, prompt })
    }

    fn render(&self, answer: &Answer, hook: &str) -> Value {
        plugin::render(answer, hook)
    }
}
