//! The GitHub Action's inputs and failures.

use std::fs;

use crate::github::{Job, yaml};
use crate::machine::Machine;
use crate::rig::Agent;
use crate::server::{RELEASE, VERSION, archive, packages};

const LOOP: &str = "gov run -- sh -c 'gov step plan; gov step plan; gov step plan; true'";

fn job<'a>(machine: &'a Machine, inputs: &str, script: &str) -> Job<'a> {
    let action = format!("{{uses: OWNER/gov/.github/action@v{VERSION}, with: {{{inputs}}}}}");
    Job::run(machine, &yaml(&format!("jobs: {{a: {{steps: [{action}, run: {script:?}]}}}}")), "a")
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn an_archive_with_another_checksum_is_not_used() {
    let machine = Machine::new(Agent::Claude);
    let listed = fs::read_to_string(packages().join(archive() + ".sha256")).unwrap();
    let (right, wrong) = (&listed[..64], "f".repeat(64));
    let refused = |inputs: &str| {
        let log = job(&machine, inputs, "true").fails_at(&["gov"]).log;
        assert!(log.contains(&format!("has the checksum {right} in place of {wrong}")), "{log}");
        machine.shell("find ../temp ~ -type f -name gov | grep .").exits(1);
    };
    refused(&format!("sha256: {wrong}"));
    machine.rig.sandbox.write(format!("../served/{}.sha256", archive()), &wrong);
    refused("");

    let pinned = format!("sha256: '{right}', release-url: '{}{RELEASE}/'", machine.url);
    job(&machine, &pinned, "gov run -- gov step write").fails_at(&[]).summarises("✅");
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn a_mistake_in_an_input_fails_before_the_agent_starts() {
    let machine = Machine::new(Agent::Claude);
    for (inputs, message) in [
        ("max-loops: few".into(), "max-loops is few. Set it to a whole number"),
        ("require-agent: maybe".into(), "require-agent is maybe. Set it to true or false"),
        (format!("release-url: '{}/nothing'", machine.url), "cannot download"),
    ] {
        let log = job(&machine, &inputs, "true").fails_at(&["gov"]).log;
        assert!(log.contains(&format!("::error title=gov::{message}")), "{log}");
    }
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn a_job_with_no_agent_fails_unless_that_is_allowed() {
    let machine = Machine::new(Agent::Claude);
    job(&machine, "", "true").fails_at(&["Post gov"]).summarises("no session has run");
    let lenient = "require-agent: false";
    job(&machine, lenient, "true").fails_at(&[]).summarises("no agent was governed");
    job(&machine, lenient, LOOP).fails_at(&["Post gov"]).summarises("PLANNING_LOOP");
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn loops_can_be_tolerated_and_the_hooks_go_with_the_job() {
    let machine = Machine::new(Agent::Claude);
    let script =
        format!("ls ~/.claude/skills/gov ~/.codex/hooks.json ~/.gemini/extensions/gov; {LOOP}");
    job(&machine, "max-loops: 1", &script).fails_at(&[]).summarises("PLANNING_LOOP");
    assert_eq!(machine.shell("find ~ -type f").exits(0).stdout, "");
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn the_work_can_be_verified_and_tests_required() {
    let machine = Machine::new(Agent::Claude);
    let work = "gov run -- sh -c 'gov step write; echo x > new.py'";
    job(&machine, "", work).fails_at(&[]).summarises("changed 1 file (+1 -0) · no test ran");
    job(&machine, "require-tests: true", work)
        .fails_at(&["Post gov"])
        .summarises("TESTS_NOT_PASSED");
    job(&machine, "verify: test -f other.py", work)
        .fails_at(&["Post gov"])
        .summarises("VERIFY_FAILED");
    job(&machine, "verify: test -f new.py, require-tests: true", work).fails_at(&[]);
}
