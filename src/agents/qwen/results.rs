//! What came of a call of Qwen Code's. Hooks and transcripts hold the same parts under other names.

use crate::agents::outputs::{self, Reads, without_reminders};
use crate::agents::transcript::CallEnd;
use crate::json::Json;
use crate::rule::event::Action;
use crate::rule::messages::{NO_PROGRESS, refusal_in};
use crate::rule::result::CallResult;
use crate::testing::Output;

/// What follows this in a long output is the same each time. The name of the file before it is not.
const CUT: &str = "Truncated part of the output:";

/// `content` is what the model reads, and `display` is what the screen shows. `call` is a fingerprint of the
/// actor and the input.
pub fn success(
    reads: &mut Reads,
    (tool, call): (&str, u64),
    content: Json<'_>,
    display: Json<'_>,
) -> CallResult {
    let raw = content.raw();
    let text = without_additions(&raw);
    let mut result = match tool {
        "write_file" | "edit" if display.get("fileDiff").exists() => {
            let mut result = outputs::shown_change(false, display);
            result.unchanged &= !text.starts_with("\"Successfully created");
            result
        }
        "read_file" => {
            let is_stub =
                text.starts_with("\"[File ") && text.contains(" unchanged since last read");
            reads.result(call, text.as_bytes(), is_stub)
        }
        "list_directory" | "grep_search" | "glob" => CallResult::exact(false, text),
        "run_shell_command" => command(false, text),
        _ => CallResult::masked(false, text),
    };
    result.size = raw.len() as u64;
    result
}

pub fn failure(error: Json<'_>) -> CallResult {
    command(true, without_additions(&error.raw()))
}

/// Only a command that has ended has an exit code.
fn command(failed: bool, text: &str) -> CallResult {
    let result = CallResult::masked(failed, text);
    match text.rsplit_once("\\nExit Code: ").filter(|(_, code)| !code.starts_with('(')) {
        Some((_, code)) => {
            let succeeded = !failed && code.starts_with('0');
            outputs::with_output(result, Output::new(text, Some(succeeded)))
        }
        None => result,
    }
}

/// How a call that never started ended, by the type of its error.
pub fn rejection(action: &Action, kind: Json<'_>, error: Json<'_>) -> CallEnd {
    match (refusal_in(&error.text()), action) {
        (Some(refusal), _) => CallEnd::Refused(refusal),
        _ if kind.is("execution_denied") || !kind.exists() => CallEnd::Denied,
        // One that ran and failed might have changed something.
        (_, Action::Shell(_) | Action::Unknown(_)) => CallEnd::Denied,
        _ => CallEnd::Invalid(failure(error)),
    }
}

/// A JSON string without a note at its end, or the lines that say where a long output was saved.
fn without_additions(json: &str) -> &str {
    let noted = json.rsplit_once(NO_PROGRESS).filter(|it| it.0.ends_with("\\n\\n"));
    let text = without_reminders(noted.map_or(json, |it| it.0));
    let cut = text.strip_prefix("\"Tool output was too large").and_then(|it| it.split_once(CUT));
    cut.map_or(text, |(_, output)| output)
}
