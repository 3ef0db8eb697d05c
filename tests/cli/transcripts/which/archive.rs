//! The archive: a figure that `gov` has once seen never shrinks.

use std::fs;
use std::time::{Duration, Instant, SystemTime};

use serde_json::json;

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
    let paths = fs::read_dir(sandbox.state.join("archive")).unwrap().map(|it| it.unwrap().path());
    paths.filter(|path| path.extension().is_some()).collect()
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
        .with(json!({"id": "original", "transcript": path, "at": at(0)}))
        .prompt(0)
        .with(json!({"at": at(0)}))
        .header(json!({"started_at": at(0)}));
    sandbox.write(sandbox.state.join("sessions/s.jsonl"), run.text());
    sandbox.gov(&["archive"]).exits(0);
    fs::remove_file(path).unwrap();
    assert_eq!(outputs(&stats(&sandbox, &["--history"])), [("s", 40)]);
}

/// The samples are of `original`. If this fails for the fork, the keys of replies have changed, and old ones need a migration.
#[test]
fn each_frozen_sample_opens_and_a_later_fork_of_it_counts_only_what_it_adds() {
    for sample in [
        include_str!("../../../formats/archive-1.jsonl"),
        include_str!("../../../formats/archive-2.jsonl"),
    ] {
        let sandbox = Sandbox::new();
        let file = sandbox.write(sandbox.state.join("archive/sample.jsonl"), sample);
        sandbox.gov(&["archive"]).exits(0);
        let kept = totals(&sandbox);
        assert_eq!((steps(&kept), tokens(&kept)), ([3, 0, 0, 0, 1, 0], [4, 4000, 400, 40]));
        fork().save(&sandbox);
        for _migrated in [false, true] {
            assert_eq!(outputs(&stats(&sandbox, &["--history"])), [("original", 40), ("fork", 10)]);
            sandbox.gov(&["archive"]).exits(0);
        }
        assert!(fs::read_to_string(file).unwrap().starts_with(r#"{"gov_archive":2,"#));
    }
}

#[test]
fn a_file_of_format_1_whose_transcript_is_still_there_is_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write(
        sandbox.state.join("archive/sample.jsonl"),
        include_str!("../../../formats/archive-1.jsonl"),
    );
    let path = original().prompt("More").shell("ls").save(&sandbox);
    sandbox.gov(&["archive"]).exits(0).says("updated 1");
    fs::remove_file(path).unwrap();
    assert_eq!(outputs(&stats(&sandbox, &["--history"])), [("original", 50)]);
}

/// Governs a turn with installed hooks, on the day of its transcript.
fn govern(sandbox: &Sandbox, chat: &Chat, from: i64) {
    let path = chat.save(sandbox);
    for (event, second) in
        [("UserPromptSubmit", from), ("Stop", chat.now), ("SessionEnd", chat.now)]
    {
        let payload = json!({"hook_event_name": event, "session_id": chat.id, "transcript_path": path, "prompt": "Go"});
        hook(sandbox, &payload, ("GOV_TEST_TIME", &at(second)));
    }
}

fn hook(sandbox: &Sandbox, payload: &Value, (variable, value): (&str, &str)) {
    let payload = fs::File::open(sandbox.write("payload", payload.to_string())).unwrap();
    let mut hook = sandbox.command(&["hook", "claude", "--installed"]);
    Ran::of(hook.env(variable, value).stdin(payload)).exits(0);
}

#[test]
fn a_prune_changes_no_figure_whenever_the_transcript_goes() {
    for deletes_first in [true, false] {
        let (sandbox, mut chat) = (Sandbox::new(), original());
        govern(&sandbox, &chat, 0);
        sandbox.run(&[], "gov step write").exits(0);
        let (path, before) = (chat.save(&sandbox), totals(&sandbox));
        assert_eq!((tokens(&before)[3], &before["sessions"]), (40, &json!(2)));
        let prune = || sandbox.gov(&["prune", "--before", "2999-01-01"]).exits(0);
        if deletes_first {
            sandbox.gov(&["archive"]).exits(0);
            fs::remove_file(&path).unwrap();
        }
        prune().says("Deleted 2 sessions");
        assert_eq!(totals(&sandbox), before);

        // Resumed, it has the same id as the session that was pruned.
        chat.now = 1000;
        govern(&sandbox, chat.prompt("Again").shell("ls"), 1000);
        prune().says("Deleted 1 session");
        fs::remove_file(&path).unwrap();
        assert_eq!(tokens(&totals(&sandbox))[3], 50);
        sandbox.gov(&["archive", "--drop-before", "2999-01-01", "--yes"]).exits(0);
        assert_eq!(totals(&sandbox)["sessions"], 0);
    }
}

#[test]
fn nothing_is_pruned_while_the_archive_cannot_be_written() {
    let sandbox = Sandbox::new();
    sandbox.run(&[], "gov step write").exits(0);
    sandbox.write(sandbox.state.join("archive"), "");
    assert_ne!(
        sandbox.gov(&["prune", "--before", "2999-01-01"]).says("nothing is deleted").status,
        Some(0)
    );
    sandbox.gov(&["check"]).exits(0);
}

#[test]
fn an_install_archives_and_so_does_a_hook_a_day_later_except_in_ci() {
    let sandbox = Sandbox::new();
    let first = original().save(&sandbox);
    sandbox.gov(&["install", "claude"]).exits(0);
    fs::remove_file(first).unwrap();
    let second = Chat::new("later", 100).prompt("Hello").shell("ls").save(&sandbox);

    let lock = fs::File::open(sandbox.state.join("archive/lock")).unwrap();
    let starts_it = |hours_ago: u64, variable| {
        let last = SystemTime::now() - Duration::from_secs(3600 * hours_ago);
        lock.set_modified(last).unwrap();
        let payload = json!({"hook_event_name": "SessionStart", "session_id": "c"});
        hook(&sandbox, &payload, (variable, "true"));
        lock.metadata().unwrap().modified().unwrap() > last
    };
    assert_eq!(
        [starts_it(5, "OTHER"), starts_it(24, "CI"), starts_it(24, "OTHER")],
        [false, false, true]
    );
    let deadline = Instant::now() + Duration::from_secs(120);
    while files(&sandbox).len() < 2 {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(20));
    }
    fs::remove_file(second).unwrap();
    assert_eq!(outputs(&stats(&sandbox, &["--history"])), [("original", 40), ("later", 10)]);
}

#[test]
fn a_transcript_that_is_made_again_and_outgrows_the_old_one_loses_no_reply() {
    for keeps_its_start in [false, true] {
        let (sandbox, mut again) = (Sandbox::new(), original());
        again.save(&sandbox);
        sandbox.gov(&["archive"]).exits(0);
        again.lines.truncate(if keeps_its_start { 4 } else { 0 });
        again.now = 100;
        for replies in 1..=7 {
            again.prompt("Again").shell("ls");
            // The file is shorter than the old one at first.
            if replies < 6 && keeps_its_start {
                continue;
            }
            let path = again.save(&sandbox);
            if keeps_its_start || replies % 3 == 0 {
                sandbox.gov(&["archive"]).exits(0);
            }
            assert_eq!(tokens(&totals(&sandbox))[3], 40 + 10 * replies);
            if replies == 6 {
                fs::remove_file(path).unwrap();
                assert_eq!(tokens(&totals(&sandbox))[3], 100);
            }
        }
    }
}

#[test]
fn a_damaged_or_newer_file_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.state.join("archive/a.jsonl"), "oops");
    sandbox.gov(&["stats", "--history"]).exits(2).says("a.jsonl is damaged");
    sandbox.write(sandbox.state.join("archive/a.jsonl"), r#"{"gov_archive":3}"#);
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
