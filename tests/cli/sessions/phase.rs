//! A conversation has one phase and one limit, however they were set.

use serde_json::json;

use crate::conversation::Conversation;
use crate::sandbox::{Ran, Sandbox};

/// A script for `gov run` that plays conversation `c`: a prompt, and a call that deletes a file.
fn turn_under_run(prompt: &str) -> String {
    let say = |fields: serde_json::Value| format!("echo '{fields}' | gov hook claude");
    let prompt =
        json!({"hook_event_name": "UserPromptSubmit", "session_id": "c", "prompt": prompt});
    let call = json!({
        "hook_event_name": "PreToolUse", "session_id": "c",
        "tool_name": "Bash", "tool_input": {"command": "rm app.py"},
    });
    format!("{} > /dev/null; {}", say(prompt), say(call))
}

#[test]
fn show_and_approve_know_a_conversation_that_a_prompt_made_read_only() {
    let sandbox = Sandbox::new();
    let env = vec![("GOV_TEST_TIME", "2026-12-01T10:00:00Z")];
    let chat = Conversation { env, ..Conversation::new(&sandbox) };
    chat.prompt("gov: look at the login");
    chat.hook("Stop", json!({"last_assistant_message": "## Plan\n1. Check for None"}));
    let shown = sandbox.gov(&["show"]).exits(0).stdout;
    insta::assert_snapshot!(shown.replace(sandbox.root.to_str().unwrap(), ""));

    // This process has run the hooks, so to `gov` it is the agent.
    sandbox.gov(&["approve"]).exits(125).says("cannot approve its own plan");
    chat.hook("SessionEnd", json!({}));
    sandbox.gov(&["approve", "--note", "x"]).exits(125).says("in your next prompt");
    insta::assert_snapshot!(
        sandbox.gov(&["approve"]).exits(0).stderr,
        @"gov: approved. Session eda24e01ec64a98f may change files from its next prompt on"
    );
    assert!(chat.shell("rm app.py").contains("READ_ONLY"), "it waits for a prompt");
    assert!(chat.prompt("Go on").contains("The plan is approved"));
    assert_eq!(chat.shell("rm app.py"), "");
    assert!(!chat.prompt("And now this").contains("The plan is approved"));
    sandbox.gov(&["approve"]).exits(125).says("waits for approval");
}

#[test]
fn the_phase_moves_with_a_conversation_between_the_two_hosts() {
    let sandbox = Sandbox::new();
    let chat = Conversation::new(&sandbox);
    chat.prompt("gov: look");
    for flags in [&[][..], &["--checkpoint"]] {
        sandbox.run(flags, &turn_under_run("Go on")).exits(0).says("READ_ONLY");
    }
    assert_eq!(sandbox.run(&[], &turn_under_run("gov: approve")).exits(0).stdout, "");
    chat.prompt("Go on");
    assert_eq!(chat.shell("rm app.py"), "");

    sandbox.run(&["--read-only"], &turn_under_run("Look")).exits(0).says("READ_ONLY");
    assert!(chat.prompt("Go on").contains("still read-only"));
    assert!(chat.shell("rm app.py").contains("READ_ONLY"));
    let approved = sandbox.run(&["--two-phase", "--approve", "yes"], &turn_under_run("Fix"));
    assert_eq!(approved.exits(0).stdout.matches("READ_ONLY").count(), 1);
    chat.prompt("Go on");
    assert_eq!(chat.shell("rm app.py"), "");
}

#[test]
fn a_prompt_with_an_unknown_word_is_held_back() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(
        Conversation::new(&sandbox).prompt("gov: lok at the login"),
        @r#"{"decision":"block","reason":"gov: this prompt was held back, since the word after `gov:` is none of these: look, approve, undo, redo, diff, status, off, on"}"#
    );
}

#[test]
fn the_status_line_and_gov_status_agree_on_a_limit_that_has_changed() {
    let sandbox = Sandbox::new();
    let chat = Conversation::new(&sandbox);
    chat.prompt("Fix it");
    sandbox.write("gov.toml", "max_plan_updates = 1");
    chat.end_turn();
    chat.prompt("Go on");
    chat.plan("a");
    let line = chat.send(sandbox.command(&["statusline"]), chat.payload("", json!({})).as_bytes());
    assert!(line.contains("0 of 1 plan updates left"), "{line}");
    let status = Ran::of(&mut sandbox.command(&["status", "--json"])).exits(0).json();
    assert_eq!([&status["updates_left"], &status["budget"]["max_plan_updates"]], [0, 1]);
}
