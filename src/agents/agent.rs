//! The interface that every agent implements.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::hook::HookParser;
use super::install::{Edits, Target};
use super::launch::args::{Args, Grammar};
use super::launch::phases::Phases;
use super::transcript::{Format, Head, TranscriptSource};
use crate::json::Json;
use crate::rule::judge::Answer;
use crate::rule::step::Time;
use crate::run_dir::RunDir;

pub struct Info {
    /// The name of its program, which is also its name in flags and ledgers.
    pub name: &'static str,
    pub title: &'static str,
    pub npm_package: &'static str,
    pub tested_version: &'static str,
    /// The words before a conversation's id in the command that resumes it.
    pub resume: &'static str,
    pub grammar: &'static Grammar,
    pub phases: &'static Phases,
    pub transcripts: &'static Format,
    /// The flags that keep it from being governed, for `gov doctor`.
    pub hooks_off_flags: &'static str,
    /// Environment variables alone do not switch its hooks on.
    pub needs_flags: bool,
    /// Its hooks mark the end of each reply of the model, from the first on.
    pub marks_replies: bool,
    /// A hook can end its turn, after which a headless run exits by itself.
    pub ends_turn: bool,
}

impl Info {
    pub fn source(
        &self,
        path: &Path,
        head: Head,
        bytes: u64,
        changed_at: Time,
    ) -> TranscriptSource {
        let (agent, format) = (self.name, self.transcripts);
        TranscriptSource { agent, format, path: path.into(), head, bytes, changed_at }
    }
}

pub trait Agent: Sync {
    fn info(&self) -> &'static Info;

    /// Writes the hooks for one run under `run_dir`, and returns the variables that point the agent at them.
    fn write_run_hooks(&self, _run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        Ok(Vec::new())
    }

    /// Copies whatever the agent wrote under `run_dir` back to its own folders.
    fn copy_back(&self, _run_dir: &RunDir) -> io::Result<()> {
        Ok(())
    }

    /// The folder of its settings.
    fn home(&self) -> Option<PathBuf>;

    /// Adds or removes the hooks of `gov install`, and notes what would keep them from running.
    fn edit_installed_hooks(&self, edits: &mut Edits, target: &Target<'_>) -> anyhow::Result<()>;

    /// What a prompt's hook prints to keep the prompt from the model, and show the person this.
    fn block_prompt(&self, notice: &str) -> serde_json::Value {
        serde_json::json!({"decision": "block", "reason": notice})
    }

    /// The field of a hook's reply that the person is shown.
    fn notice_key(&self) -> &'static str {
        "systemMessage"
    }

    /// Whether the person is shown a notice only from the hook at a turn's end.
    fn shows_notices_late(&self) -> bool {
        false
    }

    /// The id of the top-level conversation that a hook's payload belongs to.
    fn conversation(&self, payload: Json<'_>) -> Option<String> {
        payload.get("session_id").string()
    }

    /// What the model said as its latest turn ended, for an agent whose hooks do not tell.
    fn last_message(&self, _conversation: &str) -> Option<String> {
        None
    }

    /// What `gov` cannot do with it, for `gov doctor`.
    fn limits(&self) -> &'static [&'static str] {
        &[]
    }

    /// Changes the arguments where variables alone do not switch the hooks on. A second call changes nothing.
    fn add_flags(&self, _args: &mut Vec<OsString>, _run_dir: &RunDir) {}

    /// Why the hooks of a run would not run, and how to fix that.
    fn hooks_off(&self, args: &Args, workspace: &Path) -> Option<String>;

    /// Globs for the folders in which it keeps its own plans.
    fn plan_folders(&self) -> Vec<String> {
        Vec::new()
    }

    /// A parser for hook payloads. `saved` is null, or from [`HookParser::save`] of any release.
    /// Installed hooks have no `run_dir`.
    fn hook_parser(
        &self,
        run_dir: Option<&RunDir>,
        saved: serde_json::Value,
    ) -> Box<dyn HookParser>;

    /// What the hook of this name prints for a refusal or a note.
    fn render(&self, answer: &Answer, hook: &str) -> serde_json::Value;
}
