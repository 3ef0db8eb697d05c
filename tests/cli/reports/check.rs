//! The CI gate.

use serde_json::json;

use crate::accounting::ledger::Ledger;
use crate::sandbox::{Ran, Sandbox};

fn check(ledger: &Ledger, flags: &[&str]) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.gov(&[&["check", &ledger.save(&sandbox)], flags].concat())
}

fn healthy(session: &str) -> Ledger {
    let run = Ledger::claude(session).step(1, "plan").with(json!({"update": 1, "streak": 1}));
    run.step(9, "write").end(10, "finished")
}

#[test]
fn a_loop_fails_with_its_updates_and_what_they_took_though_the_agent_recovered() {
    let looping = Ledger::recovering("s1", "Find the bug; Fix it");
    insta::assert_snapshot!("text", check(&looping, &[]).exits(1).stdout);
    insta::assert_snapshot!("junit", check(&looping, &["--format", "junit"]).exits(1).stdout);
    let found = &check(&looping, &["--format", "json"]).exits(1).json()["sessions"][0]["loops"][0];
    assert_eq!(
        json!([found["seconds"], found["tokens"], found["steps"][2]["verdict"]]),
        json!([10.0, 3330, "refused"])
    );
}

#[test]
fn a_healthy_run_passes_and_says_how_many_updates_it_saw() {
    let ran = check(&healthy("s"), &[]).exits(0);
    assert_eq!(ran.stdout, "Passed: 0 planning loops among 1 plan update in 1 session\n");
}

#[test]
fn max_loops_counts_over_all_the_sessions() {
    let sandbox = Sandbox::new();
    Ledger::recovering("a", "plan").save(&sandbox);
    Ledger::recovering("b", "plan").save(&sandbox);
    sandbox.gov(&["check", "ledgers", "--max-loops", "1"]).exits(1);
    let tolerated = |format| {
        sandbox.gov(&["check", "ledgers", "--max-loops", "2", "--format", format]).exits(0)
    };
    assert!(
        !tolerated("github").says("::warning title=PLANNING_LOOP::").stdout.contains("::error")
    );
    tolerated("junit").says("failures=\"0\"");
}

#[test]
fn much_planning_is_a_warning_and_no_failure() {
    let slow = Ledger::claude("s").step(90, "plan").step(100, "write").end(100, "finished");
    for format in ["text", "json", "github", "junit"] {
        check(&slow, &["--format", format]).exits(0).says("SESSION_PLANNING_EXCESSIVE").says("90%");
    }
    let at_the_guide = Ledger::claude("s").step(30, "plan").step(100, "write").end(100, "finished");
    assert_eq!(
        check(&at_the_guide, &["--json"]).exits(0).json()["sessions"][0]["warnings"],
        json!([])
    );
}

#[test]
fn what_gov_did_not_see_never_passes() {
    let gap =
        |run: Ledger| run.add(1, "gap", json!({"reason": "hooks are off"})).end(2, "finished");
    for (ledger, why) in [
        (gap(Ledger::silent("s")), "not governed: hooks are off"),
        (gap(Ledger::claude("s")), "not fully governed: hooks are off"),
        (Ledger::silent("s").end(1, "finished"), "not governed"),
        (Ledger::claude("s").step(1, "write"), "interrupted"),
        (Ledger::claude("s").end(1, "interrupted"), "interrupted"),
        (Ledger::claude("s").end(1, "paused").phase(2, "execute"), "interrupted"),
    ] {
        for format in ["text", "json", "github", "junit"] {
            check(&ledger, &["--format", format, "--max-loops", "9"]).exits(2).says(why);
        }
    }
}

#[test]
fn a_session_that_was_skipped_or_is_paused_is_clean() {
    check(&Ledger::silent("s").end(1, "skipped"), &[]).exits(0);
    check(&Ledger::claude("s").step(1, "read").end(2, "paused"), &[]).exits(0);
}

#[test]
fn a_loop_in_a_damaged_ledger_is_still_shown() {
    let sandbox = Sandbox::new();
    let text = Ledger::recovering("s", "plan").text().replacen("\"type\":\"prompt\"", "oops", 1);
    sandbox.write("damaged.jsonl", text);
    sandbox
        .gov(&["check", "damaged.jsonl"])
        .exits(2)
        .says("line 3 is damaged")
        .says("PLANNING_LOOP");
}

#[test]
fn nothing_to_judge_is_said_in_the_format_that_was_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.gov(&["check"]).exits(2).says("no session has run");
    sandbox.gov(&["check", "--all"]).exits(2).says("no session to judge");
    assert_eq!(sandbox.gov(&["check", "--json"]).exits(2).json()["passed"], false);
    sandbox.gov(&["check", "--format", "junit"]).exits(2).says("errors=\"1\"");
}

#[test]
fn in_a_github_job_it_annotates_and_adds_to_the_summary() {
    let sandbox = Sandbox::new();
    let path = Ledger::recovering("s1", "Find the bug; Fix it").save(&sandbox);
    let summary = sandbox.write("summary.md", "Earlier.\n");
    let in_job = |summary: &std::path::Path| {
        let mut command = sandbox.command(&["check", &path]);
        Ran::of(command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", summary))
    };
    in_job(&summary)
        .exits(1)
        .says("\n::error title=PLANNING_LOOP::Session s1 (claude): 3 plan updates");
    insta::assert_snapshot!("summary", std::fs::read_to_string(&summary).unwrap());
    in_job(&sandbox.work).exits(1).says("cannot write the job summary");
}
