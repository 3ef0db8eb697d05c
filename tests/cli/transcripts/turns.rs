//! Turns that an agent starts by itself.

use serde_json::{Value, json};

use super::*;

/// One prompt, and five replies with no call. Before each but the first comes what `go_on` makes.
fn stalls(
    opening: &[Value],
    go_on: impl Fn(i64) -> Vec<Value>,
    reply: impl Fn(i64) -> Value,
) -> Value {
    let mut lines = [opening, &[reply(1)]].concat();
    for second in [10, 20, 30, 40] {
        lines.extend(go_on(second));
        lines.push(reply(second + 1));
    }
    let sandbox = Sandbox::new();
    sandbox.write("one.jsonl", jsonl(&lines));
    let session = stats(&sandbox, &["one.jsonl", "--by", "turn"]);
    let groups = session["groups"].as_array().unwrap();
    let stalls = session["stalls"].as_array().unwrap();
    let in_groups: u64 = groups.iter().map(|it| it["stalls"].as_u64().unwrap()).sum();
    assert_eq!(in_groups, stalls.len() as u64);
    json!([
        groups.len(),
        Value::from_iter(stalls.iter().map(|it| json!([it["repeats"], it["of_turns"]])))
    ])
}

fn four_stalled_turns() -> Value {
    json!([5, [[4, true]]])
}

#[test]
fn a_stop_hook_of_claude_code_starts_turns() {
    let line = |second, role, message| json!({"type": role, "sessionId": "one", "timestamp": at(second), "message": message});
    let user = |second, text| line(second, "user", json!({"content": text}));
    let reply = |second: i64| {
        line(second, "assistant", json!({"id": at(second), "usage": {"output_tokens": 5}}))
    };
    let go_on = |second| vec![user(second, "Stop hook feedback:\nGo on")];
    assert_eq!(stalls(&[user(0, "Fix it")], go_on, reply), four_stalled_turns());
    assert_eq!(
        stalls(&[user(0, "Fix it")], |second| vec![user(second, "Go on")], reply),
        json!([5, []])
    );
}

#[test]
fn a_goal_of_codex_starts_turns() {
    let line =
        |second, kind, payload| json!({"timestamp": at(second), "type": kind, "payload": payload});
    let opening = [
        line(0, "session_meta", json!({"id": "t"})),
        line(0, "event_msg", json!({"type": "user_message", "message": "Fix it"})),
    ];
    let content = json!([{"text": "<codex_internal_context source=\"goal\">Go on"}]);
    let go_on = |second| {
        vec![line(
            second,
            "response_item",
            json!({"type": "message", "role": "user", "content": content}),
        )]
    };
    let reply = |second| {
        line(
            second,
            "token_usage_record",
            json!({"response_id": at(second), "usage": {"output_tokens": 5}}),
        )
    };
    assert_eq!(stalls(&opening, go_on, reply), four_stalled_turns());
}

#[test]
fn a_reply_of_pi_or_qwen_code_that_follows_its_last_starts_a_turn() {
    let entry =
        |second, message| json!({"type": "message", "timestamp": at(second), "message": message});
    let opening = [
        json!({"type": "session", "id": "one", "cwd": "/src/app", "timestamp": at(0)}),
        entry(0, json!({"role": "user", "content": "Fix it"})),
    ];
    let reply = |second| {
        entry(second, json!({"role": "assistant", "stopReason": "stop", "usage": {"output": 5}}))
    };
    assert_eq!(stalls(&opening, |_| Vec::new(), reply), four_stalled_turns());

    let record = |second, kind| {
        json!({"type": kind, "sessionId": "one", "timestamp": at(second),
            "message": {"parts": [{"text": "Text"}]}, "usageMetadata": {"candidatesTokenCount": 5}})
    };
    let reply = |second| record(second, "assistant");
    assert_eq!(stalls(&[record(0, "user")], |_| Vec::new(), reply), four_stalled_turns());
}
