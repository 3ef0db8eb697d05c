//! What each of opencode's tools does, those of earlier versions included.

use crate::agents::ToolInput;
use crate::kind::Kind;
use crate::rule::event::Action;
use crate::shell::patch_changes;

pub fn action(tool: &str, input: ToolInput<'_>) -> Action {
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
        "invalid" => Action::Aside("stands in for a malformed call"),
        "StructuredOutput" => Action::Aside("narrates"),
        _ => input.unknown(),
    }
}

/// Whether a tool's error says that opencode's own permissions, or the user, kept it from running.
pub fn is_denial(error: &str) -> bool {
    ["The user has specified a rule", "The user rejected permission", "The user dismissed"]
        .iter()
        .any(|start| error.starts_with(start))
}
