//! Tells a person's prompts from Gemini CLI's own, and from those of a hook that makes it go on.
//!
//! A hook's prompt bears no mark. But a headless run has one prompt, and a full-screen one logs what is typed.

use std::path::{Path, PathBuf};

use super::folders;
use crate::agents::files::read_text;
use crate::json::Document;
use crate::rule::step::{Time, fingerprint};

/// What the model is made to answer to the summary that replaces a conversation.
pub const AFTER_SUMMARY: &str = "Got it. Thanks for the additional context!";
pub const SUMMARY: &str = "<state_snapshot>";
const OWN: [&str; 5] =
    ["<session_context>", "<hook_context>", SUMMARY, "System: ", "Please continue."];

pub fn is_own(prompt: &str) -> bool {
    OWN.iter().any(|mark| prompt.trim_start().starts_with(mark))
}

fn log(transcript: &Path) -> Option<PathBuf> {
    Some(folders::project(transcript)?.join("logs.json"))
}

/// Changes whenever a person sends a prompt from the screen. `None` if that cannot be known.
pub fn log_stamp(transcript: &Path) -> Option<u64> {
    let file = log(transcript)?.metadata().ok();
    // A start of Gemini may write an empty list.
    Some(fingerprint(file.filter(|it| it.len() > 2).map(|it| (it.len(), it.modified().ok()))))
}

/// When people sent prompts from the screen in this project.
pub fn typed_at(transcript: &Path) -> Vec<Time> {
    let text = log(transcript).map(|log| read_text(&log)).unwrap_or_default();
    Document::parse(&text).root().items().filter_map(|it| it.get("timestamp").time()).collect()
}
