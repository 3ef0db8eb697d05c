//! Turns that commit, pull and switch.

use super::*;

const UPSTREAM: &str = "git clone -q . ../up; git remote add up ../up
    (cd ../up; echo upstream >> b; echo new > pulled; git add .; git commit -qm Up)";

/// Runs the git command that a stopped undo has printed.
fn follow(sandbox: &Sandbox, stopped: &Ran) {
    let line = stopped.stderr.lines().find_map(|line| line.split_once("First run: "));
    shell(sandbox, line.unwrap().1);
}

#[test]
fn a_turn_s_own_commit_is_taken_back_and_git_is_not_written_to() {
    let sandbox = project("");
    Agent::new(&sandbox)
        .turn(|it| it.script("git switch -qc fix; echo 1 > a; git commit -qam Fix"));
    let git = || shell(&sandbox, "find .git -type f -exec cksum {} + | sort");
    let before = git();
    sandbox.gov(&["undo"]).exits(0).says("would drop its commits");
    assert_eq!((files(&sandbox, "a"), git()), ("a0".into(), before));
}

#[test]
fn a_person_s_pull_between_turns_survives() {
    let sandbox = project(UPSTREAM);
    let agent = Agent::new(&sandbox);
    agent.turn(|it| it.write("a", "1"));
    by_hand(&sandbox, "git pull -q up main");
    agent.turn(|it| it.write("a", "2"));
    sandbox.gov(&["revert"]).exits(0);
    assert_eq!(files(&sandbox, "a b pulled"), "a0 b0+upstream new");
}

#[test]
fn what_a_turn_pulled_is_not_among_its_files_and_stops_an_undo() {
    for pull in
        ["git pull -q up main", "echo 1 > a; git commit -qam Own; git pull -q --rebase up main"]
    {
        let sandbox = project(UPSTREAM);
        Agent::new(&sandbox).turn(|it| (it.script(pull), it.run("echo 1 > a; echo own >> b")));
        let stat = sandbox.gov(&["diff", "--stat"]).stdout;
        assert_eq!(stat, "modified a  +1 -1\nmodified b  +1 -0\n2 files changed (+2 -1)\n");
        sandbox.gov(&["undo"]).exits(1).says("git reset --keep ").says("--force");
        sandbox.gov(&["undo", "--force"]).exits(0);
        assert_eq!(files(&sandbox, "a b pulled"), "a0 b0 -");
    }
}

#[test]
fn the_printed_command_leads_to_where_an_undo_goes_ahead() {
    let sandbox =
        project("git switch -qc side; echo side > b; git commit -qam Side; git switch -q main");
    let agent = Agent::new(&sandbox);
    agent.turn(|it| (it.run("git switch -q side"), it.write("a", "1")));
    follow(&sandbox, &sandbox.gov(&["undo"]).exits(1).says("git switch main"));
    sandbox.gov(&["undo"]).exits(0);
    assert_eq!(files(&sandbox, "a b"), "a0 b0");

    agent.turn(|it| it.write("a", "2"));
    by_hand(&sandbox, "git switch -q side");
    follow(&sandbox, &sandbox.gov(&["undo"]).exits(1).says("on the branch main"));
    sandbox.gov(&["undo"]).exits(0);
    assert_eq!(files(&sandbox, "a b"), "a0 b0");
}
