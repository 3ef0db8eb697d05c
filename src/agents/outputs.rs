//! The forms of a tool's result that several agents share.

use std::collections::VecDeque;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::json::Json;
use crate::rule::result::CallResult;
use crate::rule::step::fingerprint;
use crate::testing::Output;

const READS_KEPT: usize = 64;

/// The latest reads, each with a salted hash of what it returned. When a file is read again unchanged, some
/// agents give the model only a stub that says so.
#[derive(Default, Serialize, Deserialize)]
pub struct Reads(VecDeque<(u64, u64)>);

impl Reads {
    /// `call` is a fingerprint of the actor and the input, and `text` is JSON.
    pub fn result(&mut self, call: u64, text: &[u8], is_stub: bool) -> CallResult {
        let earlier = self.0.iter().rev().take_while(|_| is_stub).find(|read| read.0 == call);
        let hash = earlier.map_or_else(
            || fingerprint((call, &text[..length_without_reminders(text)])),
            |it| it.1,
        );
        self.0.push_back((call, hash));
        self.0.drain(..self.0.len().saturating_sub(READS_KEPT));
        let mut result = CallResult::exact(false, &hash.to_string());
        result.size = text.len() as u64;
        result
    }
}

/// The result of a shell command that has ended with an exit status.
pub fn of_command(failed: bool, text: &str) -> CallResult {
    with_output(CallResult::masked(failed, text), Output::new(text, Some(!failed)))
}

pub fn with_output(mut result: CallResult, output: Output) -> CallResult {
    result.output = Some(output);
    result
}

/// The result of a file tool of Gemini CLI or Qwen Code, from what it shows on the screen.
pub fn shown_change(failed: bool, display: Json<'_>) -> CallResult {
    let (old, new) = (display.get("originalContent"), display.get("newContent"));
    let mut result = CallResult::exact(failed, &display.get("fileDiff").raw());
    result.unchanged =
        old.exists() && old.word() == new.word() && !display.get("isNewFile").is_true();
    result
}

/// A JSON string without its closing quote, or the reminders that the agent adds to its end.
pub fn without_reminders(json: &str) -> &str {
    &json[..length_without_reminders(json.as_bytes())]
}

fn length_without_reminders(json: &[u8]) -> usize {
    let mut text = json.strip_suffix(b"\"").unwrap_or(json);
    loop {
        let reminder =
            || memmem::rfind(text.strip_suffix(b"</system-reminder>")?, b"<system-reminder>");
        match text.strip_suffix(b"\\n").or_else(|| Some(&text[..reminder()?])) {
            Some(shorter) => text = shorter,
            None => return text.len(),
        }
    }
}
