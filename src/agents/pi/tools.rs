//! What each of pi's tools does, and how a call ended.

use crate::agents::transcript::CallEnd;
use crate::agents::{ToolInput, outputs};
use crate::json::Json;
use crate::rule::event::{Action, Call};
use crate::rule::messages::refusal_in;
use crate::rule::result::CallResult;

/// Tools whose output is a file's contents or the like, in which every number matters.
const EXACT: [&str; 4] = ["read", "grep", "find", "ls"];

pub fn new_call(id: Option<String>, tool: &str, input: ToolInput<'_>) -> Call {
    input.call(id, tool.into(), action)
}

fn action(tool: &str, input: ToolInput<'_>) -> Action {
    match tool {
        "bash" => input.shell(&["command"]),
        "read" => input.read(&["path"], &["offset", "limit"]),
        "grep" | "find" => input.search(&["pattern", "path", "glob"]),
        "ls" => input.search(&["path"]),
        "write" => input.write("path", "content"),
        "edit" => {
            let edit = |edit: ToolInput<'_>| edit.edit(input.text(&["path"]), "oldText", "newText");
            let edits: Vec<_> = input.list("edits").map(edit).collect();
            // Earlier versions took one edit, beside the path.
            Action::Files(if edits.is_empty() { vec![edit(input)] } else { edits })
        }
        "codemode" => Action::Aside("runs a script, whose calls are steps of their own"),
        _ => input.unknown(),
    }
}

/// `result` has `isError`, `content` and `details`, and from the extension also `denied`.
pub fn end(tool: &str, result: Json<'_>) -> CallEnd {
    let failed = result.get("isError").is_true();
    let parts = result.get("content").items();
    let mut text: String = parts.map(|part| part.get("text").or(part.get("data")).text()).collect();
    // A long output names the file that holds all of it, which is another each time.
    if let Some(path) = result.get("details").get("fullOutputPath").string() {
        text = text.replace(&path, "");
    }
    let is_invalid =
        text.starts_with("Validation failed for tool") || text == format!("Tool {tool} not found");
    match refusal_in(&text).filter(|_| failed) {
        Some(refusal) => CallEnd::Refused(refusal),
        None if failed && is_invalid => CallEnd::Invalid(CallResult::masked(true, &text)),
        None if result.get("denied").is_true() => CallEnd::Denied,
        None if tool == "bash" && (!failed || text.contains("Command exited with code")) => {
            CallEnd::Ran(Some(outputs::of_command(failed, &text)))
        }
        None if EXACT.contains(&tool) => CallEnd::Ran(Some(CallResult::exact(failed, &text))),
        None => CallEnd::Ran(Some(CallResult::masked(failed, &text))),
    }
}
