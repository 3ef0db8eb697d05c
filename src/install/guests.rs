//! Programs that run hooks which were installed for another agent: VS Code's own agent, Cursor, and Copilot CLI
//! with a project's settings for Claude Code. Their tools are not that agent's, so nothing of theirs is judged.

use serde_json::json;

use crate::agents::{self, Agent};
use crate::config::path_variable;
use crate::json::{Document, Json};
use crate::rule::command::Command;

#[derive(Clone, Copy, PartialEq)]
enum Guest {
    VsCode,
    Cursor,
    CopilotCli,
}

impl Guest {
    /// Each is told by several signs, since taking the agent itself for a guest would leave it ungoverned.
    fn of(agent: &str, payload: Json<'_>) -> Option<Self> {
        if payload.get("cursor_version").exists() {
            return Some(Self::Cursor);
        }
        let has = |key| payload.get(key).exists();
        let is_set = |variable| path_variable(variable).is_some();
        let transcript = payload.get("transcript_path").text();
        match agent {
            _ if !has("timestamp") => None,
            "claude" if has("permission_mode") || transcript.contains("/projects/") => None,
            "claude" if is_set("COPILOT_CLI") => Some(Self::CopilotCli),
            "claude" => Some(Self::VsCode),
            "copilot" if is_set("COPILOT_CLI") || transcript.ends_with("/events.jsonl") => None,
            "copilot" if has("transcript_path") || has("tool_use_id") || is_set("VSCODE_PID") => {
                Some(Self::VsCode)
            }
            _ => None,
        }
    }
}

/// What the hook prints, if a guest has started it. A prompt for `gov` is held back, since it would have no effect.
pub fn reply(agent: &dyn Agent, document: &Document<'_>) -> Option<String> {
    let guest = Guest::of(agent.info().name, document.root())?;
    if Command::parse(&document.root().get("prompt").text()).is_none() {
        return Some(String::new());
    }
    let notice = |title| {
        format!(
            "gov: {title} is not governed, so this prompt would have no effect and is held back"
        )
    };
    let reply = match guest {
        Guest::VsCode => json!({"continue": false, "stopReason": notice("VS Code's own agent")}),
        Guest::Cursor => json!({"continue": false, "user_message": notice("Cursor")}),
        Guest::CopilotCli => {
            let copilot = agents::named("copilot")?;
            if [false, true].into_iter().any(|for_project| super::hooks_run(copilot, for_project)) {
                return Some(String::new());
            }
            copilot.block_prompt(&format!("{}. Run `gov install copilot`", notice("Copilot CLI")))
        }
    };
    Some(reply.to_string())
}
