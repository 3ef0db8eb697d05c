//! Qwen Code's chat files, which look much like Claude Code's.

use serde_json::{Value, json};

use super::*;

fn record(second: i64, kind: &str, more: Value) -> Value {
    let mut record = json!({"uuid": format!("{kind}-{second}"), "sessionId": "one", "timestamp": at(second), "type": kind, "cwd": "/src/app"});
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record
}

/// As Gemini's API counts: the output leaves out the reasoning.
fn request(second: i64, subagent: Option<&str>) -> Value {
    let event = json!({
        "event.name": "qwen-code.api_response", "model": "qwen3-coder-plus", "subagent_id": subagent, "input_token_count": 100,
        "cached_content_token_count": 60, "output_token_count": second, "thoughts_token_count": 5, "total_token_count": 105 + second,
    });
    record(
        second,
        "system",
        json!({"subtype": "ui_telemetry", "systemPayload": {"uiEvent": event}}),
    )
}

fn reply(second: i64, tool: &str, args: Value) -> Value {
    let usage = json!({
        "promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": second,
        "thoughtsTokenCount": 5, "totalTokenCount": 105 + second,
    });
    let parts =
        json!([{"functionCall": {"id": format!("call-{second}"), "name": tool, "args": args}}]);
    record(second, "assistant", json!({"message": {"parts": parts}, "usageMetadata": usage}))
}

#[test]
fn each_request_counts_once_with_or_without_a_reply() {
    let sandbox = Sandbox::new();
    let save = |name: &str, records: &[Value]| {
        sandbox.write(sandbox.home.join(".qwen/projects/app").join(name), jsonl(records))
    };
    let mut of_subagent =
        reply(4, "write_file", json!({"file_path": "/src/app/a.py", "content": ""}));
    (of_subagent["agentId"], of_subagent["isSidechain"]) = ("sub".into(), true.into());
    save("subagents/one/agent-sub.jsonl", &[of_subagent]);
    let chat = save(
        "chats/one.jsonl",
        &[
            record(0, "user", json!({"message": {"parts": [{"text": "Fix it"}]}})),
            request(1, None),
            request(2, None),
            reply(1, "tool_call", json!({"name": "mcp__tracker__get_issue", "arguments": {}})),
            request(4, Some("sub")),
            request(8, Some("has-no-file")),
        ],
    );
    for stats in [
        stats(&sandbox, &["--history"])["sessions"][0].clone(),
        stats(&sandbox, &[chat.to_str().unwrap()]),
    ] {
        assert_eq!((tokens(&stats), steps(&stats)), ([160, 240, 0, 35], [0, 0, 1, 1, 0, 0]));
        assert_eq!(stats["agent"], "qwen");
    }
}
