//! Agents inside a playbook: as an action in either phase, and behind `--task`.

use serde_json::json;

use crate::rig::model::Asker;
use crate::rig::script::{edit, plan, read, say, shell, write};
use crate::rig::{Agent, Rig, TASK};
use crate::sandbox::Ran;

on_two_agents!(
    the_example_is_fixed_by_an_agent,
    an_agent_in_a_read_only_action_can_look_but_not_write,
    agents_side_by_side_are_all_accounted_for,
    an_agent_that_loops_in_an_action_stops_the_run,
    an_agent_turns_a_task_into_goals_after_one_correction,
);

fn example(agent: Agent) -> Rig {
    let rig = Rig::new(agent);
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/auth-bug/.");
    Ran::of(rig.sandbox.program("cp").args(["-R", example, "."])).exits(0);
    rig
}

/// The agent's command line, arranged so that a prompt can follow.
fn before_prompt(rig: &Rig) -> Vec<&str> {
    let at = rig.argv.iter().position(|word| word == TASK).unwrap();
    let words = [&rig.argv[..1], &rig.argv[at + 1..], &rig.argv[1..at]];
    words.into_iter().flatten().map(String::as_str).collect()
}

fn solve(rig: &Rig, flags: &[&str]) -> Ran {
    rig.gov(&[&["solve", "playbook.toml", "--approve", "yes", "--json"], flags].concat())
}

fn the_example_is_fixed_by_an_agent(agent: Agent) {
    let mut rig = example(agent);
    let command = before_prompt(&rig).join(" ");
    rig.set("AGENT", &command);
    let lookup = "    user = find_user(name)";
    let checked = "    if (user := find_user(name)) is None: return False";
    rig.load([read("src/auth.py"), edit("src/auth.py", lookup, checked)]);
    let result = solve(&rig, &[]).exits(0).says("Ran 3 tests").json();
    assert_eq!(result["execute"], json!([["fix(src/auth.py)"], ["test"]]));
    assert!(rig.file("src/auth.py").unwrap().contains(checked));
    assert_eq!(rig.stats()["steps"]["write"], 1);
    rig.gov(&["check"]).exits(0);
}

fn an_agent_in_a_read_only_action_can_look_but_not_write(agent: Agent) {
    let rig = Rig::new(agent);
    let playbook = format!(
        "facts = ['file(app.py)']\ngoal.know = ['read(app.py)']\n\
         goal.achieve = ['fixed(?f) for buggy(?f)']\n\
         [[action]]\nname = 'review'\nread_only = true\nneeds = ['file(?file)']\ngives = ['read(?file)']\n\
         run = '''{} \"Review $file\" | grep -o 'buggy(.*)' >> \"$GOV_FACTS\"'''\n\
         [[action]]\nname = 'fix'\nneeds = ['buggy(?f)']\ngives = ['fixed(?f)']\nrun = 'true'\n",
        before_prompt(&rig).join(" ")
    );
    rig.sandbox.write("playbook.toml", playbook);
    rig.load([shell("cat app.py"), write("new.py", "x\n"), say("buggy(app.py)")]);
    assert_eq!(solve(&rig, &[]).exits(0).json()["execute"], json!([["fix(app.py)"]]));
    assert_eq!((rig.told("user.name"), rig.told("READ_ONLY")), (vec![0], vec![1]));
    assert_eq!(rig.file("new.py"), None);
}

fn agents_side_by_side_are_all_accounted_for(agent: Agent) {
    let rig = Rig::new(agent);
    // opencode makes its database when it first starts, and others that start meanwhile find it locked.
    rig.run(&[], []).exits(0);
    // As it starts, Gemini CLI deletes transcripts that have no prompt yet, also those of others.
    rig.sandbox
        .write(".gemini/settings.json", r#"{"general": {"sessionRetention": {"enabled": false}}}"#);
    let playbook = format!(
        "facts = ['job(1)', 'job(2)', 'job(3)']\ngoal.achieve = ['done(?n) for job(?n)']\n\
         [[action]]\nname = 'ask'\nneeds = ['job(?n)']\ngives = ['done(?n)']\nrun = '{} \"Job $n\"'\n",
        before_prompt(&rig).join(" ")
    );
    rig.sandbox.write("playbook.toml", playbook);
    rig.load([]);
    solve(&rig, &[]).exits(0);
    let bills = rig.model().bills.clone();
    let turns = Vec::from_iter(bills.iter().filter(|(asker, _)| *asker == Asker::Main));
    assert_eq!(turns.len(), 3);
    let billed: u64 = turns.iter().map(|(_, bill)| bill.output).sum();
    assert_eq!(rig.stats()["tokens"]["output"], billed);
}

fn an_agent_that_loops_in_an_action_stops_the_run(agent: Agent) {
    let mut rig = example(agent);
    let command = before_prompt(&rig).join(" ");
    rig.set("AGENT", &command);
    rig.load(Vec::from_iter((0..12).flat_map(|n| [plan(&format!("Idea {n}")), read("app.py")])));
    let ran = solve(&rig, &[]).exits(121);
    assert!(!ran.stderr.contains("Ran 3 tests"), "{ran:?}");
    rig.gov(&["check"]).exits(1);
}

fn an_agent_turns_a_task_into_goals_after_one_correction(agent: Agent) {
    let rig = example(agent);
    let goals =
        r#"{"know": ["searched", "known(src/auth.py)"], "achieve": ["fixed(src/auth.py)"]}"#;
    rig.load([
        shell("cat app.py"),
        write("new.py", "x\n"),
        say(r#"{"achieve": ["mended"]}"#),
        say(&format!("These:\n```json\n{goals}\n```")),
    ]);
    let flags = [&["--task", "Fix the login bug", "--"], &before_prompt(&rig)[..]].concat();
    let result = solve(&rig, &flags).exits(0).says("`mended` is not a predicate").json();
    assert_eq!(result["gather"], json!([["search"], ["inspect(src/auth.py)"]]));
    assert_eq!(result["execute"], json!([["fix(src/auth.py)"]]));
    assert_eq!((rig.told("user.name"), rig.told("READ_ONLY")), (vec![0], vec![1]));
    assert_eq!(rig.file("new.py"), None);
}
