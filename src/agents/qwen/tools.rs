//! What each of Qwen Code's tools does, those of earlier versions included.

use crate::agents::ToolInput;
use crate::kind::Kind;
use crate::rule::event::{Action, Call};
use crate::shell::{Change, FileChange};

/// `project` is the folder in which it works.
pub fn call(id: String, tool: String, input: ToolInput<'_>, project: Option<&str>) -> Call {
    // The model calls a tool that it has searched for through this one. Hooks are given the inner call.
    let (tool, input) = match input.json.get("name").string().filter(|_| tool == "tool_call") {
        Some(inner) => (inner, ToolInput { json: input.json.get("arguments"), ..input }),
        None => (tool, input),
    };
    let folder = input.folder(project, (tool == "run_shell_command").then_some("directory"));
    Call { folder, ..input.call(Some(id), tool, action) }
}

pub fn schedules(tool: &str) -> bool {
    matches!(tool, "cron_create" | "loop_wakeup")
}

fn action(tool: &str, input: ToolInput<'_>) -> Action {
    match tool {
        "run_shell_command" | "monitor" => input.shell(&["command"]),
        "workflow" => input.fixed(Kind::Run, "runs a script", &["name", "description"]),
        "exec" | "tool_call" => Action::Aside("calls other tools, each of which is a step"),

        "read_file" | "zoom_image" | "display_image" => {
            input.read(&["file_path", "absolute_path"], &["offset", "limit", "pages"])
        }
        "read_many_files" => input.search(&["path", "paths"]),
        "list_directory" => input.search(&["path"]),
        "grep_search" | "search_file_content" | "glob" => {
            input.search(&["pattern", "path", "glob"])
        }
        "lsp" => input.search(&["operation", "filePath", "line", "character"]),
        "web_fetch" => input.search(&["url"]),
        "web_search" | "tool_search" => input.search(&["query"]),
        "read_mcp_resource" => input.search(&["uri"]),
        "skill" => input.fixed(Kind::Read, "loads instructions", &["skill"]),

        "write_file" => input.write("file_path", "content"),
        "edit" | "replace" => {
            Action::Files(vec![input.edit(input.text(&["file_path"]), "old_string", "new_string")])
        }
        "notebook_edit" => Action::Files(vec![FileChange {
            path: input.text(&["notebook_path"]),
            change: Change::Partial,
        }]),
        "save_memory" => input.fixed(Kind::Write, "changes its memory file", &[]),
        "image_gen" | "artifact" => input.fixed(Kind::Write, "makes a picture or a page", &[]),
        "enter_worktree" | "exit_worktree" => {
            input.fixed(Kind::Write, "makes or removes a git worktree", &["name", "action"])
        }
        "cron_create" | "cron_delete" => {
            input.fixed(Kind::Write, "changes a schedule", &["cron", "id"])
        }

        "todo_write" => input.plan("todos", "content"),
        "task_create" => Action::NewTask(input.text(&["subject", "description"])),
        "task_update" => {
            input.task_edit("taskId", &["subject", "description", "addBlocks", "addBlockedBy"])
        }
        "task_list" | "get_goal" => Action::ReadPlan,
        "enter_plan_mode" => Action::Aside("enters plan mode"),
        "ask_user_question" | "exit_plan_mode" | "propose_goal" => Action::Ask,

        "agent" | "task" | "create_sub_session" => {
            Action::Spawn(input.text(&["description", "subagent_type"]))
        }
        "send_message" | "list_agents" | "team_create" | "team_delete" | "team_plan_approval"
        | "request_shutdown" => Action::Aside("deals with its subagents"),
        "task_stop" => Action::Aside("ends a background task of its own"),
        "loop_wakeup" => Action::Wait("waits"),
        "cron_list" => Action::Aside("lists its schedules"),
        "update_goal" | "structured_output" | "report_findings" | "record_artifact"
        | "record_source" => Action::Aside("narrates"),
        _ => input.unknown(),
    }
}
