//! `gov archive`.

use std::fs;

use super::*;

fn original() -> Chat {
    let mut chat = Chat::new("original", 0);
    chat.prompt("A private wish").plan("a").plan("b").plan("c").shell("make");
    chat
}

fn fork() -> Chat {
    let mut fork = original().copy("fork");
    fork.prompt("Again").shell("touch x");
    fork
}

fn totals(sandbox: &Sandbox) -> Value {
    stats(sandbox, &["--history", "--why"])["totals"].take()
}

fn files(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    fs::read_dir(sandbox.state.join("archive")).unwrap().map(|it| it.unwrap().path()).collect()
}

#[test]
fn deleting_transcripts_changes_no_total_and_only_what_is_new_is_added() {
    let (sandbox, mut fork) = (Sandbox::new(), fork());
    let paths = [original().save(&sandbox), fork.save(&sandbox)];
    sandbox.gov(&["archive"]).exits(0).says("Added 2 conversations");
    sandbox.gov(&["archive"]).exits(0).says("updated 0, and left 2 unchanged");
    fork.prompt("More").shell("touch y").save(&sandbox);
    sandbox.gov(&["archive"]).exits(0).says("Added 0").says("updated 1, and left 1 unchanged");
    let before = totals(&sandbox);
    assert_eq!(tokens(&before)[3], 60);
    for path in paths {
        fs::remove_file(path).unwrap();
        sandbox.gov(&["archive"]).exits(0).says("Added 0").says("updated 0");
        let after = totals(&sandbox);
        for figure in ["sessions", "loops", "steps", "seconds", "tokens", "cost_usd", "causes"] {
            assert_eq!(after[figure], before[figure], "{figure}");
        }
    }
    sandbox.gov(&["log", "orig"]).exits(0).says("make");
    assert!(files(&sandbox).iter().all(|it| !fs::read_to_string(it).unwrap().contains("private")));
}

#[test]
fn the_tokens_of_an_interrupted_run_outlast_its_transcript() {
    let sandbox = Sandbox::new();
    let path = original().save(&sandbox);
    let run = crate::accounting::ledger::Ledger::claude("s")
        .with(serde_json::json!({"id": "original", "transcript": path, "at": at(0)}))
        .prompt(0)
        .with(serde_json::json!({"at": at(0)}))
        .header(serde_json::json!({"started_at": at(0)}));
    sandbox.write(sandbox.state.join("sessions/s.jsonl"), run.text());
    sandbox.gov(&["archive"]).exits(0);
    fs::remove_file(path).unwrap();
    assert_eq!(outputs(&stats(&sandbox, &["--history"])), [("s", 40)]);
}

/// The sample is of `original`. If this fails for the fork, the keys of replies have changed, and old ones need a migration.
#[test]
fn the_frozen_sample_opens_and_a_later_fork_of_it_counts_only_what_it_adds() {
    let sandbox = Sandbox::new();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/archive-1.jsonl");
    sandbox.write(sandbox.state.join("archive/sample.jsonl"), fs::read(sample).unwrap());
    let kept = totals(&sandbox);
    assert_eq!((steps(&kept), tokens(&kept)), ([3, 0, 0, 0, 1, 0], [4, 4000, 400, 40]));
    fork().save(&sandbox);
    assert_eq!(outputs(&stats(&sandbox, &["--history"])), [("original", 40), ("fork", 10)]);
}

#[test]
fn a_damaged_or_newer_file_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.state.join("archive/a.jsonl"), "oops");
    sandbox.gov(&["stats", "--history"]).exits(2).says("a.jsonl is damaged");
    sandbox.write(sandbox.state.join("archive/a.jsonl"), r#"{"gov_archive":2}"#);
    sandbox.gov(&["archive"]).exits(2).says("Upgrade gov");
}

#[test]
fn figures_are_dropped_only_when_that_is_confirmed() {
    let sandbox = Sandbox::new();
    original().save(&sandbox);
    sandbox.gov(&["archive"]).exits(0);
    let drop =
        |date, yes: &[&str]| sandbox.gov(&[&["archive", "--drop-before", date], yes].concat());
    drop("2026-04-01", &[]).exits(0).says("claude  original").says("Would drop");
    drop("2026-02-01", &["--yes"]).exits(0);
    assert_eq!(files(&sandbox).len(), 1);
    drop("2026-04-01", &["--yes"]).exits(0);
    assert_eq!(files(&sandbox).len(), 0);
}
