//! What each of Codex's tools does, by its name in hooks or in transcripts.

use crate::agents::ToolInput;
use crate::json::Json;
use crate::kind::Kind;
use crate::rule::event::{Action, Call};
use crate::shell::patch_changes;

/// What Codex puts before a hook's refusal.
pub const BLOCKED: &str = " blocked by PreToolUse hook: ";

/// Hooks join these to a tool's name with nothing between.
const NAMESPACES: &[&str] =
    &["collaboration", "multi_agent_v1", "clock", "functions", "goals", "message_user", "web"];

/// A patch is in the field `command` or `input`.
pub fn action(tool: &str, input: Json<'_>) -> Action {
    let input = ToolInput::new(input);
    let bare = NAMESPACES
        .iter()
        .find_map(|space| tool.strip_prefix(space))
        .map(|name| name.trim_start_matches(['.', '_']));
    match bare.unwrap_or(tool) {
        "Bash" | "exec_command" | "shell_command" | "shell" | "local_shell" => {
            let words: Option<Vec<String>> =
                serde_json::from_str(&input.json.get("command").raw()).ok();
            let joined =
                words.and_then(|words| shlex::try_join(words.iter().map(String::as_str)).ok());
            joined.map_or_else(|| input.shell(&["command", "cmd"]), Action::Shell)
        }
        "write_stdin" if input.text(&["chars"]).is_empty() => Action::Wait("waits"),
        "write_stdin" => input.fixed(Kind::Run, "types into a running program", &[]),
        "apply_patch" => Action::Files(patch_changes(&input.text(&["command", "input", "patch"]))),
        "update_plan" => input.plan("plan", "step"),

        "view_image" | "read_file" => input.read(&["path", "file_path"], &["offset", "limit"]),
        "list_dir" | "grep_files" => input.search(&["pattern", "path", "dir_path", "include"]),
        "search" | "tool_search" => input.search(&["query"]),
        "run" if tool.starts_with("web") => {
            input.search(&["query", "search_query", "open", "find", "click"])
        }
        "list_mcp_resources" | "list_mcp_resource_templates" | "read_mcp_resource" => {
            input.search(&["server", "uri"])
        }

        "request_user_input" => Action::Ask,
        "request_permissions" | "request_user_input_async" => {
            Action::Aside("asks a person, and goes on")
        }
        "send_message_to_user_async" | "send_user_message_async" => Action::Aside("narrates"),
        "spawn_agent" => Action::Spawn(input.text(&["task_name", "agent_type"])),
        "followup_task" | "send_message" | "send_input" | "interrupt_agent" | "close_agent"
        | "resume_agent" | "list_agents" | "list_agent_models" => {
            Action::Aside("deals with its subagents")
        }
        "wait" | "wait_agent" | "sleep" | "curr_time" => Action::Wait("waits"),
        "get_goal" | "create_goal" | "update_goal" => Action::Aside("keeps track of its goal"),
        _ => input.unknown(),
    }
}

/// Whether a call's result says that Codex's own policy, a hook or the user kept it from running.
pub fn is_denial(result: &str) -> bool {
    [
        "Rejected(",
        "patch rejected",
        "reject command",
        "rejected by user",
        "blocked by PreToolUse hook",
    ]
    .iter()
    .any(|words| result.contains(words))
}

/// A call under the name that hooks give its tool, so that `[tools]` in the settings fits both.
pub fn new_call(id: Option<String>, tool: &str, input: Json<'_>, plan_mode: bool) -> Call {
    let is_shell = matches!(tool, "exec_command" | "shell_command" | "shell" | "local_shell");
    let call = Call::new(id, if is_shell { "Bash" } else { tool }, action(tool, input));
    Call {
        plan_mode,
        folder: input.get("workdir").string(),
        ..ToolInput::new(input).complete(call)
    }
}
