//! Which session, workspace and processes a revert acts on.

use super::*;
use crate::phases::terminal::Terminal;

#[test]
fn a_revert_stops_at_the_files_of_a_run_that_overlapped() {
    for flags in ["--verify true", ""] {
        let sandbox = project("");
        let wait = |file: &str| format!("until [ -e ../{file} ]; do sleep 0.02; done");
        let theirs = format!("{}; gov step write theirs; echo x > theirs", wait("started"));
        let ours = format!("echo $GOV_SESSION > ../started; echo x > ours; {}", wait("done"));
        shell(
            &sandbox,
            &format!(
                "(gov run {flags} -- sh -c '{theirs}'; touch ../done) &
                 gov run --verify true -- sh -c '{ours}'; wait"
            ),
        );
        let id = contents(&sandbox, "../started").unwrap();
        sandbox.gov(&["revert", id.trim()]).exits(1).says("theirs (session ");
        sandbox.gov(&["revert", id.trim(), "--", "ours"]).exits(0);
        assert_eq!(shell(&sandbox, "ls"), "a\ntheirs\n");
    }
}

#[test]
fn runs_one_after_another_are_reverted_one_by_one() {
    let sandbox = project("");
    phase(&sandbox, "echo 1 > a");
    let first = session(&sandbox);
    phase(&sandbox, "echo 2 > a");
    revert(&sandbox);
    sandbox.gov(&["revert", &first]).exits(0);
    assert_eq!(contents(&sandbox, "a").unwrap(), "old\n");
}

#[test]
fn a_later_session_is_mentioned_or_asked_about() {
    let sandbox = project("");
    phase(&sandbox, "echo new > a");
    let id = session(&sandbox);
    sandbox.run(&[], "true").exits(0);
    let later = format!("a later session, {}", session(&sandbox));
    let answer = |command: &str, keys: &str| {
        let mut terminal = Terminal::start(sandbox.command(&[command]));
        terminal.answer(&format!("session {id}? [y]es, [n]o: "), keys);
        (terminal.status(), contents(&sandbox, "a").unwrap())
    };
    revert(&sandbox).says(&id);
    assert_eq!(answer("approve", "n\n"), (Some(125), "old\n".into()));
    sandbox.gov(&["approve"]).exits(0).says(&later);
}

#[test]
fn a_renamed_workspace_is_recognised_and_no_other_folder_is_taken_for_it() {
    let mut sandbox = Sandbox::new();
    sandbox.write("sub/a", "old\n");
    phase(&sandbox, "echo new > sub/a; echo x > made");
    let id = session(&sandbox);
    shell(
        &sandbox,
        "cd ..; mv work renamed; cp -R renamed copy; mkdir work; echo mine > work/made",
    );
    for other in ["work", "copy"] {
        sandbox.work = sandbox.root.join(other);
        let before = tree(&sandbox);
        sandbox.gov(&["revert", &id, "--force"]).exits(1).says("cannot be shown to be it");
        assert_eq!(tree(&sandbox), before);
    }
    sandbox.work = sandbox.root.join("renamed/sub");
    sandbox.gov(&["revert", &id]).exits(0).says("renamed");
    assert_eq!(shell(&sandbox, "cat a ../../work/made; ls .."), "old\nmine\nsub\n");
    sandbox.work.pop();
    sandbox.gov(&["revert", "--undo"]).exits(0);
}

#[test]
fn a_paused_session_is_approved_only_in_its_renamed_workspace() {
    let mut sandbox = Sandbox::new();
    sandbox.write("a", "old\n");
    sandbox.run(&["--two-phase"], &staged("echo new > a")).exits(122);
    let id = session(&sandbox);
    shell(&sandbox, "cd ..; mv work renamed; cp -Rp renamed copy; mkdir work");
    for other in ["work", "copy"] {
        sandbox.work = sandbox.root.join(other);
        sandbox.gov(&["approve"]).exits(125);
        sandbox.gov(&["approve", &id]).exits(125).says("is not the folder");
    }
    sandbox.work = sandbox.root.join("renamed");
    sandbox.gov(&["approve", &id]).exits(0);
    assert_eq!(shell(&sandbox, "cat a ../copy/a"), "new\nold\n");
}

#[test]
fn a_revert_ends_no_process_of_another_session_whatever_its_record_says() {
    for name in ["tools", "gov-run-0123456789abcdef"] {
        let sandbox = project("");
        phase(&sandbox, "echo new > a");
        let site = sandbox.root.join(name);
        let mut sleep = sandbox.program("sleep");
        let mut bystander = sleep.arg("60").env("TOOLS", site.join("bin")).spawn().unwrap();
        let file = sandbox.state.join(format!("sessions/{}/phases.json", session(&sandbox)));
        let mut state: serde_json::Value =
            serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        state["site"] = site.to_str().into();
        fs::write(file, state.to_string()).unwrap();
        revert(&sandbox);
        let survived = bystander.try_wait().unwrap().is_none();
        let _ = bystander.kill();
        bystander.wait().unwrap();
        assert!(survived || name != "tools" && !cfg!(target_os = "linux"), "{name}");
    }
}

#[test]
fn a_later_revert_stops_what_its_own_session_left_running() {
    let sandbox = project("");
    phase(&sandbox, "echo new > a; sleep 20 > /dev/null 2>&1 &");
    revert(&sandbox).says("stopped what the phase left running: sleep");
}

#[test]
fn an_open_conversation_is_reverted_and_its_ledger_stays_open() {
    let sandbox = project("");
    let killed = sandbox.run(&["--verify", "true"], "echo new > a; kill -9 $PPID");
    assert_eq!(killed.status, None);
    let ledger = || {
        shell(
            &sandbox,
            "rm -f \"$GOV_DIR\"/sessions/*/phases.json; cat \"$GOV_DIR\"/sessions/*.jsonl",
        )
    };
    let open = ledger();
    sandbox.gov(&["diff"]).exits(0).says("-old\n+new\n");
    revert(&sandbox).says("cut short");
    assert_eq!(contents(&sandbox, "a").unwrap(), "old\n");
    let added: serde_json::Value =
        serde_json::from_str(ledger().strip_prefix(&open).unwrap()).unwrap();
    assert_eq!(added["type"], "restored");
}
