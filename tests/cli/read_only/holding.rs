//! Read-only ends only when a person ends it.

use serde_json::json;

use super::*;
use crate::conversation::{Conversation, HOOK};

const STILL: &str = "still read-only";

fn is_read_only(conversation: &Conversation) -> bool {
    conversation.shell("rm a").contains("READ_ONLY:")
}

/// A prompt whose hook is run by a new process with these arguments, as by another start of the agent.
fn prompt_from(conversation: &Conversation, args: &[&str], text: &str) -> String {
    let transcript = conversation.sandbox.home.join(format!("{}.jsonl", conversation.id));
    let fields = json!({"prompt": text, "transcript_path": transcript});
    let script = format!("import subprocess; subprocess.run(['gov'] + {HOOK:?})");
    let mut agent = conversation.sandbox.program("python3");
    agent.arg(conversation.sandbox.write("../agent.py", script)).args(args);
    conversation.send(agent, conversation.payload("UserPromptSubmit", fields).as_bytes())
}

#[test]
fn it_holds_through_clear_and_the_person_is_told() {
    let sandbox = Sandbox::new();
    let [first, second, third, elsewhere] =
        ["a", "b", "c", "d"].map(|id| Conversation::named(&sandbox, id));
    first.prompt("gov: look");
    first.hook("SessionEnd", json!({"reason": "clear"}));
    assert_eq!(prompt_from(&elsewhere, &[], "Fix it"), "");
    second.hook("SessionStart", json!({"source": "clear"}));
    assert!(second.prompt("Fix it").contains(STILL) && is_read_only(&second));
    second.prompt("gov: approve");
    assert_eq!(third.prompt("Fix it"), "");
    assert_eq!(
        [&first, &second, &third, &elsewhere].map(is_read_only),
        [true, false, false, false]
    );
}

#[test]
fn a_fork_has_the_phase_of_its_parent() {
    let sandbox = Sandbox::new();
    for (id, prompt) in [("looking", "gov: look"), ("writing", "Fix it")] {
        prompt_from(&Conversation::named(&sandbox, id), &[], prompt);
        sandbox.write(sandbox.home.join(format!("{id}.jsonl")), "{}");
    }
    let forks: [(&[&str], _); 4] = [
        (&["--fork-session", "--resume", "looking"], true),
        (&["--fork-session", "--resume=writing"], false),
        (&["--fork-session", "--continue"], false),
        (&["--fork-session", "--resume"], true),
    ];
    for (number, (args, expected)) in forks.into_iter().enumerate() {
        let fork = Conversation::named(&sandbox, &format!("fork{number}"));
        let is_told = prompt_from(&fork, args, "Go on").contains(STILL);
        assert_eq!((is_told, is_read_only(&fork)), (expected, expected), "{args:?}");
    }
    for (parent, expected) in [("looking", true), ("writing", false)] {
        let branch = Conversation::named(&sandbox, &format!("of-{parent}"));
        let line = json!({"forkedFrom": {"sessionId": parent}}).to_string();
        sandbox.write(sandbox.home.join(format!("of-{parent}.jsonl")), line);
        prompt_from(&branch, &[], "Go on");
        assert_eq!(is_read_only(&branch), expected);
    }
}

#[test]
fn it_holds_through_a_prune_and_under_gov_run() {
    let sandbox = Sandbox::new();
    let conversation = Conversation::new(&sandbox);
    prompt_from(&conversation, &[], "gov: look");
    sandbox.gov(&["prune", "--before", "2999-01-01", "--include-paused"]).exits(0);
    assert!(!conversation.ledger().exists());
    assert!(is_read_only(&conversation));

    let cleared = Conversation::named(&sandbox, "cleared");
    let call = json!({"tool_name": "Bash", "tool_input": {"command": "rm a"}});
    let script = r#"for payload; do echo "$payload" | gov hook claude; echo; done"#;
    let mut run = sandbox.command(&["run", "--", "sh", "-c", script, "sh"]);
    for it in [&conversation, &cleared] {
        run.arg(it.payload("UserPromptSubmit", json!({"prompt": "Go on"})));
        run.args([it.payload("PreToolUse", call.clone()), it.payload("Stop", json!({}))]);
    }
    let said = Ran::of(&mut run).stdout;
    assert_eq!([STILL, "\"deny\""].map(|text| said.matches(text).count()), [2, 2], "{said}");
}

#[test]
fn a_look_that_cannot_be_stored_is_held_back() {
    let is_held_back = |said: String| said.contains("\"block\"") && said.contains("held back");
    let sandbox = Sandbox::new();
    let conversation = Conversation::new(&sandbox);
    let payload = conversation.payload("UserPromptSubmit", json!({"prompt": "gov: look at it"}));
    // As on a full disk, a file can be made and cannot grow.
    let mut full = sandbox.program("sh");
    full.args(["-c", "trap '' XFSZ; ulimit -f 0; exec gov \"$@\"", "sh"]).args(HOOK);
    assert!(is_held_back(conversation.send(full, payload.as_bytes())));
    let mut homeless = sandbox.command(HOOK);
    homeless.env("GOV_DIR", "/proc/gov");
    assert!(is_held_back(conversation.send(homeless, payload.as_bytes())));
}

#[cfg(target_os = "linux")]
#[test]
fn the_tries_of_a_conversation_share_a_layer_until_it_is_approved() {
    let Some(sandbox) = project() else { return };
    let conversation = Conversation::new(&sandbox);
    let command = "gov try -- sh -c 'echo >> out; wc -l < out'";
    let turn = |prompt| {
        conversation.prompt(prompt);
        assert_eq!(conversation.shell(command), "");
        let count = sh(&sandbox, command);
        conversation.end_turn();
        count
    };
    assert_eq!([turn("gov: look"), turn("More")], ["1\n", "2\n"]);
    assert_eq!(sh(&sandbox, command), "1\n", "a person's own try");
    assert_eq!([turn("gov: approve"), turn("More"), turn("gov: look")], ["1\n"; 3]);
}

#[test]
fn with_no_kernel_layer_a_change_can_be_taken_back() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("app.py", "old");
    let mut run = sandbox.command(&["run", "--read-only", "--", "sh", "-c", "echo new > app.py"]);
    Ran::of(run.env("GOV_CONFINE", "none")).exits(123).says("`gov undo`");
    sandbox.gov(&["undo"]).exits(0);
    assert_eq!(fs::read_to_string(file).unwrap(), "old");
}
