//! Which plan is made, and what is said when there is none.

use serde_json::json;

use super::Project;

/// Its name, and what it needs, gives and removes.
type Action<'a> = (&'a str, &'a [&'a str], &'a [&'a str], &'a [&'a str]);

fn project(facts: &[&str], goal: &[&str], actions: &[Action]) -> Project {
    let mut text = format!("facts = {facts:?}\n[goal]\nachieve = {goal:?}\n");
    for (name, needs, gives, removes) in actions {
        text += &format!("[[action]]\nname = {name:?}\nneeds = {needs:?}\ngives = {gives:?}\n");
        text += &format!("removes = {removes:?}\nrun = 'true'\n");
    }
    Project::new(text)
}

#[test]
fn the_shortest_plan_beats_the_greedy_one() {
    let actions: &[Action] = &[
        ("most", &[], &["a", "b", "d", "e"], &[]),
        ("left", &[], &["a", "b", "c"], &[]),
        ("right", &[], &["d", "e", "f"], &[]),
    ];
    let planned = project(&[], &["a", "b", "c", "d", "e", "f"], actions).planned();
    assert_eq!(
        (&planned["execute"], &planned["shortest"]),
        (&json!([["left", "right"]]), &json!(true))
    );
}

#[test]
fn a_fact_that_is_removed_and_given_back_is_a_lock() {
    let migrate: Action = ("migrate", &["table(?t)", "db"], &["new(?t)", "db"], &["db"]);
    let planned =
        project(&["table(a)", "table(b)", "db"], &["new(?t) for table(?t)"], &[migrate]).planned();
    let waves = planned["execute"].as_array().unwrap();
    assert_eq!(Vec::from_iter(waves.iter().map(|wave| wave.as_array().unwrap().len())), [1, 1]);
}

#[test]
fn goals_that_hold_skip_the_second_phase() {
    let project = project(&["done"], &["done"], &[("work", &[], &["done"], &[])]);
    assert_eq!(project.solve(&["--json"]).exits(0).json()["execute"], json!([]));
    assert_eq!(project.stats()["outcome"], "skipped");
    project.gov(&["check"]).exits(0);
}

#[test]
fn no_plan_names_the_fact_that_nothing_gives() {
    let ship: Action = ("ship", &["built(?x)"], &["shipped(?x)"], &[]);
    let build: Action = ("build", &["source(?s)", "key"], &["built(?s)"], &["key"]);
    let why = |facts: &[&str], goal: &[&str]| {
        project(facts, goal, &[ship, build]).approved(&[]).exits(120)
    };
    why(&["source(a)"], &["shipped(a)"]).says(
        "nothing gives `key` (for the goal `shipped(a)`, `ship` needs `built(a)`, and `build` needs `key`)",
    );
    why(&["source(a)", "key"], &["shipped(b)"]).says("nothing gives `source(b)`");
    why(&[], &["shiped(a)"]).says("nothing gives `shiped(a)`, though there is `shipped`");
    why(&["source(a)", "source(b)", "key"], &["built(?x) for source(?x)"])
        .says("`build` removes `key`, and nothing gives it back");
    let circle = project(&[], &["a"], &[("x", &["b"], &["a"], &[]), ("y", &["a"], &["b"], &[])]);
    circle.approved(&[]).exits(120).says("nothing gives `a` without needing it first");
}

fn many(count: usize, goal: &[&str], actions: &[Action]) -> Project {
    let facts = Vec::from_iter((0..count).map(|file| format!("file({file})")));
    project(&Vec::from_iter(facts.iter().map(String::as_str).chain(["free"])), goal, actions)
}

#[test]
fn a_thousand_files_get_a_plan_that_is_proven_shortest() {
    let actions: &[Action] =
        &[("fix", &["file(?f)"], &["fixed(?f)"], &["tested"]), ("test", &[], &["tested"], &[])];
    let planned = many(1000, &["fixed(?f) for file(?f)", "tested"], actions).planned();
    assert_eq!(planned["execute"][0].as_array().unwrap().len(), 1000);
    assert_eq!((&planned["execute"][1], &planned["shortest"]), (&json!(["test"]), &json!(true)));
}

#[test]
fn past_the_search_limit_a_plan_still_runs_and_is_marked() {
    let actions: &[Action] = &[
        ("lock", &["file(?f)", "free"], &["locked(?f)"], &["free"]),
        ("fix", &["locked(?f)"], &["fixed(?f)"], &[]),
        ("unlock", &["locked(?f)"], &["free"], &["locked(?f)"]),
    ];
    let project = many(14, &["fixed(?f) for file(?f)"], actions);
    let ran =
        project.approved(&["--search-limit", "1", "--json"]).exits(0).says("not proven shortest");
    assert_eq!(ran.json()["shortest"], false);
    assert_eq!(ran.stderr.matches("done    fix(").count(), 14);
}

#[test]
fn too_many_combinations_are_refused_with_the_action_that_has_them() {
    let wide: Action = ("wide", &["free", "file(?a)", "file(?b)", "file(?c)"], &["done"], &[]);
    many(100, &["done"], &[wide]).approved(&[]).exits(125).says("`wide` has too many combinations");
}

#[test]
fn pddl_keeps_apart_what_differs_only_in_case_and_may_go_into_the_workspace() {
    let fix: Action = ("fix", &["at(?f)"], &["fix(?f)"], &["at(?f)"]);
    let project = project(&["at(a.py)", "at(A.py)"], &["fix(?f) for at(?f)"], &[fix]);
    project.solve(&["--dry-run", "--pddl", "out/pddl"]).exits(0);
    let files = ["domain.pddl", "problem.pddl", "plan.txt"];
    insta::assert_snapshot!(files.map(|file| project.file(&format!("out/pddl/{file}")).unwrap()).concat(), @r#"
    ; x-at is "at"
    ; fix-2 is "fix"
    (define (domain playbook)
      (:requirements :strips)
      (:predicates
        (x-at ?v1)
        (fix ?v1))
      (:action fix-2
        :parameters (?f)
        :precondition (and (x-at ?f))
        :effect (and (fix ?f) (not (x-at ?f)))))
    ; a_py is "A.py"
    ; a_py-2 is "a.py"
    (define (problem goal-of-playbook)
      (:domain playbook)
      (:objects a_py a_py-2)
      (:init
        (x-at a_py)
        (x-at a_py-2))
      (:goal (and
        (fix a_py)
        (fix a_py-2))))
    (fix-2 a_py)
    (fix-2 a_py-2)
    "#);
}
