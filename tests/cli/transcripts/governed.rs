//! Conversations that ran under `gov`, in whole or in part.

use serde_json::{Value, json};

use super::claude::Chat;
use super::*;
use crate::conversation::Conversation;

/// The ledger of a run of `chat` that began at `start`, with one step and then `more`.
fn ledger(sandbox: &Sandbox, chat: &Chat, start: i64, more: &[Value]) {
    let lines = [
        json!({
            "gov_ledger": 1, "session": "run", "started_at": at(start), "workspace": sandbox.work,
            "max_plan_updates": 2, "on_loop": "refuse",
        }),
        json!({"at": at(start), "type": "actor", "actor": 0, "id": chat.id, "agent": "claude", "transcript": chat.save(sandbox)}),
        json!({"at": at(start), "type": "prompt", "actor": 0}),
        json!({
            "at": at(start + 2), "type": "step", "step": 1, "actor": 0, "kind": "write", "tool": "Bash",
            "summary": "", "reason": "", "call": format!("{}--{}", chat.id, start + 1),
        }),
    ];
    sandbox.write(sandbox.state.join("sessions/run.jsonl"), jsonl(&[&lines, more].concat()));
}

/// Three turns, at 0, 100 and 200, of 10, 20 and 30 output tokens.
fn three_turns() -> Chat {
    let mut chat = Chat::new("one", 0);
    for turn in 0..3 {
        chat.now = 100 * turn;
        chat.prompt(&"Fix it. ".repeat(40_000));
        (0..=turn).for_each(|_| _ = chat.shell("touch x"));
    }
    chat
}

fn saved_usage() -> Value {
    json!({
        "at": at(101), "type": "usage", "actor": 0, "model": "claude-opus-4-6", "steps": [1],
        "input": 1, "cache_read": 1000, "cache_write": 100, "output": 10, "reasoning": null,
    })
}

#[test]
fn history_takes_from_a_transcript_only_the_turns_that_no_ledger_has() {
    let (sandbox, chat) = (Sandbox::new(), three_turns());
    let end = json!({"at": at(150), "type": "end", "outcome": "finished", "exit_status": 0});
    ledger(&sandbox, &chat, 100, &[saved_usage(), saved_usage(), end]);
    let mut fork = chat.copy("fork");
    fork.lines.truncate(11);
    fork.now = 300;
    fork.prompt("Otherwise").shell("ls").save(&sandbox);
    let history = stats(&sandbox, &["--history"]);
    assert_eq!(outputs(&history), [("one", 10), ("run", 20), ("one+1", 30), ("fork", 10)]);
    assert_eq!(history["totals"]["seconds"]["wall"], 3.0 + 50.0 + 9.0 + 3.0);
}

#[test]
fn an_interrupted_run_gets_the_tokens_of_its_own_turn_and_none_twice() {
    for saved in [&[][..], &[saved_usage()]] {
        let sandbox = Sandbox::new();
        ledger(&sandbox, &three_turns(), 100, saved);
        let stats = stats(&sandbox, &[]);
        assert_eq!((&stats["outcome"], tokens(&stats)[3]), (&json!("interrupted"), 20));
        assert_eq!(stats["tokens_by_activity"]["execution"]["output"], 10);
        assert_eq!(tokens(&super::stats(&sandbox, &["--history"])["totals"])[3], 60);
    }
}

#[test]
fn tokens_are_unknown_once_the_transcript_of_an_interrupted_run_is_gone() {
    let sandbox = Sandbox::new();
    ledger(&sandbox, &three_turns(), 100, &[]);
    std::fs::remove_dir_all(sandbox.home.join(".claude")).unwrap();
    assert_eq!(stats(&sandbox, &[])["tokens"], Value::Null);
}

#[test]
fn a_killed_conversation_keeps_the_tokens_of_its_finished_turns_and_counts_none_twice() {
    let (sandbox, mut chat) = (Sandbox::new(), Chat::new("c", 0));
    let (conversation, path) = (Conversation::new(&sandbox), chat.save(&sandbox));
    let hook =
        |event| conversation.hook(event, json!({"transcript_path": path, "prompt": "Fix it"}));
    hook("UserPromptSubmit");
    let now = chrono::Utc::now();
    chat.prompt("Fix it").shell("ls").shell("pwd");
    for (line, micros) in chat.lines.iter_mut().zip(0..) {
        line["timestamp"] = json!(now + chrono::TimeDelta::microseconds(micros));
        line["message"]["stop_reason"] =
            json!((line["message"]["usage"]["output_tokens"] == 10).then_some("end_turn"));
    }
    let output_once_gone = |lines: usize| {
        sandbox.write(&path, jsonl(&chat.lines[..lines]));
        hook("Stop");
        std::fs::remove_file(&path).unwrap();
        std::fs::remove_dir_all(sandbox.state.join("archive")).ok();
        tokens(&stats(&sandbox, &[]))[3]
    };
    // The last reply has only its first block, whose count is not final.
    assert_eq!(output_once_gone(5), 10);
    hook("UserPromptSubmit");
    assert_eq!(output_once_gone(7), 20);
}
