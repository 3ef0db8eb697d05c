//! What each of Copilot CLI's tools does, those of earlier versions included.

use super::sql;
use crate::agents::ToolInput;
use crate::json::Json;
use crate::kind::Kind;
use crate::rule::event::{Action, Call};
use crate::rule::mcp;
use crate::shell::{Change, patch_changes};

/// Hooks are given Claude Code's name for a tool, where it has one.
pub fn own_name(name: &str, input: Json<'_>) -> String {
    let own = match name {
        "Bash" => "bash",
        "Read" => "view",
        "Write" => "create",
        "Edit" if input.get("path").exists() => "edit",
        "Edit" => "apply_patch",
        "Grep" => "grep",
        "Glob" => "glob",
        "WebFetch" => "web_fetch",
        "WebSearch" => "web_search",
        "Agent" | "Task" => "task",
        "AskUserQuestion" => "ask_user",
        "TodoWrite" => "update_todo",
        "Skill" => "skill",
        own => own,
    };
    own.into()
}

pub fn call(id: String, tool: String, input: ToolInput<'_>) -> Call {
    input.call(Some(id), tool, action)
}

fn action(tool: &str, input: ToolInput<'_>) -> Action {
    match tool {
        "bash" => input.shell(&["command"]),
        "powershell" => input.fixed(Kind::Run, "runs a script", &["description"]),
        "write_bash" | "write_powershell" => {
            input.fixed(Kind::Run, "types into a running command", &["shellId"])
        }

        "view" | "show_file" => input.read(&["path"], &["view_range"]),
        "grep" | "rg" | "glob" => {
            input.search(&["pattern", "paths", "path", "glob", "type", "output_mode"])
        }
        "lsp" => input.search(&["operation", "file", "line", "character"]),
        "web_fetch" => input.search(&["url", "start_index"]),
        "web_search" | "session_store_sql" | "tool_search_tool" | "tool_search_tool_regex" => {
            input.search(&["query", "pattern"])
        }
        "skill" | "fetch_copilot_cli_documentation" | "read_memories" => {
            input.fixed(Kind::Read, "loads instructions", &["skill"])
        }

        "create" => input.write("path", "file_text"),
        "edit" | "str_replace" => {
            Action::Files(vec![input.edit(input.text(&["path"]), "old_str", "new_str")])
        }
        "apply_patch" => {
            patch(&input.json.string().unwrap_or_else(|| input.text(&["input", "patch"])))
        }
        "store_memory" | "vote_memory" => input.fixed(Kind::Write, "changes its memory", &[]),
        "manage_schedule" => match input.json.get("action").word() {
            b"list" => Action::Aside("lists its schedules"),
            b"wakeup" => Action::Wait("waits"),
            _ => input.fixed(Kind::Write, "changes a schedule", &["action"]),
        },

        "sql" => sql::action(&input.text(&["query"])).unwrap_or_else(|| input.unknown()),
        "update_todo" => input.fixed(Kind::Plan, "sets the plan", &[]),
        "ask_user" | "exit_plan_mode" => Action::Ask,

        "task" | "search_code_subagent" => {
            Action::Spawn(input.text(&["description", "agent_type"]))
        }
        "write_agent" | "list_agents" | "send_inbox" => Action::Aside("deals with its subagents"),
        "stop_bash" | "stop_powershell" => Action::Aside("ends a background task of its own"),
        "read_bash" | "list_bash" | "read_powershell" | "list_powershell" | "read_agent"
        | "read_inbox" => Action::Wait("waits"),
        "report_intent" | "task_complete" => Action::Aside("narrates"),
        _ => match mcp_name(tool).and_then(|name| mcp::kind(&name)) {
            Some((Kind::Read, reason)) => input.fixed(Kind::Read, reason, &[]),
            _ => input.unknown(),
        },
    }
}

/// A file that exists cannot be added, so to rewrite one a patch deletes it first.
fn patch(text: &str) -> Action {
    let mut changes = patch_changes(text);
    changes.dedup_by(|next, first| {
        let is_rewrite = first.change == Change::Delete && first.path == next.path;
        if is_rewrite {
            std::mem::swap(first, next);
        }
        is_rewrite
    });
    Action::Files(changes)
}

/// The name as other agents join it. Copilot puts a dash after the server's name, which may have dashes itself.
fn mcp_name(tool: &str) -> Option<String> {
    let dash =
        tool.find('_').map_or(tool.find('-'), |end| tool[..end].rfind('-').or(tool.find('-')))?;
    Some(format!("{}__{}", &tool[..dash], &tool[dash + 1..]))
}
