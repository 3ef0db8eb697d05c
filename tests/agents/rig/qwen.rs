//! Qwen Code, with a provider that is compatible with OpenAI.

use std::path::Path;

use serde_json::{Value, json};

use super::model::{Body, Model};
use super::script::{Call, SUBTASK, items};
use super::{Rig, TASK, chat};

pub fn prepare(rig: &mut Rig) {
    rig.argv(&["qwen", "--approval-mode", "yolo", "--prompt", TASK]);
    rig.set("OPENAI_BASE_URL", &(rig.url() + "/v1"));
    rig.set("OPENAI_API_KEY", "made-up-key");
    rig.set("OPENAI_MODEL", "scripted");
    rig.share_cache("NODE_COMPILE_CACHE");
    let settings = json!({
        "general": {"enableAutoUpdate": false},
        "privacy": {"usageStatisticsEnabled": false},
        "security": {"auth": {"selectedType": "openai"}},
        "tools": {"todoWrite": {"enabled": true}},
        // These would otherwise take the script's replies.
        "ui": {"enableFollowupSuggestions": false},
        "memory": {"enableManagedAutoMemory": false},
    });
    rig.write_home(".qwen/settings.json", &settings.to_string());
}

pub fn api(model: &mut Model, _path: &str, request: &Value) -> Body {
    let folder = chat::folder(request, "currently working in the directory: ");
    let number = model.next_number();
    chat::api(model, request, |call| native(call, &folder, number))
}

/// Its file tools take only absolute paths.
fn native<'a>(call: &'a Call, folder: &Path, number: u64) -> (&'a str, Value) {
    match call {
        Call::Plan(plan, done) => {
            let mut todos = items(plan, *done, &["content"]);
            todos.iter_mut().zip(1..).for_each(|(todo, id)| todo["id"] = format!("{id}").into());
            ("todo_write", json!({"todos": todos}))
        }
        Call::Read(path) => ("read_file", json!({"file_path": folder.join(path)})),
        // It ends a run by itself at the fifth call in a row whose arguments are all the same.
        Call::Shell(command) => (
            "run_shell_command",
            json!({"command": command, "description": format!("Step {number}")}),
        ),
        Call::Write(path, text) => {
            ("write_file", json!({"file_path": folder.join(path), "content": text}))
        }
        Call::Edit(path, old, new) => {
            ("edit", json!({"file_path": folder.join(path), "old_string": old, "new_string": new}))
        }
        Call::Spawn => (
            "agent",
            json!({"description": "Help", "prompt": SUBTASK, "subagent_type": "general-purpose", "run_in_background": false}),
        ),
        Call::Tool(name, args) => (name, args.clone()),
    }
}
