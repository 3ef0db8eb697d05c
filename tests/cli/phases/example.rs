//! `examples/auth-bug`, as its README runs it.

use super::*;

const TESTS: &str = "python3 -m unittest";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    shell(&sandbox, &format!("cp -R '{}/examples/auth-bug/.' .", env!("CARGO_MANIFEST_DIR")));
    sandbox
}

#[test]
fn a_bad_fix_is_reverted_and_a_second_attempt_needs_no_gathering() {
    let sandbox = project();
    shell(&sandbox, &format!("if {TESTS}; then exit 1; fi"));
    let bug = contents(&sandbox, "src/auth.py");
    let flags = ["run", "--two-phase", "--approve", "yes", "--verify", TESTS, "--revert-on-fail"];
    let careless = [&flags[..], &["--", "python3", "agent.py", "--careless"]].concat();
    sandbox.gov(&careless).exits(120).says("find_user() gives None");
    assert_eq!((contents(&sandbox, "src/auth.py"), outcome(&sandbox)), (bug, "reverted".into()));
    let reads = || sandbox.gov(&["stats", "--json"]).json()["steps"]["read"].clone();
    let gathered = reads();

    sandbox.gov(&["approve", "--note", "An unknown name must be turned away"]).exits(0);
    shell(&sandbox, TESTS);
    assert_eq!((reads(), outcome(&sandbox)), (gathered, "finished".into()));
    sandbox.gov(&["diff"]).exits(0).says("+        return False");

    sandbox.gov(&careless).exits(0);
    assert_eq!(outcome(&sandbox), "skipped");
}
