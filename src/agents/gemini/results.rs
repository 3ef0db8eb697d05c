//! What came of a call of Gemini CLI's. Hooks and transcripts hold the same two parts under other names.

use crate::agents::outputs;
use crate::json::Json;
use crate::rule::result::CallResult;

/// A command's exit code is within so many bytes of the end of its result.
const TRAILER_BYTES: usize = 200;
/// How the JSON string of a long output starts in a transcript.
const CUT: &str = "\"Output too large.";
/// What is said at the start of the result of a command that has not come to its end.
const UNFINISHED: [&str; 4] = [
    "Command is running in background",
    "Command moved to background",
    "Command was cancelled",
    "Command was automatically cancelled",
];

/// `content` is what the model reads, and `display` is what the screen shows.
pub fn of(tool: &str, failed: bool, content: Json<'_>, display: Json<'_>) -> CallResult {
    let raw = content.raw();
    let text = without_additions(&raw);
    let mut result = match tool {
        "write_file" | "replace" if display.get("fileDiff").exists() => {
            outputs::shown_change(failed, display)
        }
        "read_file"
        | "read_many_files"
        | "list_directory"
        | "grep_search"
        | "glob"
        | "search_file_content" => CallResult::exact(failed, text),
        // Where a long output is cut depends on the length of the process id and of any note.
        "run_shell_command" if raw.starts_with(CUT) && !display.word().is_empty() => {
            command(failed, text, &display.raw())
        }
        "run_shell_command" => command(failed, text, text),
        _ => CallResult::masked(failed, text),
    };
    result.size = raw.len() as u64;
    result
}

/// `text` is what the model reads.
fn command(failed: bool, text: &str, output: &str) -> CallResult {
    let trailer = &text[text.floor_char_boundary(text.len().saturating_sub(TRAILER_BYTES))..];
    let start = &text[..text.floor_char_boundary(TRAILER_BYTES)];
    let is_unfinished = UNFINISHED.iter().any(|words| start.contains(words))
        || trailer.contains("\\nSignal: ") && !trailer.contains("\\nSignal: (none)");
    let failed = failed || has_failed(trailer);
    if is_unfinished {
        CallResult::masked(failed, output)
    } else {
        outputs::of_command(failed, output)
    }
}

fn has_failed(trailer: &str) -> bool {
    let code = trailer.rsplit_once("\\nExit Code: ");
    code.is_some_and(|(_, code)| !code.starts_with(['0', '(']))
}

/// A JSON string without a hook's note at its end, or the line that says where a long output was saved.
fn without_additions(json: &str) -> &str {
    let text = json.strip_suffix('"').unwrap_or(json);
    let noted = text.strip_suffix("</hook_context>");
    let text = noted.and_then(|it| it.rsplit_once("\\n\\n<hook_context>")).map_or(text, |it| it.0);
    let cut = text.strip_prefix(CUT).and_then(|it| it.split_once("\\n"));
    cut.map_or(text, |(_, output)| output)
}
