//! Programs that ask with `gov step`.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::sandbox::{Ran, Sandbox};

/// The exit status of each `gov step`, on one line.
fn statuses(sandbox: &Sandbox, flags: &[&str], steps: &[&str]) -> String {
    let script: String =
        steps.iter().map(|step| format!("gov step {step}; printf '%s ' $?\n")).collect();
    sandbox.run(flags, &script).stdout.trim().to_owned()
}

#[test]
fn the_third_update_is_refused_with_the_message() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .run(&["--quiet"], "gov step plan a; gov step read x; gov step plan b; gov step plan c")
        .exits(3);
    assert_eq!(
        (ran.stdout.as_str(), ran.stderr.as_str()),
        (
            "",
            "PLANNING_LOOP: 3 plan updates without execution.\nMax allowed: 2\nACTION REQUIRED: Stop planning and start executing.\n\
             You can refine the plan once there are real results. If no change was asked for, give your answer now.\n"
        )
    );
    sandbox.gov(&["check"]).exits(1);
}

#[test]
fn executions_and_people_reset_the_count_and_reads_do_not() {
    let steps = [
        "plan",
        "plan",
        "shell 'git status'",
        "progress",
        "plan",
        "shell git commit -m 'a b'",
        "plan",
        "plan",
        "prompt",
        "plan",
    ];
    assert_eq!(statuses(&Sandbox::new(), &[], &steps), "0 0 0 0 3 0 0 0 0 0");
}

#[test]
fn each_actor_has_its_own_count() {
    let steps = [
        "plan",
        "plan",
        "--actor b plan",
        "--actor b write",
        "plan",
        "--actor c --parent main write",
        "plan",
    ];
    assert_eq!(statuses(&Sandbox::new(), &[], &steps), "0 0 0 0 3 0 0");
}

#[test]
fn the_limit_and_the_modes_are_flags() {
    let sandbox = Sandbox::new();
    assert_eq!(statuses(&sandbox, &["--max-plan-updates", "3"], &["plan"; 4]), "0 0 0 3");
    assert_eq!(statuses(&sandbox, &["--on-loop", "report"], &["plan"; 8]), ["0"; 8].join(" "));
    sandbox.gov(&["check"]).exits(1);
    sandbox
        .run(&["--on-loop", "stop"], "gov step plan; gov step plan; gov step plan; exit 0")
        .exits(121);
}

#[test]
fn a_program_that_never_stops_planning_is_stopped_at_the_fifth_refusal() {
    let sandbox = Sandbox::new();
    sandbox.run(&[], "while :; do gov step plan; done").exits(121).says("7 plan updates");
    let stats = sandbox.latest_stats();
    assert_eq!(
        (&stats["outcome"], &stats["exit_status"], &stats["steps"]["plan"]),
        (&json!("stopped"), &json!(121), &json!(2))
    );
    assert_eq!(sandbox.recorded_steps().iter().position(|step| step["stopped"] == true), Some(6));
}

#[test]
fn nothing_is_let_through_once_a_run_is_being_stopped() {
    let script = "trap '' TERM; for n in 1 2 3; do gov step plan; done; gov step write; echo $?";
    assert_eq!(Sandbox::new().run(&["--on-loop", "stop"], script).exits(121).stdout, "3\n");
}

#[test]
fn of_fifty_concurrent_updates_exactly_two_get_through() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .run(&[], "trap '' TERM; for n in $(seq 50); do (gov step plan $n; echo $?) & done; wait")
        .exits(121);
    assert_eq!([ran.stdout.matches('0').count(), ran.stdout.matches('3').count()], [2, 48]);
    assert_eq!(sandbox.latest_stats()["steps"]["refused"], 48);
}

#[test]
fn tokens_belong_to_the_steps_of_their_reply_whichever_is_reported_first() {
    for script in [
        "gov step usage --output 10; gov step plan; gov step usage --output 200; gov step write",
        "gov step plan; gov step usage --output 10; gov step write; gov step usage --output 200",
    ] {
        let sandbox = Sandbox::new();
        sandbox.run(&[], script).exits(0);
        let by = &sandbox.latest_stats()["tokens_by_activity"];
        assert_eq!([&by["planning"]["total"], &by["execution"]["total"]], [10, 200]);
    }
}

#[test]
fn a_step_outside_a_run_or_of_no_known_kind_is_bad_usage() {
    let sandbox = Sandbox::new();
    sandbox.gov(&["step", "plan"]).exits(2).says("gov run --");
    assert_eq!(
        statuses(&sandbox, &[], &["ponder", "shell", "usage --input -1", "plan '- [ ] a list'"]),
        "2 2 2 0"
    );
}

#[test]
fn a_run_in_which_nothing_was_heard_says_why_and_cannot_pass() {
    let sandbox = Sandbox::new();
    sandbox.gov(&["run", "--quiet", "--", "true"]).exits(0).says("never called `gov step`");
    sandbox.gov(&["check"]).exits(2).says("never called `gov step`");
}

#[test]
fn the_ledger_is_private_and_holds_no_secret_contents_or_prompt() {
    let sandbox = Sandbox::new();
    let script = r#"gov step prompt 'my private request'; gov step plan "Log in with $MY_TOKEN"
        gov step shell 'curl -u me:hunter2 https://example.com'; gov step shell 'echo "private text" > notes'
        gov step shell 'cat > a <<E
private text
E'"#;
    Ran::of(sandbox.command(&["run", "--", "sh", "-c", script]).env("MY_TOKEN", "plain words"))
        .exits(0);
    let ledger = sandbox.text_of(sandbox.only_ledger());
    assert!(
        ledger.contains("curl -u me:")
            && !["private", "hunter2", "plain words"].iter().any(|text| ledger.contains(text)),
        "{ledger}"
    );
    assert_eq!(sandbox.only_ledger().metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_examples_are_refused_and_recover() {
    for example in [&["sh", "looping-agent.sh"], &["python3", "minimal_agent.py"]] {
        let (sandbox, path) =
            (Sandbox::new(), format!("{}/examples/{}", env!("CARGO_MANIFEST_DIR"), example[1]));
        sandbox.gov(&["run", "--", example[0], &path]).exits(0).says("PLANNING_LOOP: 3");
        let steps = &sandbox.latest_stats()["steps"];
        assert_eq!([&steps["refused"], &steps["write"]], [1, 1]);
    }
}

#[test]
fn names_that_mix_letters_and_digits_are_kept_and_a_key_is_not() {
    let sandbox = Sandbox::new();
    let program =
        sandbox.write("agent2026v2", "#!/bin/sh\ngov step usage --model $1 --input 1000\n");
    std::fs::set_permissions(program, std::fs::Permissions::from_mode(0o755)).unwrap();
    let stats = |model: &str| {
        sandbox.gov(&["run", "--", "./agent2026v2", model]).exits(0);
        sandbox.gov(&["stats", "--json"]).json()
    };
    for model in ["claude-sonnet-4-5", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"] {
        let stats = stats(model);
        assert_eq!(
            (&stats["models"][0]["model"], &stats["cost_usd"]),
            (&json!(model), &json!(0.003))
        );
    }
    for model in ["gpt-4o-mini-2024-07-18", "Qwen/Qwen3-Coder-480B-A35B-Instruct", "llama3.1:70b"] {
        assert_eq!(stats(model)["models"][0]["model"], model);
    }
    assert_eq!(stats(&format!("sk-{}", "A1".repeat(9)))["models"][0]["model"], "[redacted]");
    sandbox.gov(&["show"]).says("agent2026v2");
}
