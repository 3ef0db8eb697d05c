//! Copilot CLI, offline and with a provider of its own.

use std::path::Path;

use serde_json::{Value, json};

use super::model::{Body, Model};
use super::script::{Call, SUBTASK, patch};
use super::{Rig, TASK, chat};

pub fn prepare(rig: &mut Rig) {
    rig.argv(&["copilot", "--allow-all-tools", "--allow-all-paths", "--prompt", TASK]);
    rig.set("COPILOT_OFFLINE", "true");
    rig.set("COPILOT_PROVIDER_BASE_URL", &(rig.url() + "/v1"));
    rig.set("COPILOT_PROVIDER_API_KEY", "made-up-key");
    // Only GPT models get a tool that can replace a file.
    rig.set("COPILOT_MODEL", "gpt-5.4");
    rig.share_cache("COPILOT_CACHE_HOME");
}

pub fn api(model: &mut Model, _path: &str, request: &Value) -> Body {
    let folder = chat::folder(request, "Current working directory: ");
    chat::api(model, request, |call| native(call, &folder))
}

fn native<'a>(call: &'a Call, folder: &Path) -> (&'a str, Value) {
    match call {
        Call::Plan(plan, done) => {
            let row = |(at, item): (usize, &String)| {
                let status = if at < *done { "done" } else { "pending" };
                format!("('step-{at}', '{}', '{status}')", item.replace('\'', "''"))
            };
            let rows = Vec::from_iter(plan.iter().enumerate().map(row)).join(", ");
            let insert = format!("INSERT INTO todos (id, title, status) VALUES {rows}");
            let query =
                format!("DELETE FROM todos; {}", if plan.is_empty() { "" } else { &insert });
            ("sql", json!({"description": "Update the plan", "query": query}))
        }
        Call::Read(path) => ("view", json!({"path": path})),
        Call::Shell(command) => ("bash", json!({"command": command, "description": "Run it"})),
        Call::Write(path, _) if folder.join(path).exists() => {
            let anew =
                patch(call).replacen("*** Add", &format!("*** Delete File: {path}\n*** Add"), 1);
            ("apply_patch", json!({"input": anew}))
        }
        Call::Write(..) | Call::Edit(..) => ("apply_patch", json!({"input": patch(call)})),
        Call::Spawn => (
            "task",
            json!({"description": "Help", "prompt": SUBTASK, "agent_type": "general-purpose", "name": "helper", "mode": "sync"}),
        ),
        Call::Tool(name, args) => (name, args.clone()),
    }
}
