//! `gov verify`.

use super::*;
use crate::conversation::HOOK;

/// It passes once `app.py` says so, and leaves a line in `../runs` each time.
const CHECK: &str =
    "echo >> ../runs; grep -q fixed app.py || { echo 1 failed, 2 passed in 0.1s; exit 1; }";

fn verified(command: &str) -> Sandbox {
    let sandbox = project();
    sandbox.gov(&["verify", command]).exits(0);
    sandbox
}

fn runs(sandbox: &Sandbox) -> usize {
    std::fs::read(sandbox.root.join("runs")).unwrap_or_default().len()
}

#[test]
fn the_command_is_set_shown_and_removed_for_a_repository_and_its_worktrees() {
    let sandbox = project();
    let script = "gov verify; gov verify cargo test -- 'a b'; git worktree add -q ../other; cd ../other
        gov verify; gov verify ' '; gov verify --off; gov verify --off; GOV_DIR=.gov gov verify true";
    let shown = sh(&sandbox, &format!("exec 2>&1; {script}")).stdout;
    insta::assert_snapshot!(shown.replace(sandbox.root.to_str().unwrap(), ""));
}

#[test]
fn a_command_that_an_earlier_release_stored_still_holds() {
    let sandbox = verified("true");
    let file = std::fs::read_dir(sandbox.state.join("verify")).unwrap().next().unwrap().unwrap();
    sandbox.write(file.path(), include_str!("../../formats/verify-1.json"));
    assert_eq!(sandbox.gov(&["verify"]).exits(0).stdout, "npm test\n");
}

#[test]
fn a_failure_sends_the_agent_back_within_the_same_turn() {
    let sandbox = verified(CHECK);
    let chat = &Conversation::new(&sandbox);
    chat.prompt("Fix it");
    write(chat, "app.py", "broken\n");
    let first = stop(chat);
    write(chat, "app.py", "fixed\n");
    insta::assert_snapshot!(format!("{first:#}\n{:#}", stop(chat)));
    sandbox.gov(&["check", "--require-tests"]).exits(0);

    chat.prompt("What did you do?");
    run(chat, "cat app.py");
    assert_eq!((stop(chat), runs(&sandbox)), (Value::Null, 2));
}

#[test]
fn it_does_so_three_times_for_a_prompt_and_not_after_no_change() {
    let sandbox = verified(CHECK);
    let chat = &Conversation::new(&sandbox);
    let is_sent_back = |text: &str| {
        write(chat, "app.py", text);
        stop(chat)["decision"] == "block"
    };
    chat.prompt("Fix it");
    assert_eq!(["1", "2", "3", "4"].map(is_sent_back), [true, true, true, false]);
    sandbox.gov(&["check"]).exits(1).says("VERIFY_FAILED");

    chat.prompt("Try again");
    assert!(is_sent_back("5"));
    let gave_up = stop(chat);
    assert!(gave_up["decision"].is_null() && gave_up.to_string().contains("no further change"));
    assert_eq!((state(&sandbox), runs(&sandbox)), (json!("failed"), 5));
}

#[test]
fn a_cure_that_changes_no_file_counts_and_the_command_s_own_files_do_not() {
    let sandbox = verified("date +%N > report.xml; echo $$ >> report.xml; test -e ../installed");
    let chat = &Conversation::new(&sandbox);
    for (command, expected) in
        [("true | python3", "failed"), ("python3 -c \"open('../installed', 'w')\"", "passed")]
    {
        chat.prompt("Fix it");
        write(chat, "app.py", command);
        assert_eq!(stop(chat)["decision"], "block");
        run(chat, command);
        assert_eq!(
            (stop(chat)["decision"].take(), state(&sandbox)),
            (Value::Null, json!(expected))
        );
    }
}

#[test]
fn it_never_runs_while_read_only_or_after_an_error_and_no_agent_may_set_it() {
    let sandbox = verified(CHECK);
    let chat = &Conversation::new(&sandbox);
    chat.prompt("Fix it");
    assert!(chat.shell("gov verify true").contains("deny"));
    write(chat, "app.py", "broken\n");
    chat.hook("StopFailure", json!({}));
    chat.prompt("Go on");
    write(chat, "app.py", "still broken\n");
    chat.prompt("gov: look at it first");
    chat.end_turn();
    assert_eq!(runs(&sandbox), 0);
}

#[test]
fn two_sessions_take_turns() {
    let sandbox = verified("mkdir ../running && sleep 0.3 && rmdir ../running");
    let chats = ["a", "b"].map(|id| Conversation::named(&sandbox, id));
    for chat in &chats {
        chat.prompt("Fix it");
        write(chat, &format!("{}.py", chat.id), "x\n");
    }
    for hook in chats.each_ref().map(|chat| chat.start(HOOK, "Stop", json!({}))) {
        let reply = String::from_utf8(hook.wait_with_output().unwrap().stdout).unwrap();
        assert!(reply.contains("passed"), "{reply}");
    }
}

#[test]
fn a_hook_that_is_killed_leaves_the_work_unverified() {
    let sandbox = verified("kill -KILL $PPID");
    let chat = &Conversation::new(&sandbox);
    chat.prompt("Fix it");
    write(chat, "app.py", "fixed\n");
    pytest(chat, "3 passed");
    assert!(!chat.start(HOOK, "Stop", json!({})).wait().unwrap().success());
    chat.hook("SessionEnd", json!({}));
    assert_eq!(state(&sandbox), "unknown");
    sandbox.gov(&["check", "--require-tests"]).exits(1).says("VERIFY_UNFINISHED");
}

#[test]
fn a_program_is_verified_when_it_ends() {
    let sandbox = verified(CHECK);
    sandbox.run(&[], "gov step write; echo broken > app.py").exits(0).says("is not verified");
    sandbox.gov(&["check"]).exits(1);
    sandbox.run(&[], "gov step write; echo fixed > app.py").exits(0).says("changed 1 file (+1 -1)");
    sandbox.gov(&["check", "--require-tests"]).exits(0);
}
