//! opencode, and its fork Kilo.

use serde_json::{Value, json};

use super::model::{Body, Model};
use super::script::{Call, SUBTASK, items};
use super::{Rig, TASK, chat};

pub fn prepare(rig: &mut Rig, name: &str) {
    rig.argv(&[name, "run", TASK]);
    for switch in ["DISABLE_AUTOUPDATE", "DISABLE_MODELS_FETCH"] {
        rig.set(&format!("{}_{switch}", name.to_uppercase()), "1");
    }
    // Kilo would ask before each command.
    if name == "kilo" {
        rig.argv.insert(2, "--auto".into());
    }
    // With a plugin it first tries an npm install, which the scripted server's 404 cuts short.
    rig.set("npm_config_registry", &rig.url());
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": rig.url() + "/v1", "apiKey": "made-up-key"},
        "models": {"model": {"tool_call": true, "limit": {"context": 400_000, "output": 8000}}},
    });
    let settings =
        json!({"model": "scripted/model", "share": "disabled", "provider": {"scripted": provider}});
    rig.write_home(&format!(".config/{name}/{name}.json"), &settings.to_string());
}

pub fn api(model: &mut Model, _path: &str, request: &Value) -> Body {
    chat::api(model, request, native)
}

fn native(call: &Call) -> (&str, Value) {
    match call {
        Call::Plan(plan, done) => {
            let mut todos = items(plan, *done, &["content"]);
            todos.iter_mut().for_each(|todo| todo["priority"] = "high".into());
            ("todowrite", json!({"todos": todos}))
        }
        Call::Read(path) => ("read", json!({"filePath": path})),
        Call::Shell(command) => ("bash", json!({"command": command})),
        Call::Write(path, text) => ("write", json!({"filePath": path, "content": text})),
        Call::Edit(path, old, new) => {
            ("edit", json!({"filePath": path, "oldString": old, "newString": new}))
        }
        Call::Spawn => {
            ("task", json!({"description": "Help", "prompt": SUBTASK, "subagent_type": "general"}))
        }
        Call::Tool(name, args) => (name.as_str(), args.clone()),
    }
}
