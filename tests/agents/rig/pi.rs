//! pi, which has no plan tool and no subagents.

use serde_json::{Value, json};

use super::model::{Body, Model};
use super::script::{Call, Turn, shell};
use super::{Rig, TASK, chat};

pub fn prepare(rig: &mut Rig) {
    rig.argv(&["pi", "--model", "scripted/model", "--print", TASK]);
    rig.set("PI_OFFLINE", "1");
    let provider = json!({
        "baseUrl": rig.url() + "/v1", "api": "openai-completions", "apiKey": "made-up-key",
        "models": [{"id": "model", "contextWindow": 400_000}],
    });
    rig.write_home(
        ".pi/agent/models.json",
        &json!({"providers": {"scripted": provider}}).to_string(),
    );
    // Its plan is a file, which is no change to the project.
    rig.sandbox.write(".git/info/exclude", "task_plan.md\n");
}

/// The agent does a subagent's work itself, after a call that stands in for starting one.
pub fn without_subagents(script: Vec<Turn>) -> Vec<Turn> {
    let flatten = |turn| match turn {
        Turn::Delegate(turns) => [vec![shell("pwd")], turns].concat(),
        turn => vec![turn],
    };
    script.into_iter().flat_map(flatten).collect()
}

pub fn api(model: &mut Model, _path: &str, request: &Value) -> Body {
    chat::api(model, request, native)
}

fn native(call: &Call) -> (&str, Value) {
    match call {
        Call::Plan(items, done) => {
            let line = |(at, item)| format!("- [{}] {item}\n", if at < *done { 'x' } else { ' ' });
            let content: String = items.iter().enumerate().map(line).collect();
            ("write", json!({"path": "task_plan.md", "content": content}))
        }
        Call::Read(path) => ("read", json!({"path": path})),
        Call::Shell(command) => ("bash", json!({"command": command})),
        Call::Write(path, text) => ("write", json!({"path": path, "content": text})),
        Call::Edit(path, old, new) => {
            ("edit", json!({"path": path, "edits": [{"oldText": old, "newText": new}]}))
        }
        Call::Spawn => unreachable!("it has no subagents"),
        Call::Tool(name, args) => (name, args.clone()),
    }
}
