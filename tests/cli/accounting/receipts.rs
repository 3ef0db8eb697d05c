//! Changed files, tests and flags, wherever sessions are shown.

use serde_json::json;

use super::ledger::Ledger;
use crate::sandbox::Sandbox;

/// The first turn only reads. The second edits on another branch, removes a test, and fails the rest.
fn failing() -> Ledger {
    let edit = json!({"paths": ["a.py"], "only_paths": true, "edits": {"code": true}});
    let result = json!({"outcome": "failed", "runner": "pytest", "passed": 30, "failed": 1});
    let changes = json!({"turn": 2, "files": 2, "paths": ["a.py", "test_a.py"], "added": 52, "removed": 7,
        "edits": {"code": true, "tests": -1}, "not_undoable": 0});
    let run = Ledger::claude("s").header(json!({"branch": "main"})).prompt(0).step(1, "read");
    let run =
        run.usage(1, &[1], 100).turn_end(2, 0).add(10, "branch", json!({"name": "fix"})).prompt(10);
    let run = run.step(11, "write").with(edit).done(12, 2);
    let run =
        run.step(13, "run").with(json!({"tests": true})).done(14, 3).with(json!({"tests": result}));
    run.turn_end(15, 0).add(15, "changes", changes).end(16, "finished")
}

#[test]
fn every_output_has_the_tests_and_flags() {
    let sandbox = Sandbox::new();
    let path = failing().save(&sandbox);
    let gov = |line: &str| sandbox.gov(&Vec::from_iter(line.split(' ').chain([&*path]))).exits(0);
    let tests = json!({"state": "failed", "command": "what", "passed": 30, "failed": 1});
    for session in
        [gov("stats --json").json(), gov("sessions --json").json()["sessions"][0].clone()]
    {
        let shown = ["tests", "flags", "files_changed"].map(|field| &session[field]);
        assert_eq!(shown, [&tests, &json!(["tests_removed"]), &json!(2)]);
    }
    let receipt = "changed 2 files (+52 -7) · pytest failed: 1 of 31 · 1 test removed";
    for (command, shown) in [
        ("stats", receipt),
        ("stats --since 2026-12-25T09:00:09Z", receipt),
        ("stats --csv", ",2,failed,30,1,tests_removed\n"),
        ("export --format csv", ",failed,30,1,tests_removed\n"),
        (
            "export",
            r#""tests":"failed","tests_passed":30,"tests_failed":1,"flags":"tests_removed""#,
        ),
        ("export --format otlp", r#""gov.tests","value":{"stringValue":"failed"}"#),
        ("report -o -", "pytest failed: 1 of 31</span> <em>1 test removed</em>"),
    ] {
        gov(command).says(shown);
    }
    insta::assert_snapshot!("sessions", gov("sessions").stdout);
}
