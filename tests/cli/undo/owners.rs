//! Only the turn's own changes are taken back.

use super::*;

#[test]
fn what_a_person_changes_between_turns_or_between_calls_survives() {
    let sandbox = project("");
    let agent = Agent::new(&sandbox);
    agent.turn(|it| it.script("echo 1 > a"));
    by_hand(&sandbox, "echo between turns > b");
    agent.turn(|it| {
        it.script("echo 2 > a");
        by_hand(&sandbox, "mkdir notes; echo between calls > notes/n");
        it.script("echo 2 > made")
    });
    sandbox
        .gov(&["revert"])
        .exits(0)
        .says("no call of the turn can have changed them: notes/n (created)");
    assert_eq!(files(&sandbox, "a b notes/n made"), "a0 between turns between calls -");
}

#[test]
fn where_both_changed_a_file_it_stops_and_names_it() {
    type Case = fn(&Agent, &dyn Fn());
    let cases: [(Case, &str); 8] = [
        (|it, edit| (it.write("a", "1"), it.chat.end_turn(), edit()).2, "a0"),
        // After Esc, of which no hook tells.
        (|it, edit| (it.write("a", "1"), edit()).1, "a0"),
        (|it, edit| (it.write("b", "1"), edit(), it.run("echo 1 >> a")).1, "a0+mine"),
        // A command that does not name the file changes it, puts it back, or deletes it.
        (|it, edit| (it.write("b", "1"), edit(), it.script("sed -i s/i/I/ a")).1, "a0+mine"),
        (|it, edit| (it.write("b", "1"), edit(), it.script("git checkout -q .")).1, "a0+mine"),
        (|it, edit| (it.write("b", "1"), edit(), it.script("rm a")).1, "a0+mine"),
        (
            |it, edit| (it.script(":"), edit(), it.script(":"), edit(), it.script("echo 1 > a")).1,
            "a0+mine+mine",
        ),
        (
            |it, edit| {
                (
                    it.write("a", "1"),
                    it.chat.end_turn(),
                    edit(),
                    it.turn(|it| it.run("echo 2 >> a")),
                )
                    .2
            },
            "a0",
        ),
    ];
    for (number, (case, forced)) in cases.into_iter().enumerate() {
        let sandbox = project("");
        let agent = Agent::new(&sandbox);
        agent.chat.prompt("Go");
        case(&agent, &|| by_hand(&sandbox, "echo mine >> a"));
        let before = files(&sandbox, "a b");
        sandbox.gov(&["revert"]).exits(1).says(": a\n").says("--force");
        assert_eq!(files(&sandbox, "a b"), before, "case {number}");
        sandbox.gov(&["revert", "--force"]).exits(0);
        assert_eq!(files(&sandbox, "a"), forced, "case {number}");
        sandbox.gov(&["redo"]).exits(0);
        assert_eq!(files(&sandbox, "a b"), before, "case {number}");
    }
}

#[test]
fn an_edit_between_calls_survives_a_command_that_writes_it_back_unchanged() {
    let sandbox = project("");
    let agent = Agent::new(&sandbox);
    agent.turn(|it| {
        it.write("b", "1");
        by_hand(&sandbox, "echo mine | tee new x.log .a.swp >> a");
        it.script("git stash -qu; git stash pop -q; echo 1 >> x.log");
        by_hand(&sandbox, "rm .a.swp");
    });
    sandbox.gov(&["undo"]).exits(0);
    assert_eq!(files(&sandbox, "a b new x.log .a.swp"), "a0+mine b0 mine mine+1 -");
}

#[test]
fn a_formatter_s_hook_counts_as_part_of_the_call() {
    let sandbox = project("");
    Agent::new(&sandbox).turn(|it| (it.write("a", "x=1"), by_hand(&sandbox, "echo 'x = 1' > a")));
    sandbox.gov(&["undo"]).exits(0);
    assert_eq!(files(&sandbox, "a"), "a0");
}

#[test]
fn what_another_session_names_survives_even_during_a_command() {
    let long = format!("{0}/{0}/{0}", "x".repeat(83));
    let sandbox = project("echo c0 > c; echo d0 > d");
    let (ours, theirs) = (Agent::new(&sandbox), Agent::named(&sandbox, "other"));
    ours.chat.prompt("Go");
    let (running, _) = ours.start("sh -c 'echo 1 > a'");
    theirs.turn(|it| (it.run("sed -i.bak s/b0/theirs/ b; rm b.bak"), it.write(&long, "theirs")));
    let patch = "*** Begin Patch\n*** Update File: c\n@@\n-c0\n+theirs\n*** Delete File: d\n*** End Patch\n";
    let codex = Conversation::named(&sandbox, "codex");
    let call =
        json!({"tool_name": "apply_patch", "tool_use_id": "1", "tool_input": {"command": patch}});
    let tell = |event| {
        let payload = codex.payload(event, call.clone());
        codex.send(sandbox.command(&["hook", "codex", "--installed"]), payload.as_bytes())
    };
    tell("PreToolUse");
    shell(&sandbox, "echo theirs > c; rm d");
    tell("PostToolUse");
    ours.end(running);
    ours.chat.end_turn();
    sandbox.gov(&["revert", &ours.chat.session()]).exits(0);
    assert_eq!(files(&sandbox, &format!("a b c d {long}")), "a0 theirs theirs - theirs");
    assert_eq!(sandbox.gov(&["diff", "--names", &theirs.chat.session()]).stdout.lines().count(), 2);
}

#[test]
fn a_change_during_commands_of_two_sessions_stops_an_undo() {
    let sandbox = project("");
    let (ours, theirs) = (Agent::new(&sandbox), Agent::named(&sandbox, "other"));
    ours.turn(|it| {
        let (running, _) = it.start("./test || true");
        theirs.turn(|it| it.script("echo theirs > b"));
        it.end(running);
    });
    let named = format!("b (session {})", theirs.chat.session());
    sandbox.gov(&["undo", &ours.chat.session()]).exits(1).says(&named);
}

#[test]
fn a_subagent_that_outlasts_the_turn_is_covered_and_a_background_job_is_named() {
    let sandbox = project("");
    let agent = Agent::new(&sandbox);
    let by_subagent = |command: &str| {
        agent
            .begin(
                json!({"agent_id": "sub", "tool_name": "Bash", "tool_input": {"command": command}}),
            )
            .0
    };
    agent.chat.prompt("Go");
    agent.script("echo 1 > a");
    by_hand(&sandbox, "echo job > served");
    let running = by_subagent("./generate");
    agent.chat.end_turn();
    shell(&sandbox, "echo late > b");
    agent.end(running);
    let later = by_subagent("./generate more");
    shell(&sandbox, "echo later > c");
    agent.end(later);
    sandbox.gov(&["undo"]).exits(0).says("turn 1 undone").says("served (created)");
    assert_eq!(files(&sandbox, "a b c served"), "a0 b0 - job");
}

#[test]
fn a_save_during_a_command_counts_as_the_turn_s_and_a_redo_returns_it() {
    let sandbox = project("");
    Agent::new(&sandbox).turn(|it| {
        let (running, _) = it.start("./test || true");
        by_hand(&sandbox, "echo mine > b");
        it.end(running);
    });
    sandbox.gov(&["undo"]).exits(0);
    assert_eq!(files(&sandbox, "b"), "b0");
    sandbox.gov(&["redo"]).exits(0);
    assert_eq!(files(&sandbox, "b"), "mine");
}

#[test]
fn a_session_that_died_in_a_call_does_not_take_the_next_one_s_changes() {
    let sandbox = project("");
    assert_eq!(
        sandbox.run(&[], "echo $GOV_SESSION > ../id; echo 1 > a; kill -9 $PPID").status,
        None
    );
    sandbox.run(&[], "echo 2 > b").exits(0);
    by_hand(&sandbox, "echo mine > c");
    sandbox.gov(&["undo", &files(&sandbox, "../id")]).exits(0);
    assert_eq!(files(&sandbox, "a b c"), "a0 2 mine");
    sandbox.gov(&["undo"]).exits(0);
    assert_eq!(files(&sandbox, "a b c"), "a0 b0 mine");
}
