//! The store is bounded, and no fault in it harms the workspace or blocks the agent.

use super::*;

const CANNOT: &str = "this turn cannot be undone";

fn stored_kib(sandbox: &Sandbox) -> u64 {
    shell(sandbox, "cat \"$GOV_DIR\"/checkpoints/*/*.pack | wc -c").trim().parse::<u64>().unwrap()
        >> 10
}

#[test]
fn a_turn_that_only_reads_stores_nothing() {
    let sandbox = project("");
    Agent::new(&sandbox).turn(|it| it.run("cat a; git status"));
    assert_eq!(shell(&sandbox, "find \"$GOV_DIR\" -name checkpoints -o -name 'timeline*'"), "");
}

#[test]
fn snapshots_expire_by_age_but_not_the_newest_nor_what_was_asked_for_or_removed() {
    let sandbox = project("");
    let (mut agent, approved) = (Agent::new(&sandbox), Agent::named(&sandbox, "approved"));
    approved.chat.prompt("gov: approve");
    approved.write("b", "approved");
    approved.chat.end_turn();
    agent.turn(|it| it.write("a", "1"));
    agent.turn(|it| it.write("removed", "2"));
    let id = agent.chat.session();
    sandbox.gov(&["undo", &id]).exits(0);
    agent.chat.env.push(("GOV_TEST_TIME", "2100-01-01T00:00:00Z"));
    agent.turn(|it| it.write("newest", "3"));

    sandbox.gov(&["undo", &id, "--turn", "1"]).exits(1).says("turn 1 has expired");
    sandbox.gov(&["diff", &id, "--turn", "1", "--names"]).exits(0).says("modified a");
    sandbox.gov(&["redo", &id]).exits(0);
    sandbox.gov(&["undo", &id]).exits(0);
    sandbox.gov(&["revert", &approved.chat.session()]).exits(0);
    assert_eq!(files(&sandbox, "a b removed newest"), "1 b0 2 -");
}

#[test]
fn the_oldest_snapshots_go_when_the_store_outgrows_its_setting() {
    let sandbox = project("");
    sandbox.write(sandbox.home.join(".config/gov/gov.toml"), "undo_max_mib = 2");
    let agent = Agent::new(&sandbox);
    for _ in 0..10 {
        agent.turn(|it| it.script("head -c 400000 /dev/urandom > data"));
        assert!(stored_kib(&sandbox) <= 2048, "{}", stored_kib(&sandbox));
    }
    sandbox.gov(&["undo"]).exits(0);
    sandbox.gov(&["undo", "--turn", "2"]).exits(1).says("expired");
}

#[test]
fn a_large_file_that_changes_in_every_turn_is_not_copied() {
    let sandbox = project("");
    let agent = Agent::new(&sandbox);
    for _ in 0..3 {
        agent.turn(|it| it.run("head -c 1000000 /dev/urandom > big; truncate -s 100M big"));
    }
    assert!(stored_kib(&sandbox) < 100, "{}", stored_kib(&sandbox));
}

#[test]
fn a_second_worktree_shares_the_contents() {
    let sandbox = project(
        "head -c 300000 /dev/urandom > data; git add data; git commit -qm Data; git worktree add -q ../tree",
    );
    Agent::new(&sandbox).turn(|it| it.write("a", "1"));
    let mut second = Agent::named(&sandbox, "second");
    second.chat.folder = sandbox.root.join("tree");
    second.turn(|it| it.write("a", "2"));
    assert!((290..300).contains(&stored_kib(&sandbox)), "{}", stored_kib(&sandbox));
}

#[test]
fn with_little_room_or_no_store_the_agent_goes_on_and_the_person_is_told_once() {
    for is_full in [true, false] {
        let sandbox = project("");
        let mut agent = Agent::new(&sandbox);
        agent.chat.prompt("Go");
        match is_full {
            true => agent.chat.env.push(("GOV_TEST_FREE_MIB", "1000")),
            false => drop(sandbox.write(sandbox.state.join("checkpoints"), "in the way")),
        }
        let said =
            [agent.write("a", "1"), agent.script("echo 1 > b"), agent.chat.end_turn()].concat();
        assert!(said.matches(CANNOT).count() == 1 && !said.contains("deny"), "{said}");
        sandbox.gov(&["undo"]).exits(1).says(if is_full { "no snapshot" } else { "cannot create" });
        assert_eq!(files(&sandbox, "a b"), "1 1");
    }
}

#[test]
fn a_damaged_store_harms_nothing_and_mends_itself() {
    for damage in ["rm */*.pack", "for f in */*.pack */*/latest; do echo x > $f; done"] {
        let sandbox = project("");
        let agent = Agent::new(&sandbox);
        agent.turn(|it| {
            (it.write("a", "1"), shell(&sandbox, &format!("cd \"$GOV_DIR\"/checkpoints; {damage}")))
        });
        sandbox.gov(&["undo"]).exits(1);
        assert_eq!(files(&sandbox, "a"), "1");
        agent.turn(|it| it.script("rm b"));
        sandbox.gov(&["undo"]).exits(0);
        assert_eq!(files(&sandbox, "b"), "b0");
    }
}

#[test]
fn a_write_waits_for_a_slow_snapshot_and_the_person_is_told_if_it_is_killed() {
    let sandbox = project("");
    let agent = Agent::new(&sandbox);
    agent.turn(|it| it.write("a", "1"));
    // Another session's snapshot holds this lock.
    let lock =
        fs::File::open(shell(&sandbox, "ls \"$GOV_DIR\"/checkpoints/*/*/lock").trim()).unwrap();
    lock.lock().unwrap();
    agent.chat.prompt("Go");
    let call = json!({"tool_name": "Bash", "tool_input": {"command": "./change"}});
    let mut hook = agent.chat.start(crate::conversation::HOOK, "PreToolUse", call);
    let index = agent.chat.ledger().with_extension("").join("timeline.json");
    while fs::read_to_string(&index).unwrap().contains("\"open\":[]") {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(agent.run("cat a"), "");
    assert!(hook.try_wait().unwrap().is_none());
    hook.kill().unwrap();
    hook.wait().unwrap();
    drop(lock);
    shell(&sandbox, "echo unseen > b");
    assert!(agent.write("a", "2").contains(CANNOT));
    sandbox.gov(&["undo"]).exits(1).says("no snapshot");
    assert_eq!(files(&sandbox, "a b"), "1 unseen");
}

#[test]
fn a_turn_of_which_nothing_could_be_stored_is_not_passed_over() {
    let sandbox = project("");
    let agent = Agent::new(&sandbox);
    agent.turn(|it| it.write("a", "1"));
    // As on a full disk, the timeline cannot be written.
    let index = agent.chat.ledger().with_extension("").join("timeline.json");
    let intact = fs::read(&index).unwrap();
    fs::write(&index, "{").unwrap();
    agent.turn(|it| assert!(it.write("b", "2").contains(CANNOT)));
    fs::write(&index, intact).unwrap();
    sandbox.gov(&["undo"]).exits(1).says("turn 2 has no snapshot");
    sandbox.gov(&["revert"]).exits(1).says("no snapshot");
    assert_eq!(files(&sandbox, "a b"), "a0 2");
}
