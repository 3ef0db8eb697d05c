//! OpenAI's Chat Completions API, which several agents speak.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::model::{Asker, Body, Model, Reply, each};
use super::script::{Call, SUBTASK};

/// `native` gives a call the agent's own name and arguments.
pub fn api(model: &mut Model, request: &Value, native: impl Fn(&Call) -> (&str, Value)) -> Body {
    let from = |role: &'static str| {
        each(&request["messages"]).filter(move |message| message["role"] == role)
    };
    from("tool").for_each(|message| model.hear(&message["tool_call_id"], &message["content"]));
    let asker = match from("user").take(2).any(|message| message.to_string().contains(SUBTASK)) {
        _ if each(&request["tools"]).next().is_none() => Asker::Side,
        true => Asker::Subagent,
        false => Asker::Main,
    };
    let (reply, bill) = model.reply(asker, request, false);
    let (message, finish) = match reply {
        Reply::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Reply::Calls(calls) => {
            let call = |(index, (id, call)): (usize, &(String, Call))| {
                let (name, args) = native(call);
                json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": args.to_string()}})
            };
            let calls: Vec<Value> = calls.iter().enumerate().map(call).collect();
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
    let response = json!({"id": format!("reply{}", model.next_number()), "created": 0, "model": request["model"], "choices": [choice], "usage": usage});
    if streams { Body::Events(vec![response, "[DONE]".into()]) } else { Body::Json(response) }
}

/// The agent's working folder. As a real model does, this reads it from the request, where it follows `label`.
pub fn folder(request: &Value, label: &str) -> PathBuf {
    let text = request["messages"].to_string();
    let rest = text.split_once(label).map(|it| it.1).unwrap_or_default();
    rest.split('\\').next().unwrap_or_default().into()
}
