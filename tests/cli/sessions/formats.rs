//! The frozen sample of a conversation: its state in format 2, its findings, its mark and its kept settings.

use serde_json::json;

use crate::conversation::Conversation;
use crate::sandbox::{Ran, Sandbox};

#[test]
fn it_goes_on_with_its_count_its_turn_its_phase_and_its_limit() {
    let sandbox = Sandbox::new();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/conversation-2");
    Ran::of(sandbox.program("cp").args(["-R", sample]).arg(&sandbox.state)).exits(0);
    let chat = Conversation::new(&sandbox);
    sandbox.gov(&["show", &chat.session()]).exits(0).says("| 1. Check for None");
    let line = chat.send(sandbox.command(&["statusline"]), chat.payload("", json!({})).as_bytes());
    assert_eq!(line, "gov: read-only · 1 file · tests passed · 0 of 2 plan updates left\n");

    let plan = json!({"tool_name": "TodoWrite", "tool_input": {"todos": []}});
    assert!(chat.hook("PreToolUse", plan).contains("PLANNING_LOOP: 3 plan updates"));
    sandbox.write("gov.toml", "max_plan_updates = 9");
    chat.prompt("Go on");
    assert!(chat.shell("rm app.py").contains("READ_ONLY"));
    let stats = sandbox.gov(&["stats", &chat.session(), "--by", "turn", "--json"]).exits(0).json();
    assert_eq!([&stats["budget"]["max_plan_updates"], &stats["damaged_lines"]], [2, 0]);
    assert_eq!(stats["groups"].as_array().unwrap().len(), 4);
}
