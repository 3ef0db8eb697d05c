//! Counts and costs that agents record badly, or in unusual places.

use serde_json::{Value, json};

use super::claude::Chat;
use super::*;

fn put(sandbox: &Sandbox, path: &str, contents: impl AsRef<[u8]>) {
    sandbox.write(sandbox.home.join(path), contents);
}

fn totals(sandbox: &Sandbox) -> Value {
    stats(sandbox, &["--history"])["totals"].clone()
}

fn pi_session(id: &str, model: &str, cost: f64) -> String {
    let usage = json!({"input": 1_000_000, "output": 0, "cost": {"total": cost}});
    let reply = json!({"role": "assistant", "content": [], "model": model, "usage": usage});
    jsonl(&[
        json!({"type": "session", "id": id, "timestamp": at(0), "cwd": "/src/app"}),
        json!({"type": "message", "id": id, "timestamp": at(1), "message": reply}),
    ])
}

#[test]
fn a_recorded_cost_stands_in_only_for_a_missing_price() {
    let cost = |model, recorded| {
        let sandbox = Sandbox::new();
        put(&sandbox, ".pi/agent/sessions/app/one.jsonl", pi_session("one", model, recorded));
        let totals = stats(&sandbox, &["--history", "--why"])["totals"].clone();
        assert_eq!(totals["causes"][0]["cost_usd"], totals["cost_usd"]);
        json!([totals["cost_usd"], totals["cost_partial"]])
    };
    assert_eq!(cost("acme-9", 0.0731), json!([0.0731, false]));
    assert_eq!(cost("acme-9", 0.0), json!([null, true]));
    assert_eq!(cost("claude-opus-4-5", 0.0731), json!([5.0, false]));
}

#[test]
fn opencode_records_a_cost_for_each_reply_of_a_message() {
    let sandbox = Sandbox::new();
    let finish =
        |cost| json!({"type": "step-finish", "cost": cost, "tokens": {"input": 900, "output": 9}});
    let info =
        json!({"role": "assistant", "modelID": "acme-9", "cost": 0.75, "time": {"created": 1000}});
    let message = json!({"info": info, "parts": [finish(0.25), finish(0.5)]});
    sandbox.write("one.json", json!({"info": {"id": "ses_a"}, "messages": [message]}).to_string());
    assert_eq!(stats(&sandbox, &["one.json"])["cost_usd"], 0.75);
}

#[test]
fn an_extensions_log_among_pis_sessions_is_passed_over_and_a_damaged_session_is_not() {
    let sandbox = Sandbox::new();
    put(&sandbox, ".pi/agent/sessions/app/one.jsonl", pi_session("one", "m", 0.0));
    let log = jsonl(&[json!({"recordType": "message", "message": {"usage": {"input": 5}}})]);
    put(&sandbox, ".pi/agent/sessions/app/artifacts/r1_transcript.jsonl", &log);
    assert_eq!(tokens(&totals(&sandbox))[0], 1_000_000);
    put(&sandbox, ".pi/agent/sessions/app/2026-03-01T12-00-00-000Z_two.jsonl", &log);
    sandbox.gov(&["stats", "--history"]).exits(2).says("Z_two.jsonl");
}

#[test]
fn a_compressed_rollout_counts_once_and_a_broken_one_is_named() {
    let sandbox = Sandbox::new();
    let line =
        |second, kind, payload| json!({"timestamp": at(second), "type": kind, "payload": payload});
    let count = |n: i64| {
        let usage = |n| json!({"input_tokens": 1000 * n, "output_tokens": 100 * n});
        let info = json!({"total_token_usage": usage(n), "last_token_usage": usage(1)});
        line(n, "event_msg", json!({"type": "token_count", "info": info}))
    };
    let lines =
        [line(0, "session_meta", json!({"id": "t"}))].into_iter().chain((1..=3000).map(count));
    let rollout = jsonl(&Vec::from_iter(lines));
    let (path, packed) =
        (".codex/sessions/rollout-t.jsonl", zstd::encode_all(rollout.as_bytes(), 1).unwrap());
    put(&sandbox, &format!("{path}.zst"), &packed);
    assert_eq!(tokens(&totals(&sandbox))[3], 300_000);
    put(&sandbox, path, &rollout);
    assert_eq!(tokens(&totals(&sandbox))[3], 300_000);
    put(&sandbox, &format!("{path}.zst"), &packed[..packed.len() - 20]);
    sandbox.gov(&["stats", "--history"]).exits(2).says("rollout-t.jsonl.zst");
}

#[test]
fn a_total_of_copilots_that_may_have_started_again_is_partial() {
    let is_partial = |between: &[(&str, Value)]| {
        let reply = ("assistant.message", json!({"model": "gpt-5", "outputTokens": 100}));
        let turn = [("assistant.turn_start", json!({})), reply];
        let total = json!({"gpt-5": {"usage": {"inputTokens": 20_000, "outputTokens": 200}}});
        let (start, end) = (
            ("session.start", json!({"sessionId": "c"})),
            ("session.shutdown", json!({"modelMetrics": total})),
        );
        let events = [&[start][..], &turn, between, &turn, &[end]].concat();
        let event =
            |(second, (kind, data))| json!({"type": kind, "timestamp": at(second), "data": data});
        let sandbox = Sandbox::new();
        put(
            &sandbox,
            ".copilot/session-state/c/events.jsonl",
            jsonl(&Vec::from_iter((0..).zip(events).map(event))),
        );
        totals(&sandbox)["tokens_partial"].clone()
    };
    assert_eq!(is_partial(&[]), false);
    assert_eq!(is_partial(&[("session.compaction_complete", json!({"success": true}))]), true);
}

/// Whether a conversation's tokens are partial, with one reply that wrote 120,000 characters.
fn is_partial(counts: Value, last_line: Option<Value>) -> bool {
    let (sandbox, mut chat) = (Sandbox::new(), Chat::new("one", 0));
    chat.prompt("Write it").shell("ls");
    chat.lines.remove(1);
    let message = &mut chat.lines[1]["message"];
    message["content"][0]["input"]["description"] = "word ".repeat(24_000).into();
    message["usage"].as_object_mut().unwrap().extend(counts.as_object().unwrap().clone());
    chat.lines.extend(last_line);
    chat.save(&sandbox);
    let session = stats(&sandbox, &["one"]);
    let is_partial = session["tokens_partial"] == true;
    assert_eq!(session["cost_partial"], is_partial);
    assert_eq!(session["token_gaps"] != json!([]), is_partial);
    is_partial
}

#[test]
fn a_count_that_is_null_or_too_low_for_the_text_is_partial_unless_a_total_has_the_rest() {
    assert!(!is_partial(json!({"output_tokens": 24_000}), None));
    assert!(is_partial(json!({"output_tokens": 887}), None));
    assert!(is_partial(json!({"output_tokens": 24_000, "input_tokens": null}), None));
    let total =
        json!({"type": "cost-state", "modelUsage": {"claude-opus-4-6": {"outputTokens": 24_000}}});
    assert!(!is_partial(json!({"output_tokens": 887}), Some(total)));
}

#[test]
fn a_cleared_conversation_in_which_nothing_was_asked_is_no_session() {
    let (sandbox, mut chat) = (Sandbox::new(), Chat::new("cleared", 0));
    chat.prompt("<command-name>/clear</command-name>")
        .prompt("<command-name>/model</command-name>");
    chat.lines.push(json!({"type": "system", "subtype": "local_command", "content": "<local-command-stdout>Set"}));
    chat.save(&sandbox);
    sandbox.gov(&["sessions", "--history"]).exits(0).says("No sessions");
}

#[test]
fn a_plan_that_claude_code_fills_in_is_not_held_against_the_count() {
    let (sandbox, mut chat) = (Sandbox::new(), Chat::new("one", 0));
    chat.prompt("Plan it").shell("ls");
    let call = &mut chat.lines[2]["message"]["content"][0];
    (call["name"], call["input"]) = (json!("ExitPlanMode"), json!({"plan": "word ".repeat(2000)}));
    assert_eq!(stats(&sandbox, &[&chat.save(&sandbox)])["tokens_partial"], false);
}
