//! The verdict that a reviewer would give.

use super::*;

const LOOP: &str = "gov run -- sh -c 'gov step plan; gov step plan; gov step plan; true'";
const CLEAN: &str = "gov run -- gov step write";

#[test]
fn a_failed_verifying_fails_the_check_in_every_format() {
    let sandbox = project();
    sandbox.gov(&["run", "--verify", "false", "--", "gov", "step", "write", "x"]).exits(120);
    for format in ["text", "json", "github", "junit"] {
        sandbox.gov(&["check", "--format", format]).exits(1).says("VERIFY_FAILED");
    }
    let second_passes = ["--verify", "test $(wc -l < tries) = 2", "--retries", "1"];
    sandbox.run(&second_passes, "gov step write; echo >> tries").exits(0);
    sandbox.gov(&["check", "--require-tests"]).exits(0);
}

#[test]
fn an_agent_that_gov_stopped_fails_the_check_whatever_is_tolerated() {
    let stall = "while :; do gov step run make && gov step done --failed --result no; done";
    for (script, cause) in
        [(stall, "a stall"), ("while :; do gov step plan; done", "a planning loop")]
    {
        let sandbox = Sandbox::new();
        sandbox.run(&[], script).exits(121);
        let ran = sandbox.gov(&["check", "--max-loops", "9", "--max-stalls", "9"]).exits(1);
        ran.says(&format!("AGENT_STOPPED: gov stopped the agent for {cause}"));
    }
}

#[test]
fn tests_are_required_only_on_request_and_the_summary_leads_with_the_receipt() {
    let sandbox = project();
    sandbox.run(&[], "gov step write; echo Notes > NOTES.md").exits(0);
    sandbox.gov(&["check", "--require-tests"]).exits(0);
    let script = "GOV_TEST_TIME=2026-03-01T12:00:00Z GOV_TEST_SESSION=s1 gov run -q -- sh -c \
        'gov step write; rm -r .github test_app.py'; gov check s1 > /dev/null &&
        GITHUB_STEP_SUMMARY=../summary gov check s1 --require-tests --format github
        echo \"status $?\"; cat ../summary";
    insta::assert_snapshot!(sh(&sandbox, script).stdout);
}

#[test]
fn each_system_s_job_is_judged_by_its_own_sessions() {
    for variables in [
        "GITHUB_ACTIONS=true GITHUB_RUN_ID=#",
        "GITLAB_CI=true CI_JOB_ID=#",
        "JENKINS_URL=https://ci.example.com JOB_NAME=app BUILD_NUMBER=#",
        "BUILDKITE=true BUILDKITE_BUILD_ID=1 BUILDKITE_JOB_ID=#",
        "CIRCLECI=true CIRCLE_JOB=app CIRCLE_BUILD_NUM=#",
        "TF_BUILD=True BUILD_BUILDID=# SYSTEM_JOBID=1",
        "BITBUCKET_BUILD_NUMBER=#",
    ] {
        let sandbox = Sandbox::new();
        let build = |number, script: &str| {
            sh(&sandbox, &format!("export {}; {script}; gov check", variables.replace('#', number)))
        };
        build("1", &format!("{LOOP}; {CLEAN}")).exits(1).says("in 2 sessions");
        build("2", CLEAN).exits(0);
        build("3", "true").exits(2).says("no session has run in this CI job");
    }
}

#[test]
fn an_ungoverned_agent_of_the_same_job_is_judged_from_its_transcript() {
    let sandbox = project();
    let plan = |item| ("TodoWrite", json!({"todos": [{"content": item, "status": "pending"}]}), "");
    let read = || ("Read", json!({"file_path": "app.py"}), "a = 1");
    let loops_in = |folder: &std::path::Path| {
        let calls = [plan("a"), read(), plan("b"), read(), plan("c")];
        let text = transcript(folder.to_str().unwrap(), &chrono::Utc::now().to_rfc3339(), &calls);
        sandbox.write(sandbox.home.join(".claude/projects/app/bare.jsonl"), text);
        std::thread::sleep(std::time::Duration::from_millis(20));
    };
    let job = |number: u32, script: &str| {
        sh(
            &sandbox,
            &format!("export GITHUB_ACTIONS=true GITHUB_RUN_ID={number}; {script}; gov check"),
        )
    };
    loops_in(&sandbox.work);
    job(1, CLEAN).exits(1).says("NOT_GOVERNED").says("PLANNING_LOOP");
    job(2, CLEAN).exits(0);
    loops_in(&sandbox.home);
    job(2, "true").exits(0);
    loops_in(&sandbox.work);
    job(2, "true").exits(1);
}

#[test]
fn a_second_phase_whose_every_edit_is_denied_exits_with_120() {
    let sandbox = project();
    let edit =
        json!({"tool_name": "Write", "tool_input": {"file_path": "app.py"}, "tool_use_id": "1"});
    let chat = Conversation::new(&sandbox);
    sandbox.write("../before", chat.payload("PreToolUse", edit.clone()));
    sandbox.write("../after", chat.payload("PostToolBatch", json!({"tool_calls": [edit]})));
    let script = r#"if [ "$GOV_PHASE" = gather ]; then gov step read; echo Fix it > "$GOV_FINDINGS"
        else gov hook claude < ../before; gov hook claude < ../after; fi"#;
    sandbox.run(&["--two-phase", "--approve", "yes"], script).exits(120).says("denied every edit");
}
