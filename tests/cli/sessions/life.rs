//! Which session is the latest, whether it is alive, and its turns.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::conversation::Conversation;
use crate::sandbox::Sandbox;

fn stats(sandbox: &Sandbox) -> Value {
    sandbox.gov(&["stats", "--by", "turn", "--json"]).exits(0).json()
}

#[test]
fn a_conversation_runs_for_as_long_as_its_agent_lives_in_a_turn() {
    let sandbox = Sandbox::new();
    let prompt =
        Conversation::new(&sandbox).payload("UserPromptSubmit", json!({"prompt": "Fix it"}));
    let script = "import subprocess, sys
subprocess.run('gov hook claude --installed; true', shell=True, input=sys.argv[1].encode())
print(flush=True)
sys.stdin.read()";
    let mut agent = sandbox.program("python3");
    agent.args(["-c", script, &prompt]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut agent = agent.spawn().unwrap();
    BufReader::new(agent.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();

    let mut next_year = sandbox.command(&["status", "--json"]);
    next_year.env("GOV_TEST_TIME", "2100-01-01T00:00:00Z");
    assert_eq!(crate::sandbox::Ran::of(&mut next_year).json()["outcome"], "running");
    agent.kill().and_then(|()| agent.wait()).unwrap();
    assert_eq!(stats(&sandbox)["outcome"], "interrupted");
}

#[test]
fn esc_ends_a_turn_and_so_does_the_next_prompt() {
    let sandbox = Sandbox::new();
    let chat = Conversation::new(&sandbox);
    chat.prompt("One");
    chat.shell("ls a");
    chat.hook("Interrupt", json!({}));
    assert_eq!(stats(&sandbox)["outcome"], "finished");
    assert!(std::fs::read_to_string(chat.ledger()).unwrap().contains(r#""interrupted":true"#));
    for prompt in ["Two", "Three"] {
        chat.prompt(prompt);
        chat.shell(&format!("ls {prompt}"));
    }
    chat.end_turn();
    chat.shell("ls 'woken by a background task'");
    let groups = stats(&sandbox)["groups"].clone();
    let turns = groups.as_array().unwrap().iter().map(|group| group["key"].clone());
    assert_eq!(Value::from_iter(turns), json!(["1", "2", "3", "4"]));
}

#[test]
fn reverting_an_old_conversation_does_not_make_it_the_latest() {
    let sandbox = Sandbox::new();
    let [old, new] = ["old", "new"].map(|id| Conversation::named(&sandbox, id));
    for chat in [&old, &new] {
        chat.prompt("gov: approve");
        chat.shell(&format!("touch {}", chat.id));
        sandbox.write(&chat.id, "");
        chat.end_turn();
        chat.hook("SessionEnd", json!({}));
    }
    sandbox.gov(&["revert", &old.session()]).exits(0);
    assert!(!sandbox.work.join("old").exists());
    for command in ["check", "log", "show", "status"] {
        let said = sandbox.gov(&[command]).exits(0).stdout;
        assert!(!said.contains(&old.session()[..8]), "{command}: {said}");
    }
    assert_eq!(stats(&sandbox)["session"], new.session());
    old.prompt("Go on");
    assert_eq!(stats(&sandbox)["session"], old.session());
}

#[test]
fn a_step_records_the_paths_that_it_is_known_to_change() {
    let sandbox = Sandbox::new();
    let (chat, long) = (Conversation::new(&sandbox), "x".repeat(250));
    let input = json!({"file_path": sandbox.work.join(&long), "content": ""});
    chat.hook("PreToolUse", json!({"tool_name": "Write", "tool_input": input}));
    chat.shell("rm a ./b/../c /elsewhere/d");
    let ledger = std::fs::read_to_string(chat.ledger()).unwrap();
    let records = ledger.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let steps = records.filter(|record| record["type"] == "step");
    assert_eq!(
        Value::from_iter(steps.map(|step| json!([step["paths"], step["only_paths"]]))),
        json!([[[long], true], [["a", "c", "/elsewhere/d"], null]])
    );
}

#[test]
fn tests_that_passed_are_stale_once_files_are_put_back() {
    for by_prompt in [true, false] {
        let sandbox = Sandbox::new();
        let chat = Conversation::new(&sandbox);
        for name in ["a.py", "b.py"] {
            chat.prompt("Fix it");
            chat.shell(&format!("echo x > {name}"));
            sandbox.write(name, "x");
            chat.hook("PostToolUse", json!({"tool_name": "Bash", "tool_response": {"stdout": ""}}));
            chat.shell("pytest");
            let passed = json!({"stdout": "=== 3 passed in 0.10s ==="});
            chat.hook("PostToolUse", json!({"tool_name": "Bash", "tool_response": passed}));
            chat.end_turn();
        }
        assert_eq!(stats(&sandbox)["tests"]["state"], "passed");
        if by_prompt {
            chat.prompt("gov: undo");
        } else {
            sandbox.gov(&["undo"]).exits(0);
        }
        let after = stats(&sandbox);
        assert_eq!([&after["tests"]["state"], &after["outcome"]], ["stale", "finished"]);
    }
}
