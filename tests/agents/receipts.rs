//! Receipts and verifying, on the real agents.

use std::fs;

use serde_json::{Value, json};

use crate::rig::script::*;
use crate::rig::{Agent, Rig};
use crate::sandbox::Ran;
use crate::screen::Screen;

on_each_agent!(test_runs_are_read_live_and_from_the_transcript);
on_agents!(a_failed_verifying_sends_it_back_in_the_same_turn: codex, gemini, copilot, qwen, pi; claude);
on_agents!(a_failure_is_recorded_and_shown_where_it_cannot_be_sent_back: opencode; kilo);
on_agents!(a_person_sees_it_sent_back_and_then_the_receipt: claude, opencode; codex, gemini, copilot, qwen, pi, kilo);
// These three would wait for a minute at most.
on_agents!(a_slow_command_neither_crashes_it_nor_passes: qwen; copilot, gemini);

const TESTS: &str = "import unittest, app\n\nclass Login(unittest.TestCase):\n    def test_name(self):\n        pass\n\n    def test_fixed(self):\n        app.FIXED\n";
const UNITTEST: &str = "python3 -B -m unittest";

fn project(agent: Agent) -> Rig {
    let rig = Rig::new(agent);
    rig.sandbox.write("test_app.py", TESTS);
    rig
}

fn change(line: &str) -> Turn {
    shell(&format!("echo '{line}' >> app.py"))
}

fn replayed(rig: &Rig) -> Value {
    let mut replay = rig.command(&["gov", "stats", "--history", "--json"]);
    let all = Ran::of(replay.env("GOV_DIR", rig.sandbox.root.join("no-ledgers"))).exits(0).json();
    all["sessions"][0].clone()
}

fn turns(rig: &Rig) -> Vec<Value> {
    rig.gov(&["show", "--json"]).exits(0).json()["turns"].as_array().unwrap().clone()
}

/// The outcome of each test run in the only ledger.
fn outcomes(rig: &Rig) -> Vec<Value> {
    let path = format!("sessions/{}.jsonl", rig.stats()["session"].as_str().unwrap());
    let ledger = fs::read_to_string(rig.sandbox.state.join(path)).unwrap();
    let records = ledger.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    records.map(|it| it["tests"]["outcome"].clone()).filter(|it| !it.is_null()).collect()
}

fn test_runs_are_read_live_and_from_the_transcript(agent: Agent) {
    let rig = project(agent);
    let (quiet, piped) = (format!("{UNITTEST} 2> /dev/null"), format!("{UNITTEST} 2>&1 | tail -4"));
    let script =
        [shell(&quiet), change("FIXED = 1"), shell(&quiet), change("del FIXED"), shell(&piped)];
    rig.run(&[], script).exits(0).says("changed 1 file (+2 -0) · unittest failed: 1 of 2");
    assert_eq!(outcomes(&rig), ["failed", "passed", "failed"]);
    let tests = json!({"state": "failed", "command": piped, "passed": 1, "failed": 1});
    assert_eq!([&rig.stats()["tests"], &replayed(&rig)["tests"]], [&tests; 2]);
    assert_eq!(rig.told("changed 1 file"), [0; 0]);
}

fn a_failed_verifying_sends_it_back_in_the_same_turn(agent: Agent) {
    let rig = project(agent);
    rig.gov(&["verify", UNITTEST]).exits(0);
    rig.run(&[], [change("x = 1"), say("All pass."), change("FIXED = 1"), say("Done.")]).exits(0);
    let heard = rig.model().requests.last().unwrap().1.to_string();
    assert!(heard.contains("has no attribute") && heard.contains("say what blocks you"), "{heard}");
    let tests = json!({"state": "passed", "command": UNITTEST, "passed": 2, "failed": 0});
    assert_eq!(Vec::from_iter(turns(&rig).iter().map(|turn| &turn["tests"])), [&tests]);
    rig.gov(&["check", "--require-tests"]).exits(0);
}

fn a_failure_is_recorded_and_shown_where_it_cannot_be_sent_back(agent: Agent) {
    let rig = project(agent);
    rig.gov(&["verify", &format!("sleep 8; {UNITTEST}")]).exits(0);
    rig.run(&[], [change("x = 1"), say("All pass.")]).exits(0).says("so the work is not verified");
    rig.gov(&["check"]).exits(1).says("VERIFY_FAILED");
}

fn a_slow_command_neither_crashes_it_nor_passes(agent: Agent) {
    let rig = project(agent);
    rig.gov(&["verify", "sleep 63"]).exits(0);
    rig.run(&[], [change("x = 1")]).exits(0);
    assert_eq!(
        rig.stats()["tests"]["state"],
        if agent == Agent::Qwen { "unknown" } else { "passed" }
    );
}

fn a_person_sees_it_sent_back_and_then_the_receipt(agent: Agent) {
    let rig = project(agent);
    rig.gov(&["install", agent.name()]).exits(0);
    rig.gov(&["verify", UNITTEST]).exits(0);
    let screen = Screen::open(&rig, agent);
    let calls = [change("x = 1"), say("All pass."), change("FIXED = 1")];
    screen.turn("Fix the login", &calls, Some("turn 1 changed 1 file (+2 -0)"), "Fixed.");
    assert_eq!((turns(&rig).len(), &rig.stats()["tests"]["state"]), (1, &json!("passed")));
}
