//! What came of a call of Claude Code's, from a hook's `tool_response` or a transcript's `tool_result`.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::agents::outputs::{Reads, with_output, without_reminders};
use crate::agents::transcript::CallEnd;
use crate::json::Json;
use crate::rule::event::Action;
use crate::rule::result::CallResult;
use crate::testing;

/// About how much the model is shown of an output that was saved to a file.
const PREVIEW_BYTES: u64 = 2048;
/// How the text starts that stands in for a file that the model has already read.
const STUBS: [&str; 2] = ["File unchanged since last read", "Wasted call"];

/// How the text starts that stands in for the output of a command that goes on.
const BACKGROUND: [&str; 4] = [
    "Command running in background",
    "Command was manually backgrounded",
    "Command did not complete",
    "Command exceeded",
];

/// The two forms of a result. A hook is given the first, and a transcript has the second or both.
#[derive(Clone, Copy, Default)]
pub struct Output<'a> {
    /// The tool's own object.
    pub fields: Json<'a>,
    /// What the model reads.
    pub content: Json<'a>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Results(Reads);

impl Results {
    /// For a call that succeeded. `call` is a fingerprint of the actor and the input.
    pub fn of(&mut self, tool: &str, call: u64, output: Output<'_>) -> CallResult {
        let Output { fields, content } = output;
        let mut result = match tool {
            "Bash" => command(output),
            "Read" => self.read(call, output),
            "Write" | "Edit" | "MultiEdit" if fields.get("structuredPatch").exists() => {
                change(fields)
            }
            "Grep" | "Glob" | "LS" | "LSP" | "NotebookRead" => {
                CallResult::exact(false, &output.text())
            }
            // The rest of the object holds ids, tokens and durations.
            "Agent" | "Task" if fields.get("status").is("completed") => {
                CallResult::exact(false, &fields.get("content").raw())
            }
            _ => CallResult::masked(fields.get("success").raw() == "false", &output.text()),
        };
        if !content.word().is_empty() {
            result.size = content.word().len() as u64;
        } else if fields.get("persistedOutputPath").exists() {
            result.size = result.size.min(PREVIEW_BYTES);
        }
        result
    }

    fn read(&mut self, call: u64, output: Output<'_>) -> CallResult {
        let text = output.content.or(output.fields.get("file")).or(output.fields).bytes();
        let is_stub = output.fields.get("type").is("file_unchanged")
            || STUBS.iter().any(|stub| output.content.word().starts_with(stub.as_bytes()));
        self.0.result(call, text, is_stub)
    }
}

impl<'a> Output<'a> {
    /// As JSON text, less what differs each time.
    fn text(self) -> Cow<'a, str> {
        // The preview of a long output names a new file each time, and shows less than the fields do.
        let is_preview = self.content.word().starts_with(b"<persisted-output>");
        if self.content.exists() && !(is_preview && self.fields.exists()) {
            return match self.content.raw() {
                Cow::Borrowed(text) => without_reminders(text).into(),
                Cow::Owned(text) => without_reminders(&text).to_owned().into(),
            };
        }
        if self.fields.entries().next().is_none() {
            return self.fields.raw();
        }
        let is_volatile = |key: Json<'_>| {
            key.word().starts_with(b"duration") || key.word().ends_with(b"OutputPath")
        };
        let kept = self.fields.entries().filter(|(key, _)| !is_volatile(*key));
        kept.map(|(_, value)| value.raw()).collect::<Vec<_>>().join(",").into()
    }
}

fn command(output: Output<'_>) -> CallResult {
    let (text, Output { fields, content }) = (output.text(), output);
    let result = CallResult::masked(false, &text);
    let says = |words: &str| content.word().starts_with(words.as_bytes());
    let is_unfinished = fields.get("backgroundTaskId").exists()
        || fields.get("interrupted").is_true()
        || BACKGROUND.iter().any(|words| says(words));
    if is_unfinished {
        return result;
    }
    // It takes a status of 1 for no failure where the last program is `grep` or the like.
    let succeeded = (!fields.get("returnCodeInterpretation").exists()).then_some(true);
    let is_saved = fields.get("persistedOutputPath").exists() || says("<persisted-output>");
    with_output(result, testing::Output::new(&text, succeeded).lacking_end(is_saved))
}

fn change(fields: Json<'_>) -> CallResult {
    let patch = fields.get("structuredPatch");
    let mut result = CallResult::exact(false, &patch.raw());
    // The patch is empty for a new file too, and for one that is too large to compare.
    result.unchanged = patch.items().next().is_none()
        && fields.get("originalFile").exists()
        && fields.get("originalFile").word() == fields.get("content").word()
        && fields.get("type").is("update");
    // The model reads one line, and not the patch.
    result.size = fields.get("filePath").word().len() as u64;
    result
}

pub fn failure(error: Json<'_>) -> CallResult {
    let raw = error.raw();
    let text = without_reminders(&raw);
    let has_exited = text.contains("Exit code ")
        && !["Command timed out", "[Request interrupted"].iter().any(|it| text.contains(it));
    let result = CallResult::masked(true, text);
    if has_exited {
        with_output(result, testing::Output::new(once(text), Some(false)))
    } else {
        result
    }
}

/// Some versions give a failed command's output twice, after the line with its status.
fn once(error: &str) -> &str {
    let output = error.split_once("\\n").map_or(error, |(_, output)| output);
    match output.split_at_checked(output.len() / 2) {
        Some((first, second))
            if first.strip_suffix("\\n") == Some(second.trim_start_matches("\\n")) =>
        {
            first
        }
        _ => error,
    }
}

/// How a call ended, if Claude Code turned it away. Most such calls never reach `PreToolUse`.
pub fn rejection(action: &Action, error: Json<'_>) -> Option<CallEnd> {
    let text = error.items().next().map_or(error, |block| block.get("text"));
    text.word().starts_with(b"<tool_use_error>").then(|| match action {
        // One that ran and failed might have changed something.
        Action::Shell(_) | Action::Unknown(_) => CallEnd::Denied,
        _ => CallEnd::Invalid(failure(error)),
    })
}
