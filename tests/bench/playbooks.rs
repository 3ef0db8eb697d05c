//! Planning, and running waves. Every time is that of a whole process, start-up included.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::timing::{GOV, quietly, race, row, time};

pub fn run() {
    against_pyperplan();
    for (what, more) in [("fix each, then test", FIX), ("5 steps each", CHAIN), ("a lock", LOCK)] {
        many_files(what, more, 1000);
    }
    many_files("fix each, then test", FIX, 10_000);
    sleepers();
}

fn solve(root: &Path, playbook: &str, flags: &[&str]) -> Command {
    let work = root.join("work");
    fs::create_dir_all(&work).unwrap();
    fs::write(work.join("playbook.toml"), playbook).unwrap();
    let mut command = Command::new(GOV);
    command.args(["solve", "playbook.toml"]).args(flags);
    command.current_dir(work).env("GOV_DIR", root.join("state"));
    command
}

/// The number of actions in the plan, and whether it is proven shortest.
fn planned(command: &mut Command) -> (usize, bool) {
    let result: serde_json::Value =
        serde_json::from_slice(&command.output().unwrap().stdout).unwrap();
    let waves = result["execute"].as_array().unwrap();
    (waves.iter().map(|wave| wave.as_array().unwrap().len()).sum(), result["shortest"] == true)
}

/// One action a line: `name: needs -> gives / removes`, the facts divided by `&`.
fn playbook(facts: &[String], goal: &[String], actions: &str) -> String {
    let mut text = format!("facts = {facts:?}\n[goal]\nachieve = {goal:?}\n");
    for line in actions.lines().filter(|line| !line.trim().is_empty()) {
        let (name, rest) = line.trim().split_once(':').unwrap();
        let (needs, effects) = rest.split_once("->").unwrap();
        let (gives, removes) = effects.split_once('/').unwrap_or((effects, ""));
        let [needs, gives, removes] = [needs, gives, removes].map(|facts| {
            Vec::from_iter(facts.split('&').map(str::trim).filter(|fact| !fact.is_empty()))
        });
        text += &format!("[[action]]\nname = {name:?}\nneeds = {needs:?}\ngives = {gives:?}\n");
        text += &format!("removes = {removes:?}\nrun = 'true'\n");
    }
    text
}

fn words(list: &[&str]) -> Vec<String> {
    list.iter().map(|word| (*word).to_owned()).collect()
}

/// A robot with two hands carries balls to the next room.
fn gripper(balls: usize) -> String {
    let mut facts = words(&["robot(a)", "door(a, b)", "door(b, a)", "free(left)", "free(right)"]);
    facts.extend((0..balls).map(|ball| format!("in(ball{ball}, a)")));
    let goal = Vec::from_iter((0..balls).map(|ball| format!("in(ball{ball}, b)")));
    let actions = "
        move: robot(?a) & door(?a, ?b) -> robot(?b) / robot(?a)
        pick: robot(?r) & in(?b, ?r) & free(?h) -> holds(?h, ?b) / in(?b, ?r) & free(?h)
        drop: robot(?r) & holds(?h, ?b) -> in(?b, ?r) & free(?h) / holds(?h, ?b)";
    playbook(&facts, &goal, actions)
}

/// A tower of blocks, listed from the bottom, is to be put in order.
fn blocks(tower: &[usize]) -> String {
    let on = |pair: &[usize]| format!("on(b{}, b{})", pair[1], pair[0]);
    let (bottom, top) = (tower[0], tower[tower.len() - 1]);
    let mut facts = vec!["empty".into(), format!("table(b{bottom})"), format!("clear(b{top})")];
    facts.extend(tower.windows(2).map(on));
    let goal = Vec::from_iter(Vec::from_iter(0..tower.len()).windows(2).map(on));
    let actions = "
        lift: clear(?a) & table(?a) & empty -> held(?a) / clear(?a) & table(?a) & empty
        lay: held(?a) -> clear(?a) & table(?a) & empty / held(?a)
        stack: held(?a) & clear(?b) -> on(?a, ?b) & clear(?a) & empty / held(?a) & clear(?b)
        unstack: on(?a, ?b) & clear(?a) & empty -> held(?a) & clear(?b) / on(?a, ?b) & clear(?a) & empty";
    playbook(&facts, &goal, actions)
}

const FIX: &str = "
    fix: buggy(?f) -> fixed(?f) / tested
    test: -> tested";
/// Editing spoils the format, which the check needs before and after, and there are two editors.
const CHAIN: &str = "
    install: -> ready
    format: buggy(?f) & ready -> tidy(?f)
    lint: tidy(?f) -> linted(?f)
    edit: linted(?f) -> edited(?f) / tidy(?f) & tested
    rewrite: linted(?f) -> edited(?f) / tidy(?f) & linted(?f) & tested
    check: edited(?f) & tidy(?f) -> fixed(?f)
    test: ready -> tested";
/// Every file competes for one lock, so the task does not fall into parts.
const LOCK: &str = "
    lock: buggy(?f) & free -> locked(?f) / free
    fix: locked(?f) -> fixed(?f) / tested
    unlock: locked(?f) -> free / locked(?f)
    test: free -> tested";

fn files(actions: &str, count: usize) -> String {
    let mut facts = Vec::from_iter((0..count).map(|file| format!("buggy(src/file{file}.py)")));
    facts.push("free".into());
    playbook(&facts, &words(&["fixed(?f) for buggy(?f)", "tested"]), actions)
}

fn against_pyperplan() {
    if Command::new("pyperplan").arg("--help").output().is_err() {
        return row("against pyperplan", "SKIPPED: pyperplan is not on PATH");
    }
    let problems = [
        ("gripper, 6 balls", gripper(6)),
        ("blocks, 7", blocks(&[3, 0, 5, 2, 6, 1, 4])),
        ("5 steps each, 3 files", files(CHAIN, 3)),
        ("a lock, 9 files", files(LOCK, 9)),
    ];
    for (what, text) in problems {
        let root = tempfile::tempdir().unwrap();
        let flags = ["--dry-run", "--json", "--pddl", ".."];
        let (length, shortest) = planned(&mut solve(root.path(), &text, &flags));
        let mut ours = solve(root.path(), &text, &flags[..2]);
        let mut theirs = Command::new("pyperplan");
        theirs.args(["-s", "astar", "-H", "lmcut", "domain.pddl", "problem.pddl"]);
        theirs.current_dir(root.path());
        let [ours, theirs] = race(3, [&mut || quietly(&mut ours), &mut || quietly(&mut theirs)]);
        let their_plan = fs::read_to_string(root.path().join("problem.pddl.soln")).unwrap();
        assert_eq!((length, shortest), (their_plan.lines().count(), true), "{what}");
        let ratio = theirs.as_secs_f64() / ours.as_secs_f64();
        let figure = format!("{ours:.1?} against {theirs:.1?}: {ratio:.0} times as fast");
        row(&format!("against pyperplan: {what}, {length} actions"), figure);
    }
}

fn many_files(what: &str, actions: &str, count: usize) {
    let root = tempfile::tempdir().unwrap();
    let text = files(actions, count);
    let (length, shortest) = planned(&mut solve(root.path(), &text, &["--dry-run", "--json"]));
    let mut command = solve(root.path(), &text, &["--dry-run", "--json"]);
    let [took] = race(5, [&mut || quietly(&mut command)]);
    let proof = if shortest { "proven shortest" } else { "not proven shortest" };
    row(
        &format!("plan for {count} files: {what}"),
        format!("{took:.1?}, {length} actions, {proof}"),
    );
}

fn sleepers() {
    let root = tempfile::tempdir().unwrap();
    let facts = Vec::from_iter((0..8).map(|job| format!("job({job})")));
    let text = playbook(&facts, &words(&["done(?j) for job(?j)"]), "wait: job(?j) -> done(?j)");
    let text = text.replace("'true'", "'sleep 1'");
    let mut command = solve(root.path(), &text, &["--approve", "yes", "--jobs", "8"]);
    row("8 one-second actions, --jobs 8", format!("{:.2?}", time(|| quietly(&mut command))));
}
