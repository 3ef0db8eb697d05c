//! What each of opencode's tools does, those of earlier versions included.

use crate::agents::transcript::CallEnd;
use crate::agents::{ToolInput, outputs};
use crate::json::Json;
use crate::kind::Kind;
use crate::rule::event::{Action, Call};
use crate::rule::messages::refusal_in;
use crate::rule::result::CallResult;
use crate::shell::patch_changes;

/// Tools whose output is a file's contents or the like, in which every number matters.
const EXACT: [&str; 5] = ["read", "glob", "grep", "list", "lsp"];

pub fn new_call(id: Option<String>, tool: &str, input: ToolInput<'_>) -> Call {
    Call { folder: input.json.get("workdir").string(), ..input.call(id, tool.into(), action) }
}

/// How a call ended. `state` has its `error`, or its `output` and `metadata`.
pub fn end(tool: &str, state: Json<'_>) -> CallEnd {
    if let Some(error) = state.get("error").str() {
        return match refusal_in(&error) {
            Some(refusal) => CallEnd::Refused(refusal),
            None if is_invalid(&error) => CallEnd::Invalid(CallResult::masked(true, &error)),
            None if is_denial(&error) => CallEnd::Denied,
            None if error == "Tool execution aborted" => CallEnd::Ran(None),
            None => CallEnd::Ran(Some(CallResult::masked(true, &error))),
        };
    }
    let (output, metadata) = (state.get("output"), state.get("metadata"));
    let mut text = output.raw();
    // A long output names the file that holds all of it, which is another each time.
    if let Some(path) = metadata.get("outputPath").string() {
        text = text.replace(&path, "").into();
    }
    let failed = metadata.get("exit").exists() && metadata.get("exit").number() != Some(0);
    if tool == "bash" && output.exists() && metadata.get("exit").number().is_some() {
        return CallEnd::Ran(Some(outputs::of_command(failed, &text)));
    }
    let hash = if EXACT.contains(&tool) { CallResult::exact } else { CallResult::masked };
    CallEnd::Ran(output.exists().then(|| hash(failed, &text)))
}

fn action(tool: &str, input: ToolInput<'_>) -> Action {
    match tool {
        "bash" => input.shell(&["command"]),

        "read" => input.read(&["filePath"], &["offset", "limit"]),
        "glob" | "grep" => input.search(&["pattern", "path", "include"]),
        "list" => input.search(&["path"]),
        "lsp" => input.search(&["operation", "filePath", "line", "character", "query"]),
        "webfetch" => input.search(&["url"]),
        "websearch" | "codesearch" => input.search(&["query"]),
        "list_mcp_resources" | "list_mcp_resource_templates" | "read_mcp_resource" => {
            input.search(&["server", "uri"])
        }
        "skill" => input.fixed(Kind::Read, "loads instructions", &["name"]),

        "write" => input.write("filePath", "content"),
        "edit" => {
            Action::Files(vec![input.edit(input.text(&["filePath"]), "oldString", "newString")])
        }
        "multiedit" => {
            let edit = |edit: ToolInput<'_>| {
                edit.edit(input.text(&["filePath"]), "oldString", "newString")
            };
            Action::Files(input.list("edits").map(edit).collect())
        }
        "apply_patch" | "patch" => Action::Files(patch_changes(&input.text(&["patchText"]))),

        "todowrite" => input.plan("todos", "content"),
        "todoread" => Action::ReadPlan,
        "question" | "plan_enter" | "plan_exit" => Action::Ask,

        "task" => Action::Spawn(input.text(&["description", "subagent_type"])),
        "task_status" | "background_output" => Action::Wait("polls a background task"),
        // Kilo's own.
        "background_process" => match input.json.get("action").word() {
            b"start" => input.shell(&["command"]),
            b"list" | b"status" | b"logs" => Action::Wait("polls a background task"),
            _ => input.fixed(Kind::Run, "stops or restarts a background task", &["id"]),
        },
        "schedule_wakeup" | "board_read" => Action::Wait("waits for a time, or for other agents"),
        "board_post" | "cancel_wakeup" | "suggest" => Action::Aside("narrates"),
        "kilo_local_recall" | "kilo_memory_recall" | "semantic_search" | "codebase_search" => {
            input.search(&["query", "sessionID"])
        }

        "invalid" => Action::Aside("stands in for a malformed call"),
        "StructuredOutput" => Action::Aside("narrates"),
        _ => input.unknown(),
    }
}

/// Whether a tool's error says that opencode's own permissions, or the user, kept it from running.
fn is_denial(error: &str) -> bool {
    ["The user has specified a rule", "The user rejected permission", "The user dismissed"]
        .iter()
        .any(|start| error.starts_with(start))
}

/// Whether a call was rejected before any hook. opencode turns such a call into one of `invalid`, and Kilo does not.
fn is_invalid(error: &str) -> bool {
    ["Model tried to call unavailable tool", "Invalid input for tool"]
        .iter()
        .any(|start| error.starts_with(start))
}
