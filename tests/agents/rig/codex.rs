//! Codex, and OpenAI's Responses API. The default model calls tools from JavaScript; `-m gpt-5.5` calls them directly.

use serde_json::{Value, json};

use super::model::{Asker, Body, Model, Reply, each};
use super::script::{Call, SUBTASK, items, patch};
use super::{Rig, TASK};

pub fn prepare(rig: &mut Rig) {
    rig.argv(&["codex", "exec", TASK]);
    rig.set("SCRIPTED_KEY", "made-up-key");
    let settings = format!(
        r#"approval_policy = "never"
sandbox_mode = "workspace-write"
model_provider = "scripted"
model_providers.scripted = {{ name = "scripted", base_url = "{}/v1", env_key = "SCRIPTED_KEY", wire_api = "responses" }}
tools.update_plan.enabled = true
features.plugins = false
analytics.enabled = false
check_for_update_on_startup = false
"#,
        rig.url()
    );
    rig.write_home(".codex/config.toml", &settings);
}

pub fn api(model: &mut Model, _path: &str, request: &Value) -> Body {
    for item in each(&request["input"]).filter(|item| !item["output"].is_null()) {
        model.hear(&item["call_id"], &item["output"]);
    }
    let groups = each(&request["input"])
        .flat_map(|item| each(&item["tools"]))
        .chain(each(&request["tools"]));
    let tools: Vec<&Value> =
        groups.flat_map(|group| each(&group["tools"]).chain([group])).collect();
    let about = request["client_metadata"]["x-codex-turn-metadata"].as_str().unwrap_or("{}");
    let about: Value = serde_json::from_str(about).unwrap();
    let asker = match (about["request_kind"].as_str(), about["thread_source"].as_str()) {
        _ if tools.is_empty() => Asker::Side,
        // codex-acp asks for a title, in a conversation of its own.
        _ if request["input"].to_string().contains("User's first message:") => Asker::Side,
        (None | Some("turn"), None | Some("user")) => Asker::Main,
        (None | Some("turn"), Some("subagent")) => Asker::Subagent,
        _ => Asker::Side,
    };
    let scripted = tools.iter().any(|tool| tool["name"] == "exec");
    let (reply, bill) = model.reply(asker, request, true);
    let output = match reply {
        Reply::Text(text) => vec![
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}),
        ],
        Reply::Calls(calls) => {
            calls.iter().flat_map(|(id, call)| native(id, call, scripted)).collect()
        }
    };
    let input = bill.input + bill.cache_read + bill.cache_write;
    let usage = json!({
        "input_tokens": input, "output_tokens": bill.output, "total_tokens": input + bill.output,
        "input_tokens_details": {"cached_tokens": bill.cache_read, "cache_write_tokens": bill.cache_write},
        "output_tokens_details": {"reasoning_tokens": bill.reasoning},
    });
    let id = format!("resp_{:016}", model.next_number());
    let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
    events.extend(
        output.iter().map(|item| json!({"type": "response.output_item.done", "item": item})),
    );
    events.push(json!({"type": "response.completed", "response": {"id": id, "usage": usage}}));
    Body::Events(events)
}

fn native(id: &str, call: &Call, scripted: bool) -> Vec<Value> {
    let in_namespace = |id: &str, namespace: &str, name: &str, input: &Value| json!({"type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": input.to_string()});
    let (name, input) = match call {
        Call::Plan(plan, done) => ("update_plan", json!({"plan": items(plan, *done, &["step"])})),
        Call::Read(path) => ("exec_command", json!({"cmd": format!("cat '{path}'")})),
        Call::Shell(command) => ("exec_command", json!({"cmd": command})),
        Call::Write(..) | Call::Edit(..) => ("apply_patch", patch(call).into()),
        Call::Spawn => {
            return vec![
                in_namespace(
                    id,
                    "collaboration",
                    "spawn_agent",
                    &json!({"task_name": id, "message": SUBTASK}),
                ),
                in_namespace(
                    &format!("{id}_wait"),
                    "collaboration",
                    "wait_agent",
                    &json!({"timeout_ms": 60_000}),
                ),
            ];
        }
        Call::Tool(name, input) => match name.split_once('.') {
            Some((namespace, name)) => return vec![in_namespace(id, namespace, name, input)],
            None => (name.as_str(), input.clone()),
        },
    };
    vec![match input {
        _ if scripted && name != "exec" => {
            json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": format!("text(await tools.{name}({input}));")})
        }
        Value::String(text) => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": text})
        }
        _ => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})
        }
    }]
}
