//! From findings to execution: approval, pausing, skipping, verifying and reuse.

use super::terminal::Terminal;
use super::*;

/// Logs each phase outside the workspace, and writes what it was given when it executes.
const SCRIPT: &str = r#"gov step read look; echo "$GOV_PHASE$GOV_NOTE" >> "$HOME/phases"
if [ "$GOV_PHASE" = gather ]; then echo "The plan$GOV_NOTE" > "$GOV_FINDINGS"
else cat "$GOV_FINDINGS" > app.py; fi"#;

fn phases(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.home.join("phases")).unwrap_or_default().trim().replace('\n', " ")
}

fn state(sandbox: &Sandbox) -> [String; 3] {
    [phases(sandbox), outcome(sandbox), contents(sandbox, "app.py").unwrap().trim().to_owned()]
}

#[test]
fn with_no_terminal_the_session_pauses_until_it_is_approved() {
    let sandbox = repository();
    let paused =
        sandbox.run(&["--two-phase"], SCRIPT).exits(122).says("| The plan").says("gov approve");
    assert_eq!(
        (state(&sandbox), &*paused.stdout),
        (["gather", "paused", "old"].map(String::from), "")
    );
    let id = session(&sandbox);
    sandbox.gov(&["approve", "--note", "+note"]).exits(0);
    assert_eq!(state(&sandbox), ["gather execute+note", "finished", "The plan"]);
    assert_eq!(session(&sandbox), id);
    sandbox.gov(&["check"]).exits(0);
    sandbox.gov(&["approve"]).exits(125).says("has been executed");
}

#[test]
fn a_plan_that_is_turned_down_cannot_be_approved_later() {
    let sandbox = repository();
    sandbox.run(&["--two-phase", "--approve", "no"], SCRIPT).exits(122).says("| The plan");
    sandbox.gov(&["approve"]).exits(125).says("--reuse");
    assert_eq!(state(&sandbox), ["gather", "aborted", "old"]);
}

#[test]
fn a_paused_session_goes_on_in_another_checkout_of_the_same_commit() {
    let mut sandbox = repository();
    sandbox.write("sub/keep", "");
    shell(&sandbox, "git add .; git commit -qm Sub; git clone -q . ../clone");
    let first = sandbox.work.clone();
    sandbox.work.push("sub");
    sandbox.run(&["--two-phase", "--verify", "test -s app.py"], SCRIPT).exits(122);
    shell(&sandbox, "cp -R \"$GOV_DIR\" \"$GOV_DIR-copy\"");
    (sandbox.work, sandbox.state) = (sandbox.root.join("clone"), sandbox.root.join("state-copy"));

    shell(&sandbox, "git commit -q --allow-empty -m Later; git remote set-url origin work");
    sandbox.gov(&["approve"]).exits(125);
    shell(&sandbox, "git reset -q --hard HEAD~; echo edited > .gitignore");
    sandbox.gov(&["approve"]).exits(0).says(".gitignore (modified)").says("--verify passed");
    assert_eq!(contents(&sandbox, "sub/app.py").unwrap(), "The plan");
    assert!(!first.join("sub/app.py").exists());
    sandbox.gov(&["revert"]).exits(0);
    assert_eq!(contents(&sandbox, "sub/app.py"), None);
}

#[test]
fn another_commit_needs_force() {
    let sandbox = repository();
    sandbox.run(&["--two-phase"], SCRIPT).exits(122);
    shell(&sandbox, "git commit -q --allow-empty -m Later");
    sandbox.gov(&["approve"]).exits(125).says("the plan was made at commit");
    sandbox.gov(&["approve", "--force"]).exits(0);
    assert_eq!(phases(&sandbox), "gather execute");
}

#[test]
fn nothing_runs_when_there_is_nothing_to_do() {
    let sandbox = repository();
    sandbox.run(&["--two-phase", "--skip-if", "test -f app.py"], SCRIPT).exits(0);
    assert_eq!(state(&sandbox), ["", "skipped", "old"]);
    let content = format!("{SCRIPT}; echo NO_CHANGES >> \"$GOV_FINDINGS\"");
    sandbox.run(&["--two-phase", "--approve", "yes", "--skip-if", "false"], &content).exits(0);
    assert_eq!(state(&sandbox), ["gather", "skipped", "old"]);
}

#[test]
fn a_gathering_that_fails_or_is_told_to_end_is_not_executed() {
    for (ending, status) in
        [("exit 7", 7), ("trap 'exit 0' TERM; kill $PPID; while :; do sleep 0.01; done", 122)]
    {
        let sandbox = repository();
        sandbox
            .run(&["--two-phase", "--approve", "yes"], &format!("{SCRIPT}; {ending}"))
            .exits(status);
        assert_eq!(phases(&sandbox), "gather");
    }
}

#[test]
fn verify_judges_the_result_and_only_a_flag_or_a_person_reverts() {
    for (flags, ending, status, expected) in [
        (
            &["--verify", "grep -q plan app.py", "--revert-on-fail"][..],
            "",
            0,
            ["finished", "The plan"],
        ),
        (&["--verify", "false"], "", 120, ["finished", "The plan"]),
        (&["--verify", "touch made; false", "--revert-on-fail"], "", 120, ["reverted", "old"]),
        (&["--revert-on-fail"], "; [ $GOV_PHASE = gather ] || exit 7", 7, ["reverted", "old"]),
    ] {
        let sandbox = repository();
        let flags = [&["--two-phase", "--approve", "yes"], flags].concat();
        sandbox.run(&flags, &format!("{SCRIPT}{ending}")).exits(status);
        assert_eq!(state(&sandbox)[1..], expected, "{flags:?}");
        assert_eq!(contents(&sandbox, "made"), None);
    }
}

#[test]
fn verify_alone_gives_one_phase_from_a_checkpoint() {
    let sandbox = repository();
    sandbox.run(&["--verify", "false", "--revert-on-fail"], SCRIPT).exits(120);
    assert_eq!(state(&sandbox), ["execute", "reverted", "old"]);
}

#[test]
fn reuse_skips_gathering_only_for_the_same_task_and_workspace() {
    let sandbox = repository();
    let script = format!("{SCRIPT}; cat \"${{GOV_EARLIER_FINDINGS:-/dev/null}}\"");
    sandbox.run(&["--read-only"], &script).exits(0);
    let id = session(&sandbox);
    let flags = ["--two-phase", "--approve", "yes", "--reuse", &id];
    sandbox.run(&flags, &script).exits(0);
    assert_eq!(state(&sandbox), ["gather execute", "finished", "The plan"]);
    assert_eq!(sandbox.run(&flags, &script).exits(0).says("app.py (modified)").stdout, "The plan");
    sandbox.write("app.py", "old\n");
    sandbox.run(&flags, &format!("{script} # another task")).exits(0);
    assert_eq!(phases(&sandbox), "gather execute gather execute gather execute");
    sandbox.run(&["--reuse", "nonesuch"], SCRIPT).exits(125).says("nonesuch");
}

#[test]
fn auto_goes_by_the_words_of_an_agents_task() {
    let sandbox = repository();
    let agent = "printf '#!/bin/sh\\necho $GOV_PHASE\\n' > ../claude; chmod +x ../claude";
    shell(&sandbox, agent);
    let phases = |command: &[&str]| {
        sandbox
            .gov(&[&["run", "--two-phase=auto", "--approve=yes", "--"], command].concat())
            .exits(0)
            .stdout
    };
    assert_eq!(phases(&["../claude", "-p", "Fixing the login"]), "gather\nexecute\n");
    assert_eq!(phases(&["../claude", "-p", "Explain the prefix", "--name", "fix"]), "execute\n");
    assert_eq!(phases(&["sh", "../claude", "Explain"]), "gather\nexecute\n");
}

#[test]
fn flags_that_make_no_sense_together_run_nothing() {
    let sandbox = repository();
    for flags in [
        &["--read-only", "--two-phase"][..],
        &["--approve", "no"],
        &["--two-phase", "--verify", ""],
    ] {
        sandbox.run(flags, SCRIPT).exits(125);
    }
    assert_eq!(phases(&sandbox), "");
}

#[test]
fn findings_stay_text() {
    let script = r#"printf '\033[2J\n::error::x ##[error]\n' > "$GOV_FINDINGS""#;
    let shown = repository().run(&["--two-phase"], script).exits(122).stderr;
    assert!(shown.contains("  | \u{fffd}[2J\n  | ::error::x ## [error]\n"), "{shown}");
}

#[test]
fn a_person_can_replan_approve_and_revert() {
    let sandbox = repository();
    let mut terminal = Terminal::start(sandbox.command(&[
        "run",
        "--two-phase",
        "--verify",
        "false",
        "--",
        "sh",
        "-c",
        SCRIPT,
    ]));
    terminal.answer("[l]ater: ", "\n");
    terminal.answer("[l]ater: ", "r\n");
    terminal.answer("different? ", "+note\n");
    terminal.answer("The plan+note", "");
    terminal.answer("[l]ater: ", "Yes\n");
    terminal.answer("Revert? [y]es, [n]o: ", "y\n");
    assert_eq!(terminal.status(), Some(120));
    assert_eq!(state(&sandbox), ["gather gather+note execute", "reverted", "old"]);
}

#[test]
fn a_person_can_abort_or_leave_it_for_later() {
    for (keys, status, expected) in
        [("a\n", Some(122), "aborted"), ("\x04", Some(122), "paused"), ("\x03", None, "paused")]
    {
        let sandbox = repository();
        let mut terminal =
            Terminal::start(sandbox.command(&["run", "--two-phase", "--", "sh", "-c", SCRIPT]));
        terminal.answer("[l]ater: ", keys);
        assert_eq!(terminal.status(), status);
        assert_eq!(state(&sandbox), ["gather", expected, "old"]);
    }
}
