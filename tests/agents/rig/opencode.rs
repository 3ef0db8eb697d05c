//! opencode, and OpenAI's Chat Completions API.

use serde_json::{Value, json};

use super::model::{Asker, Body, Model, Reply, each};
use super::script::{Call, SUBTASK, items};
use super::{Rig, TASK};

pub fn prepare(rig: &mut Rig) {
    rig.argv(&["opencode", "run", TASK]);
    rig.set("OPENCODE_DISABLE_AUTOUPDATE", "1");
    rig.set("OPENCODE_DISABLE_MODELS_FETCH", "1");
    // With a plugin it first tries an npm install, which the scripted server's 404 cuts short.
    rig.set("npm_config_registry", &rig.url());
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": rig.url() + "/v1", "apiKey": "made-up-key"},
        "models": {"model": {"tool_call": true, "limit": {"context": 400_000, "output": 8000}}},
    });
    let settings =
        json!({"model": "scripted/model", "share": "disabled", "provider": {"scripted": provider}});
    rig.write_home(".config/opencode/opencode.json", &settings.to_string());
}

pub fn api(model: &mut Model, _path: &str, request: &Value) -> Body {
    let from = |role: &'static str| {
        each(&request["messages"]).filter(move |message| message["role"] == role)
    };
    from("tool").for_each(|message| model.hear(&message["tool_call_id"], &message["content"]));
    let asker = match from("user").take(1).any(|message| message.to_string().contains(SUBTASK)) {
        _ if each(&request["tools"]).next().is_none() => Asker::Side,
        true => Asker::Subagent,
        false => Asker::Main,
    };
    let (reply, bill) = model.reply(asker, request, false);
    let (message, finish) = match reply {
        Reply::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Reply::Calls(calls) => {
            let calls: Vec<Value> = calls
                .iter()
                .enumerate()
                .map(|(index, (id, call))| native(index, id, call))
                .collect();
            (json!({"role": "assistant", "tool_calls": calls}), "tool_calls")
        }
    };
    let prompt = bill.input + bill.cache_read;
    let usage = json!({
        "prompt_tokens": prompt, "completion_tokens": bill.output, "total_tokens": prompt + bill.output,
        "prompt_tokens_details": {"cached_tokens": bill.cache_read}, "completion_tokens_details": {"reasoning_tokens": bill.reasoning},
    });
    let streams = request["stream"] == true;
    let choice = json!({"index": 0, if streams { "delta" } else { "message" }: message, "finish_reason": finish});
    let response = json!({"id": "scripted", "created": 0, "model": request["model"], "choices": [choice], "usage": usage});
    if streams { Body::Events(vec![response, "[DONE]".into()]) } else { Body::Json(response) }
}

fn native(index: usize, id: &str, call: &Call) -> Value {
    let (name, args) = match call {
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
    };
    json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": args.to_string()}})
}
