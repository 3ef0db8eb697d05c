//! Receipts, verifying, and the verdict in CI.

mod ci;
mod turns;
mod verify;

use serde_json::{Value, json};

use crate::conversation::Conversation;
use crate::sandbox::{Ran, Sandbox};

const TESTS: &str =
    "def test_name():\n    assert name()\n\n\ndef test_nobody():\n    assert not login(None)\n";

fn sh(sandbox: &Sandbox, script: &str) -> Ran {
    let mut command = sandbox.program("sh");
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "Test");
        command.env(format!("GIT_{role}_EMAIL"), "test@example.com");
    }
    Ran::of(command.args(["-c", script]))
}

/// A repository with code, tests and a workflow.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("app.py", "a = 1\n");
    sandbox.write("test_app.py", TESTS);
    sandbox.write(".github/workflows/ci.yml", "on: push\n");
    sh(&sandbox, "git init -qb main && git add . && git commit -qm Start").exits(0);
    sandbox
}

/// A call with both of its hooks, between which `act` gives the result.
fn call(chat: &Conversation, tool: &str, input: Value, act: impl FnOnce() -> Value) {
    // File times are coarser than the clock.
    let pause = || std::thread::sleep(std::time::Duration::from_millis(15));
    let mut payload = json!({"tool_name": tool, "tool_input": input, "tool_use_id": "call"});
    chat.hook("PreToolUse", payload.clone());
    pause();
    payload["tool_response"] = act();
    chat.hook("PostToolUse", payload);
    pause();
}

fn write(chat: &Conversation, path: &str, text: &str) {
    call(chat, "Write", json!({"file_path": chat.folder.join(path), "content": text}), || {
        chat.sandbox.write(chat.folder.join(path), text);
        json!({})
    });
}

fn run(chat: &Conversation, command: &str) {
    call(
        chat,
        "Bash",
        json!({"command": command}),
        || json!({"stdout": sh(chat.sandbox, command).exits(0).stdout}),
    );
}

/// A run of pytest that exits with 0 whatever its summary.
fn pytest(chat: &Conversation, summary: &str) {
    let output = json!({"stdout": format!("=== {summary} in 0.12s ===\n")});
    call(chat, "Bash", json!({"command": "pytest 2>&1 | tail -5"}), || output);
}

fn stop(chat: &Conversation) -> Value {
    serde_json::from_str(&chat.end_turn()).unwrap_or_default()
}

/// The session's `tests` and `flags`, which `check`, `stats` and `sessions` must agree on.
#[track_caller]
fn facts(sandbox: &Sandbox, which: &[&str]) -> (Value, Value) {
    let json = |command| sandbox.gov(&[&[command, "--json"], which].concat()).json();
    let all = [
        json("check")["sessions"][0].take(),
        json("stats"),
        json("sessions")["sessions"][0].take(),
    ];
    let [check, stats, sessions] = all.map(|mut it| (it["tests"].take(), it["flags"].take()));
    assert_eq!((&stats, &sessions), (&check, &check));
    check
}

#[track_caller]
fn state(sandbox: &Sandbox) -> Value {
    facts(sandbox, &[]).0["state"].take()
}

/// A conversation of Claude Code's: each call with its tool, its input and its result.
fn transcript(folder: &str, at: &str, calls: &[(&str, Value, &str)]) -> String {
    let mut lines = vec![json!({"type": "user", "message": {"role": "user", "content": "Fix it"}})];
    for (number, (tool, input, result)) in calls.iter().enumerate() {
        let id = format!("{at}-{number}");
        let call = json!([{"type": "tool_use", "id": id, "name": tool, "input": input}]);
        lines.push(json!({"type": "assistant", "message": {"id": id, "content": call}}));
        let result = json!([{"type": "tool_result", "tool_use_id": id, "content": result}]);
        lines.push(json!({"type": "user", "message": {"role": "user", "content": result}}));
    }
    let complete = |(number, mut line): (usize, Value)| {
        (line["sessionId"], line["uuid"]) = (json!("bare"), json!(format!("{at}-line-{number}")));
        (line["cwd"], line["timestamp"]) = (json!(folder), json!(at));
        format!("{line}\n")
    };
    lines.into_iter().enumerate().map(complete).collect()
}
