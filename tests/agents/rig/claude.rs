//! Claude Code, and Anthropic's Messages API.

use serde_json::{Value, json};

use super::model::{Asker, Body, Model, Reply, each};
use super::script::{Call, SUBTASK, items};
use super::{Rig, TASK};

pub fn prepare(rig: &mut Rig) {
    rig.argv(&["claude", "-p", TASK, "--allowedTools", "Bash,Edit,Write"]);
    rig.set("ANTHROPIC_BASE_URL", &rig.url());
    rig.set("ANTHROPIC_API_KEY", "made-up-key");
    rig.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    rig.set("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1");
    rig.set("ENABLE_TOOL_SEARCH", "false");
}

pub fn api(model: &mut Model, path: &str, request: &Value) -> Body {
    if path.contains("count_tokens") {
        return Body::Json(json!({"input_tokens": 500}));
    }
    for block in each(&request["messages"]).flat_map(|message| each(&message["content"])) {
        if block["type"] == "tool_result" {
            model.hear(&block["tool_use_id"], &block["content"]);
        }
    }
    let asker = match request["messages"][0].to_string().contains(SUBTASK) {
        _ if each(&request["tools"]).next().is_none() => Asker::Side,
        true => Asker::Subagent,
        false => Asker::Main,
    };
    let (reply, bill) = model.reply(asker, request, true);
    let (blocks, stop_reason): (Vec<Value>, _) = match reply {
        Reply::Text(text) => (vec![json!({"type": "text", "text": text})], "end_turn"),
        Reply::Calls(calls) => {
            let uses = calls.iter().flat_map(|(id, call)| {
                let block = move |(n, (name, input))| json!({"type": "tool_use", "id": format!("toolu_{id}_{n}"), "name": name, "input": input});
                native(call, model, request).into_iter().enumerate().map(block)
            });
            (uses.collect(), "tool_use")
        }
    };
    let usage = |output| {
        json!({"input_tokens": bill.input, "cache_read_input_tokens": bill.cache_read, "cache_creation_input_tokens": bill.cache_write,
               "output_tokens": output, "output_tokens_details": {"thinking_tokens": bill.reasoning.min(output)}})
    };
    let id = format!("msg_{:016}", model.next_number());
    let message = |content: &[Value], stop: Option<&str>, output| {
        json!({"id": id, "type": "message", "role": "assistant", "model": request["model"], "content": content,
               "stop_reason": stop, "usage": usage(output)})
    };
    if request["stream"] != true {
        return Body::Json(message(&blocks, Some(stop_reason), bill.output));
    }
    let mut events = vec![json!({"type": "message_start", "message": message(&[], None, 1)})];
    for (index, mut block) in blocks.into_iter().enumerate() {
        let delta = match block["type"] == "text" {
            true => {
                json!({"type": "text_delta", "text": std::mem::replace(&mut block["text"], "".into())})
            }
            false => {
                json!({"type": "input_json_delta", "partial_json": std::mem::replace(&mut block["input"], json!({})).to_string()})
            }
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage(bill.output)}));
    events.push(json!({"type": "message_stop"}));
    Body::Events(events)
}

/// With the task tools, a plan is one call for each item.
fn native(call: &Call, model: &Model, request: &Value) -> Vec<(String, Value)> {
    let (name, input) = match call {
        Call::Plan(plan, done)
            if each(&request["tools"]).any(|tool| tool["name"] == "TodoWrite") =>
        {
            ("TodoWrite", json!({"todos": items(plan, *done, &["content", "activeForm"])}))
        }
        Call::Plan(plan, done) => {
            let piece = |item: Value| {
                let created =
                    format!(" created successfully: {}", item["subject"].as_str().unwrap());
                match model
                    .results()
                    .find_map(|result| result.strip_prefix("Task #")?.strip_suffix(&created))
                {
                    Some(id) => {
                        ("TaskUpdate".into(), json!({"taskId": id, "status": item["status"]}))
                    }
                    None => (
                        "TaskCreate".into(),
                        json!({"subject": item["subject"], "description": item["subject"]}),
                    ),
                }
            };
            return items(plan, *done, &["subject"]).into_iter().map(piece).collect();
        }
        Call::Read(path) => ("Read", json!({"file_path": path})),
        Call::Shell(command) => ("Bash", json!({"command": command})),
        Call::Write(path, text) => ("Write", json!({"file_path": path, "content": text})),
        Call::Edit(path, old, new) => {
            ("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
        }
        Call::Spawn => {
            ("Agent", json!({"description": "Help", "prompt": SUBTASK, "run_in_background": false}))
        }
        Call::Tool(name, input) => (name.as_str(), input.clone()),
    };
    vec![(name.into(), input)]
}
