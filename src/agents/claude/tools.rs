//! What each of Claude Code's tools does, those of earlier versions included.

use crate::agents::ToolInput;
use crate::kind::Kind;
use crate::rule::event::Action;
use crate::shell::{Change, FileChange};

pub fn action(tool: &str, input: ToolInput<'_>) -> Action {
    match tool {
        "Bash" | "Monitor" => input.shell(&["command"]),
        "PowerShell" | "REPL" | "Workflow" => {
            input.fixed(Kind::Run, "runs a script", &["title", "name", "description"])
        }

        "Read" | "NotebookRead" => {
            input.read(&["file_path", "notebook_path"], &["offset", "limit", "pages"])
        }
        "Grep" | "Glob" => {
            input.search(&["pattern", "path", "glob", "type", "output_mode", "offset"])
        }
        "LS" => input.search(&["path"]),
        "LSP" => input.search(&["operation", "filePath", "line", "character"]),
        "WebFetch" => input.search(&["url", "offset"]),
        "WebSearch" | "ToolSearch" | "MCPSearch" => input.search(&["query"]),
        "ListMcpResourcesTool" | "ReadMcpResourceTool" => input.search(&["server", "uri"]),
        "Skill" | "SlashCommand" => {
            input.fixed(Kind::Read, "loads instructions", &["skill", "command"])
        }

        "Write" => input.write("file_path", "content"),
        "Edit" => {
            Action::Files(vec![input.edit(input.text(&["file_path"]), "old_string", "new_string")])
        }
        "MultiEdit" => {
            let edit = |edit: ToolInput<'_>| {
                edit.edit(input.text(&["file_path"]), "old_string", "new_string")
            };
            Action::Files(input.list("edits").map(edit).collect())
        }
        "NotebookEdit" => Action::Files(vec![FileChange {
            path: input.text(&["notebook_path"]),
            change: Change::Partial,
        }]),
        "EnterWorktree" | "ExitWorktree" => {
            input.fixed(Kind::Write, "makes or removes a git worktree", &["name", "action"])
        }
        "CronCreate" | "CronDelete" => {
            input.fixed(Kind::Write, "changes a schedule", &["cron", "id"])
        }

        "TodoWrite" => input.plan("todos", "content"),
        "TaskCreate" => Action::NewTask(input.text(&["subject", "description"])),
        "TaskUpdate" => {
            input.task_edit("taskId", &["subject", "description", "addBlocks", "addBlockedBy"])
        }
        "TaskGet" | "TaskList" | "TodoRead" => Action::ReadPlan,
        "EnterPlanMode" => Action::Aside("enters plan mode"),
        "AskUserQuestion" | "ExitPlanMode" | "exit_plan_mode" => Action::Ask,

        "Agent" | "Task" => Action::Spawn(input.text(&["description", "subagent_type"])),
        "SendMessage" | "ListAgents" | "TeamCreate" | "TeamDelete" => {
            Action::Aside("deals with its subagents")
        }
        "TaskStop" | "KillShell" | "KillBash" => Action::Aside("ends a background task of its own"),
        "TaskOutput" | "BashOutput" | "AgentOutputTool" | "ScheduleWakeup" | "Sleep"
        | "WaitForMcpServers" => Action::Wait("waits"),
        "CronList" => Action::Aside("lists its schedules"),
        "ReportFindings"
        | "StructuredOutput"
        | "SendUserMessage"
        | "PushNotification"
        | "DeferredToolPlaceholder" => Action::Aside("narrates"),
        _ => input.unknown(),
    }
}

pub fn schedules(tool: &str) -> bool {
    matches!(tool, "CronCreate" | "ScheduleWakeup")
}
