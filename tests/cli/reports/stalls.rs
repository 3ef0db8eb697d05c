//! Stalls, and the outcomes of steps, in every output.

use serde_json::json;

use crate::accounting::ledger::Ledger;
use crate::sandbox::Sandbox;

/// A call fails, fails alike three more times, and is then refused.
fn stalled() -> Ledger {
    let mut run = Ledger::claude("s");
    for step in 1..=4 {
        let outcome = json!({"failed": true, "new": step == 1});
        run = run.step(step.into(), "run").done(step.into(), step).with(outcome);
    }
    let refused = json!({"stall": 2, "refused": "no_progress"});
    let run = run.add(5, "stall", json!({"actor": 0, "steps": [2, 3, 4]}));
    run.step(6, "run").with(refused).end(7, "finished")
}

#[test]
fn every_output_shows_a_stall_and_none_calls_it_a_loop() {
    let sandbox = Sandbox::new();
    let path = stalled().save(&sandbox);
    let found = json!([{"step": 2, "at": "2026-12-25T09:00:02Z", "repeats": 4}]);
    assert_eq!(stalled().stats()["stalls"], found);
    for (command, shown) in [
        ("stats", "Stalls   1, at step 2 (4 repeats)"),
        ("stats --csv", ",false,1,0,,,,\n"),
        ("stats --by day --csv", "cost_partial,stalls\n"),
        ("log", "(NO_PROGRESS, failed, nothing new, why)"),
        ("log --json", r#""failed":null,"new":null,"stall":2,"starts_stall":false"#),
        ("export --format csv", ",true,false,2,true,"),
        ("export --format otlp", r#""gov.stalls","value":{"intValue":"1"}"#),
        ("export --format otlp", r#""gen_ai.provider.name","value":{"stringValue":"anthropic"}"#),
        ("report -o -", "Stall from step 2"),
        ("check", "warning: NO_PROGRESS: a stall of 4 calls"),
        ("check --format github", "::warning title=NO_PROGRESS::"),
        ("check --format junit", "NO_PROGRESS: a stall"),
        ("check --json", "\"repeats\": 4"),
    ] {
        let args: Vec<_> = command.split(' ').chain([path.as_str()]).collect();
        assert!(!sandbox.gov(&args).exits(0).says(shown).stdout.contains("PLANNING_LOOP"));
    }
}

#[test]
fn stalls_fail_a_check_only_past_max_stalls() {
    let sandbox = Sandbox::new();
    let path = stalled().save(&sandbox);
    sandbox.gov(&["check", &path, "--max-stalls", "1"]).exits(0);
    let check = |format| sandbox.gov(&["check", &path, "--max-stalls", "0", "--format", format]);
    check("junit").exits(1).says("type=\"NO_PROGRESS\"");
    check("github").exits(1).says("::error title=NO_PROGRESS::");
}

#[test]
fn a_stall_belongs_to_the_window_in_which_it_began() {
    let sandbox = Sandbox::new();
    stalled().save(&sandbox);
    let stalls = ["--until", "--since"].map(|side| {
        let ran = sandbox.gov(&["stats", "--json", "ledgers", side, "2026-12-25T09:00:03Z"]);
        ran.exits(0).json()["totals"]["stalls"].take()
    });
    assert_eq!(stalls, [1, 0]);
}

#[test]
fn a_failed_plan_is_no_update_and_a_repeat_closes_no_cycle() {
    let plan = |update| json!({"update": update, "streak": 1, "over": update > 2});
    let run = Ledger::claude("s").step(1, "plan").with(plan(1));
    let run =
        run.step(2, "plan").with(plan(3)).done(2, 2).with(json!({"failed": true, "new": false}));
    let stats = run.step(3, "run").done(3, 3).with(json!({"new": false})).stats();
    assert_eq!(json!([stats["plan_updates"], stats["loops"], stats["cycles"]]), json!([1, [], 0]));
}

#[test]
fn a_bare_check_names_its_session_and_its_age() {
    let sandbox = Sandbox::new();
    let started = chrono::Utc::now() - chrono::TimeDelta::hours(73);
    let here = sandbox.work.canonicalize().unwrap();
    let old = stalled().header(json!({"workspace": here, "started_at": started}));
    sandbox.write(sandbox.state.join("sessions/s.jsonl"), old.text());
    for format in ["text", "json"] {
        let ran = sandbox.gov(&["check", "--format", format]).exits(0);
        ran.says("Session s (claude), the latest of this workspace, started 3 days ago");
    }
}
