//! `gov undo`, `gov redo`, `gov diff` and `gov show`, and the same words in the prompt box.

use super::*;

/// All that each command prints.
fn transcript(sandbox: &Sandbox, commands: &[&str]) -> String {
    let run = |command: &&str| {
        let ran = sandbox.gov(&Vec::from_iter(command.split(' ')));
        format!("$ gov {command}\n{}{}[{}]\n", ran.stderr, ran.stdout, ran.status.unwrap())
    };
    commands.iter().map(run).collect::<String>().replace(sandbox.root.to_str().unwrap(), "")
}

fn three_turns(sandbox: &Sandbox) -> Agent<'_> {
    let agent = Agent::new(sandbox);
    agent.turn(|it| (it.write("a", "a1"), it.write("src/new.py", "one\ntwo")));
    agent.turn(|it| it.run("cat a"));
    agent.turn(|it| (it.script("rm b; echo a3 >> a"), it.write(".env", "KEY=new")));
    agent
}

#[test]
fn turns_are_shown_undone_one_by_one_and_redone() {
    let sandbox = project("echo KEY=old > .env");
    three_turns(&sandbox);
    let commands = [
        "diff --stat",
        "diff --turn 3",
        "diff --turn 2",
        "undo --turn 1",
        "undo --turn 4",
        "redo",
        "undo --dry-run",
        "undo",
        "undo",
        "undo",
        "redo",
        "diff --names",
    ];
    insta::assert_snapshot!(transcript(&sandbox, &commands));
    assert_eq!(files(&sandbox, "a b .env src/new.py"), "a1 b0 KEY=old one+two");
    let shown = sandbox.gov(&["show", "--json"]).exits(0).json();
    let turns = shown["turns"].as_array().unwrap().iter();
    let file = |path, change| json!({"path": path, "change": change});
    assert_eq!(
        Value::from_iter(turns.map(|it| json!([it["turn"], it["files"], it["undone"]]))),
        json!([
            [1, [file("a", "modified"), file("src/new.py", "created")], false],
            [2, [], false],
            [3, [file(".env", "modified"), file("a", "modified"), file("b", "deleted")], true],
        ])
    );
    sandbox.gov(&["redo"]).exits(0);
    assert_eq!(files(&sandbox, "a b .env"), "a1+a3 - KEY=new");
}

#[test]
fn the_words_of_the_prompt_box_are_held_back_and_the_model_is_told_once() {
    let sandbox = project("echo KEY=old > .env");
    let Agent { chat, .. } = three_turns(&sandbox);
    let held = |word: &str| {
        let answer: Value = serde_json::from_str(&chat.prompt(word)).unwrap();
        assert_eq!(answer["decision"], "block");
        format!("> {word}\n{}\n", answer["reason"].as_str().unwrap())
    };
    insta::assert_snapshot!(
        ["gov: diff", "gov: undo", "gov: diff", "gov: undo", "gov: redo"].map(held).concat()
    );
    assert_eq!(files(&sandbox, "a b .env"), "a1 b0 KEY=old");
    assert!(chat.prompt("Again").contains("put back as they were before: .env, a, b."));
    assert!(!chat.prompt("And again").contains("put back"));
}

#[test]
fn uncommitted_work_that_the_shell_destroyed_comes_back_with_no_approval() {
    let sandbox = project("mkdir scratch; echo notes > scratch/notes; echo mine > a");
    Agent::new(&sandbox).turn(|it| it.run("rm -rf scratch; git checkout -q ."));
    sandbox.gov(&["undo"]).exits(0);
    assert_eq!(files(&sandbox, "a scratch/notes"), "mine notes");
}

#[test]
fn a_turn_that_was_interrupted_is_reverted_and_the_model_is_not_told_to_go_on() {
    let sandbox = project("");
    let agent = Agent::new(&sandbox);
    agent.chat.prompt("gov: approve");
    agent.write("a", "bad");
    sandbox.gov(&["revert"]).exits(0).says("1 file restored");
    assert_eq!(files(&sandbox, "a"), "a0");
    let told = agent.chat.prompt("Why?");
    assert!(
        told.contains("put back as they were before: a.") && !told.contains("Carry out"),
        "{told}"
    );
}

#[test]
fn what_follows_a_revert_of_one_path_or_a_second_approval_is_covered() {
    let sandbox = project("");
    let agent = Agent::new(&sandbox);
    agent.turn(|it| it.write("early", "stays"));
    agent.chat.prompt("gov: approve");
    agent.run("echo 1 > a; echo 1 > one.txt");
    agent.chat.end_turn();
    sandbox.gov(&["revert", "--", "one.txt"]).exits(0);
    agent.chat.prompt("gov: approve");
    agent.run("echo 2 > b; echo 2 > one.txt");
    agent.chat.end_turn();
    assert_eq!(
        sandbox.gov(&["diff", "--names"]).stdout,
        "modified a\nmodified b\ncreated  one.txt\n"
    );
    sandbox.gov(&["revert"]).exits(0);
    assert_eq!(files(&sandbox, "a b one.txt early"), "a0 b0 - stays");
}

#[test]
fn with_no_id_the_session_that_last_changed_files_is_meant() {
    let sandbox = project("");
    sandbox.run(&["--checkpoint"], "echo good > a").exits(0);
    sandbox.run(&[], "echo damage > b").exits(0);
    sandbox.run(&[], "cat a").exits(0);
    sandbox.gov(&["revert"]).exits(0);
    assert_eq!(files(&sandbox, "a b"), "good b0");
}

#[test]
fn it_stops_where_another_session_may_be_meant() {
    let sandbox = project("");
    let agents = ["one", "two"].map(|id| Agent::named(&sandbox, id));
    agents[0].turn(|it| it.write("a", "1"));
    agents[1].turn(|it| it.write("b", "2"));
    let [one, two] = [0, 1].map(|at| agents[at].chat.session());
    sandbox.gov(&["undo"]).exits(1).says("several live sessions").says(&one).says(&two);
    sandbox.gov(&["undo", &two]).exits(0);

    sandbox.write(sandbox.home.join(".config/gov/gov.toml"), "undo = false");
    let unseen = Agent::named(&sandbox, "three");
    unseen.turn(|it| it.write("b", "3"));
    sandbox.gov(&["undo"]).exits(1).says(&unseen.chat.session()).says("no snapshot");
    assert_eq!(files(&sandbox, "a b"), "1 3");
    assert!(unseen.chat.prompt("gov: undo").contains("undo = false"));
}

#[test]
fn a_file_with_the_name_of_a_temporary_one_survives() {
    let sandbox = project("echo mine > .gov-revert.tmp");
    Agent::new(&sandbox).turn(|it| it.write("a", "a1"));
    sandbox.gov(&["undo"]).exits(0);
    assert_eq!(files(&sandbox, "a .gov-revert.tmp"), "a0 mine");
}

#[test]
fn it_follows_the_agent_into_a_worktree_and_through_a_rename() {
    let mut sandbox = project("");
    let mut agent = Agent::new(&sandbox);
    agent.chat.prompt("Go");
    agent.run("git worktree add -q trees/x");
    agent.chat.folder.push("trees/x");
    agent.script("echo x > a");
    agent.chat.end_turn();
    sandbox.gov(&["undo"]).exits(0);
    assert_eq!(files(&sandbox, "a trees/x/a"), "a0 a0");

    // The turn is still open when its workspace is renamed.
    let agent = Agent::named(&sandbox, "d");
    agent.chat.prompt("Go");
    agent.script("echo 1 > a");
    shell(&sandbox, "mv ../work ../renamed");
    sandbox.work.set_file_name("renamed");
    Agent::named(&sandbox, "d").turn(|it| it.write("b", "2"));
    for left in ["1 b0", "a0 b0"] {
        sandbox.gov(&["undo"]).exits(0);
        assert_eq!(files(&sandbox, "a b"), left);
    }
}
