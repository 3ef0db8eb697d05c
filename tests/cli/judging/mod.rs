//! Stalls and their healthy twins, from Claude Code's payloads. `src/rule/judge/tests` has the limits of each rule.

use serde_json::{Value, json};

use crate::conversation::Conversation;
use crate::sandbox::Sandbox;

/// How a call ends.
enum End<'a> {
    With(Value),
    Fails(&'a str),
    /// A hook of the user's turns it away.
    Rejected(&'a str),
}

fn prints(text: &str) -> End<'_> {
    End::With(json!({"stdout": text}))
}

/// One reply with one call: `.` if the model hears nothing, `n` for a note and `r` for a refusal.
fn reply(claude: &Conversation, tool: &str, input: Value, end: End) -> char {
    let mut call = json!({"tool_name": tool, "tool_input": input, "tool_use_id": "1"});
    let is_refused = claude.hook("PreToolUse", call.clone()).contains("deny");
    match end {
        _ if is_refused => {}
        End::With(response) => {
            call["tool_response"] = response;
            claude.hook("PostToolUse", call.clone());
        }
        End::Fails(error) => {
            call["error"] = error.into();
            claude.hook("PostToolUseFailure", call.clone());
        }
        End::Rejected(reason) => call["tool_response"] = reason.into(),
    }
    let is_noted =
        claude.hook("PostToolBatch", json!({"tool_calls": [call]})).contains("NO_PROGRESS");
    match (is_refused, is_noted) {
        (true, _) => 'r',
        (false, true) => 'n',
        (false, false) => '.',
    }
}

fn bash(claude: &Conversation, command: &str, end: End) -> char {
    reply(claude, "Bash", json!({"command": command}), end)
}

fn edit(claude: &Conversation, path: &str, [old, new]: [&str; 2], end: End) -> char {
    reply(claude, "Edit", json!({"file_path": path, "old_string": old, "new_string": new}), end)
}

/// What the model hears in so many rounds after a prompt, and how many stalls `gov stats` shows.
fn play<S: ToString>(rounds: usize, round: impl Fn(&Conversation, usize) -> S) -> (String, usize) {
    let sandbox = Sandbox::new();
    let claude = Conversation::new(&sandbox);
    claude.prompt("Fix it");
    let heard = (0..rounds).map(|n| round(&claude, n).to_string()).collect();
    (heard, sandbox.gov(&["stats", "--json"]).json()["stalls"].as_array().unwrap().len())
}

#[test]
fn a_call_that_blocks_is_a_wait_and_a_time_limit_alone_is_none() {
    let poll = |input: Value| {
        play(10, move |claude, _| {
            reply(claude, "mcp__svc__get_job", input.clone(), End::With(json!("Still running")))
        })
    };
    assert_eq!(poll(json!({"wait": true, "timeout_seconds": 2})), ("..........".into(), 0));
    assert_eq!(poll(json!({"wait": false, "timeout_seconds": 2})), ("...nrrrrrr".into(), 1));
    let command = "kubectl rollout status deploy/web --timeout=60s";
    let rollout = play(10, |claude, _| bash(claude, command, End::Fails("timed out")));
    assert_eq!(rollout, ("..........".into(), 0));
}

#[test]
fn edits_that_a_guard_rejects_for_different_reasons_are_no_stall() {
    let rejected = play(4, |claude, n| {
        edit(claude, &format!("{n}.py"), ["a", "b"], End::Rejected(&format!("breaks rule {n}")))
    });
    assert_eq!(rejected, ("....".into(), 0));
}

/// What the end of a turn with no call brings: `s` if it stops the agent.
fn says_only_words(claude: &Conversation) -> char {
    if claude.end_turn().contains(r#""continue":false"#) { 's' } else { '.' }
}

#[test]
fn turns_that_only_ask_the_same_question_are_a_stall_that_ends() {
    assert_eq!(play(7, |claude, _| says_only_words(claude)), (".....ss".into(), 1));
}

#[test]
fn a_scheduled_prompt_may_poll_and_a_failed_request_may_be_sent_again() {
    let scheduled = play(7, |claude, _| {
        reply(claude, "CronCreate", json!({"prompt": "Look at CI"}), End::With(json!({})));
        claude.end_turn();
        claude.prompt("Look at CI");
        format!("{}{}", bash(claude, "cat status", prints("running")), says_only_words(claude))
    });
    assert_eq!(scheduled, (".".repeat(14), 0));
    assert_eq!(play(7, |claude, _| claude.hook("StopFailure", json!({}))), (String::new(), 0));
}

#[test]
fn the_same_reads_after_each_compaction_are_a_stall_unless_something_is_written() {
    let rounds = |writes: bool| {
        play(6, move |claude, n| {
            let heard =
                ["cat a.py", "cat b.py"].map(|command| bash(claude, command, prints("text")));
            writes.then(|| bash(claude, &format!("echo {n} > notes"), prints("")));
            claude.hook("PostCompact", json!({}));
            String::from_iter(heard)
        })
    };
    assert_eq!(rounds(false), ("........nrrr".into(), 1));
    assert_eq!(rounds(true), (".".repeat(12), 0));
}

#[test]
fn the_same_message_to_nobody_is_a_stall() {
    let sent = play(5, |claude, _| {
        let answer = json!({"success": false, "message": "No transcript found for agent a0"});
        reply(claude, "SendMessage", json!({"to": "a0", "message": "Fix it"}), End::With(answer))
    });
    assert_eq!(sent, ("...nr".into(), 1));
}

#[test]
fn the_same_subagent_with_the_same_answer_is_a_stall() {
    let started = play(5, |claude, n| {
        let content = json!([{"type": "text", "text": "I could not find it."}]);
        let answer = json!({"status": "completed", "agentId": format!("a{n}"), "content": content, "totalTokens": n});
        reply(
            claude,
            "Agent",
            json!({"description": "Find it", "prompt": "Why?"}),
            End::With(answer),
        )
    });
    assert_eq!(started, ("...nr".into(), 1));
}

#[test]
fn a_script_that_starts_an_agent_with_one_prompt_is_stopped() {
    let script = |prompt: &str| {
        let hook =
            |fields| format!(r#"echo '{{"session_id": "'$n'", {fields}}}' | gov hook claude"#);
        let start = hook(format!(r#""hook_event_name": "UserPromptSubmit", "prompt": "{prompt}""#));
        let end = hook(r#""hook_event_name": "Stop""#.into());
        format!("for n in $(seq 12); do {start}; {end}; done")
    };
    let sandbox = Sandbox::new();
    sandbox.run(&[], &script("Go on")).exits(121);
    sandbox.gov(&["check"]).exits(1);
    sandbox.run(&["--on-stall", "report"], &script("Go on")).exits(0);
    assert_eq!(sandbox.gov(&["stats", "--json"]).json()["stalls"][0]["repeats"], 11);
    sandbox.run(&[], &script("Part '$n'")).exits(0);
    assert_eq!(sandbox.gov(&["stats", "--json"]).json()["stalls"], json!([]));
}

#[test]
fn a_line_that_is_flipped_back_and_forth_is_a_stall_and_one_experiment_is_none() {
    let flips = |count| {
        play(count, |claude, n| {
            let change = [["<", ">"], [">", "<"]][n % 2];
            let edited =
                edit(claude, "a.py", change, End::With(json!({"structuredPatch": change})));
            format!(
                "{edited}{}",
                bash(claude, "pytest", End::Fails(&format!("1 failed in 0.{n}s")))
            )
        })
    };
    assert_eq!(flips(8), ("..............nr".into(), 1));
    assert_eq!(flips(3), ("......".into(), 0));
}

#[test]
fn a_failure_is_the_same_whatever_line_the_shell_has_reached() {
    let failures = play(5, |claude, n| {
        bash(
            claude,
            "javac A.java",
            End::Fails(&format!("bash: line {n}: javac: command not found")),
        )
    });
    assert_eq!(failures, ("...nr".into(), 1));
}
