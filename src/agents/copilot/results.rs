//! What came of a call of Copilot CLI's. Hooks and transcripts hold the same text.

use crate::agents::outputs::with_output;
use crate::agents::transcript::CallEnd;
use crate::json::Json;
use crate::rule::result::CallResult;
use crate::testing::Output;

/// In a transcript, what a hook added starts with `Tool "NAME" succeeded` and this.
const NOTE: &str = ". Additional guidance from postToolUse hooks:";

/// `text` is what the model reads, or the error.
pub fn ending(tool: &str, failed: bool, text: Json<'_>) -> CallEnd {
    let raw = text.raw();
    let is_turned_away = raw.starts_with("\"Tool '") && raw.contains("' does not exist")
        || tool == "bash" && raw.ends_with(": Required\"");
    if failed && is_turned_away {
        return CallEnd::Denied;
    }
    let own = without_note(raw.strip_suffix('"').unwrap_or(&raw));
    // Of a long output there is only its size and its start, around the name of a file that is new each time.
    let saved = own.split_once(" Saved to: ").filter(|it| it.0.starts_with("\"Output too large"));
    let unnamed = saved.and_then(|(size, rest)| Some([size, rest.split_once("\\n")?.1].concat()));
    let own = unnamed.as_deref().unwrap_or(own);
    let mut result = match (tool, exit_code(own)) {
        ("view" | "grep" | "rg" | "glob", _) => CallResult::exact(failed, own),
        ("bash" | "powershell", Some((output, code))) => {
            let failed = failed || code != "0";
            let shown = Output::new(output, Some(!failed)).lacking_end(saved.is_some());
            with_output(CallResult::masked(failed, output), shown)
        }
        _ => CallResult::masked(failed, own),
    };
    result.unchanged = tool == "edit" && own.starts_with("\"No changes made");
    result.size = raw.len() as u64;
    CallEnd::Ran(text.exists().then_some(result).or(failed.then_some(CallResult::FAILED)))
}

pub fn leaves_plan_mode(tool: &str, text: Json<'_>) -> bool {
    tool == "exit_plan_mode" && text.word().starts_with(b"Plan approved")
}

fn without_note(text: &str) -> &str {
    let before = text.split_once(NOTE).and_then(|it| it.0.rsplit_once("\\n\\nTool \\\""));
    before.map_or(text, |it| it.0)
}

/// Splits off the last line, which also numbers the shell anew for each command.
fn exit_code(text: &str) -> Option<(&str, &str)> {
    let (output, trailer) = text.strip_suffix('>')?.rsplit_once('<')?;
    Some((output, trailer.split_once(" with exit code ")?.1))
}
