//! Copilot CLI's `events.jsonl`, in the forms of this and earlier versions.

use serde_json::{Value, json};

use super::*;

fn event(second: i64, kind: &str, data: Value) -> Value {
    json!({"type": kind, "data": data, "id": format!("{kind}-{second}"), "timestamp": at(second)})
}

fn start() -> Vec<Value> {
    vec![
        event(0, "session.start", json!({"sessionId": "one", "context": {"cwd": "/src/app"}})),
        event(0, "session.model_change", json!({"newModel": "gpt-5"})),
        event(0, "user.message", json!({"content": "Fix it"})),
    ]
}

fn counts(input: u64, output: u64) -> Value {
    json!({"model": "gpt-5", "inputTokens": input, "cacheReadTokens": input / 2, "cacheWriteTokens": input / 10, "outputTokens": output})
}

/// A reply of an earlier version, which has only its output count.
fn reply(second: i64, tool: &str, arguments: Value, error: Option<Value>) -> Vec<Value> {
    let id = format!("call-{second}");
    vec![
        event(second, "assistant.turn_start", json!({})),
        event(second, "assistant.message", json!({"turnId": "0", "outputTokens": 10})),
        event(
            second,
            "tool.execution_start",
            json!({"toolCallId": id, "toolName": tool, "arguments": arguments}),
        ),
        event(
            second + 1,
            "tool.execution_complete",
            json!({"toolCallId": id, "result": {"content": id}, "error": error}),
        ),
    ]
}

fn recorded(mut reply: Vec<Value>) -> Vec<Value> {
    let mut usage = reply[0].clone();
    (usage["type"], usage["data"]) =
        ("session.usage_record".into(), json!({"usage": counts(100, 10)}));
    reply.insert(1, usage);
    reply
}

fn plan(second: i64, error: Option<Value>) -> Vec<Value> {
    let query =
        format!("DELETE FROM todos; INSERT INTO todos (id, title) VALUES ('a', 'Try {second}')");
    reply(second, "sql", json!({"query": query}), error)
}

fn shutdown(second: i64, input: u64, output: u64) -> Vec<Value> {
    let metrics = json!({"modelMetrics": {"gpt-5": {"usage": counts(input, output)}}});
    vec![event(second, "session.shutdown", metrics)]
}

fn stats_of(records: &[Vec<Value>]) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write(
        sandbox.home.join(".copilot/session-state/one/events.jsonl"),
        jsonl(&records.concat()),
    );
    stats(&sandbox, &["--history"])["sessions"][0].clone()
}

#[test]
fn prompts_of_hooks_skills_and_autopilot_reset_nothing() {
    let blocked = json!({"hookType": "agentStop", "output": {"decision": "block"}});
    let refusal =
        json!({"code": "denied", "message": format!("Denied by preToolUse hook: {REFUSAL}")});
    let stats = stats_of(&[
        start(),
        recorded(plan(2, None)),
        vec![event(4, "hook.end", blocked), event(4, "user.message", json!({"content": "Go on"}))],
        recorded(plan(6, None)),
        vec![event(8, "user.message", json!({"content": "Skill", "source": "skill-pdf"}))],
        vec![event(9, "user.message", json!({"content": "", "isAutopilotContinuation": true}))],
        recorded(plan(10, Some(refusal))),
        recorded(reply(12, "create", json!({"path": "a.py", "file_text": ""}), None)),
        vec![event(
            14,
            "session.compaction_complete",
            json!({"compactionTokensUsed": counts(1000, 5)}),
        )],
        shutdown(15, 400, 40),
    ]);
    assert_eq!((tokens(&stats), steps(&stats)), ([560, 700, 140, 45], [2, 0, 0, 1, 0, 1]));
    assert_eq!(
        (&stats["loops"][0]["updates"], &stats["workspace"]),
        (&json!(3), &json!("/src/app"))
    );
}

#[test]
fn the_totals_of_an_earlier_version_count_once_whether_or_not_they_run_on() {
    for (input, output) in [(1500, 20), (500, 10)] {
        let resume = vec![event(5, "session.resume", json!({}))];
        let stats = stats_of(&[
            start(),
            plan(2, None),
            shutdown(4, 1000, 10),
            resume,
            plan(6, None),
            shutdown(8, input, output),
        ]);
        assert_eq!(tokens(&stats), [600, 750, 150, 20]);
        assert_eq!(stats["models"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn without_a_total_an_earlier_version_s_tokens_are_not_known() {
    for end in [vec![], shutdown(4, 0, 0)] {
        assert!(stats_of(&[start(), plan(2, None), end]).to_string().contains("recorded no total"));
    }
}
