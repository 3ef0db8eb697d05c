//! What installed hooks could not judge or record never passes as clean.

use std::fs;

use serde_json::json;

use crate::conversation::{Conversation, HOOK};
use crate::sandbox::Sandbox;

#[test]
fn a_state_of_a_newer_format_is_left_alone_and_named() {
    let sandbox = Sandbox::new();
    let chat = Conversation::new(&sandbox);
    chat.prompt("gov: look");
    chat.end_turn();
    let newer = r#"{"format":99,"what":"a later release knows"}"#;
    fs::write(chat.state_file(), newer).unwrap();
    assert!(chat.shell("ls").contains("READ_ONLY"));
    assert_eq!(fs::read_to_string(chat.state_file()).unwrap(), newer);
    sandbox.gov(&["check"]).exits(2).says("conversation.json has format 99");
}

#[test]
fn a_disk_that_was_full_for_a_while_leaves_one_session_with_a_gap() {
    let sandbox = Sandbox::new();
    let chat = Conversation::new(&sandbox);
    let with_no_space = |event, fields| {
        let mut hook = sandbox.program("sh");
        hook.args(["-c", "trap '' XFSZ; ulimit -f 0; gov hook claude --installed"]);
        chat.send(hook, chat.payload(event, fields).as_bytes())
    };
    chat.prompt("Fix it");
    with_no_space("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": "ls"}}));
    for next_prompt in ["Go on", "Once more"] {
        chat.end_turn();
        sandbox.gov(&["check", &chat.session()]).exits(2).says("could not be written");
        let all = sandbox.gov(&["stats", "--all", "--json"]).exits(0).json();
        assert_eq!(all["sessions"].as_array().unwrap().len(), 1);
        chat.prompt(next_prompt);
    }
}

#[test]
fn a_payload_that_cannot_be_read_is_a_gap_and_is_refused_while_read_only() {
    let huge = json!({"session_id": "c", "tool_input": "x".repeat(33 << 20)}).to_string();
    for payload in ["", "{\"hook_event_name\": \"PreTool", "[1]", &huge] {
        for (prompt, is_refused) in [("Fix it", false), ("gov: look", true)] {
            let sandbox = Sandbox::new();
            let chat = Conversation::new(&sandbox);
            chat.prompt(prompt);
            let reply = chat.send(sandbox.command(HOOK), payload.as_bytes());
            assert_eq!(reply.contains("READ_ONLY"), is_refused, "{prompt}: {reply}");
            chat.end_turn();
            sandbox.gov(&["check"]).exits(2).says("got no verdict");
        }
    }
}
