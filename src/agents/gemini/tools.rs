//! What each of Gemini CLI's tools does, those of earlier versions included.

use crate::agents::ToolInput;
use crate::kind::Kind;
use crate::rule::event::{Action, Call};

/// `project` is the folder in which Gemini was started.
pub fn call(id: String, tool: String, input: ToolInput<'_>, project: Option<&str>) -> Call {
    let folder = input.folder(project, (tool == "run_shell_command").then_some("dir_path"));
    Call { folder, ..input.call(Some(id), tool, action) }
}

fn action(tool: &str, input: ToolInput<'_>) -> Action {
    match tool {
        "run_shell_command" => input.shell(&["command"]),

        "read_file" => input
            .read(&["file_path", "absolute_path"], &["start_line", "end_line", "offset", "limit"]),
        "read_many_files" => input.search(&["path", "include", "paths"]),
        "list_directory" | "get_internal_docs" => input.search(&["dir_path", "path"]),
        "grep_search" | "search_file_content" | "glob" => {
            input.search(&["pattern", "dir_path", "path", "include_pattern"])
        }
        "google_web_search" => input.search(&["query"]),
        "web_fetch" => input.search(&["prompt", "url"]),
        "list_mcp_resources" | "read_mcp_resource" => input.search(&["uri", "serverName"]),
        "activate_skill" => input.fixed(Kind::Read, "loads instructions", &["name"]),

        "write_file" => input.write("file_path", "content"),
        "replace" => {
            Action::Files(vec![input.edit(input.text(&["file_path"]), "old_string", "new_string")])
        }
        "save_memory" => input.fixed(Kind::Write, "changes its memory file", &[]),

        "write_todos" => input.plan("todos", "description"),
        "tracker_create_task" => Action::NewTask(input.text(&["title", "description"])),
        "tracker_update_task" => input.task_edit("id", &["title", "description", "dependencies"]),
        "tracker_add_dependency" => input.task_edit("taskId", &["dependencyId"]),
        "tracker_get_task" | "tracker_list_tasks" | "tracker_visualize" => Action::ReadPlan,
        "enter_plan_mode" => Action::Aside("enters plan mode"),
        "ask_user" | "exit_plan_mode" => Action::Ask,

        "invoke_agent" | "delegate_to_agent" => Action::Spawn(input.text(&["agent_name"])),
        "codebase_investigator" | "cli_help" | "generalist" => Action::Spawn(tool.into()),
        "list_background_processes" | "read_background_output" => Action::Wait("waits"),
        "update_topic" | "complete_task" => Action::Aside("narrates"),
        _ => input.unknown(),
    }
}
