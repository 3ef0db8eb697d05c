//! Choosing sessions.

mod archive;
mod sessions;

use super::claude::Chat;
use super::*;
use crate::sandbox::Ran;

const DAY: i64 = 86_400;

#[test]
fn windows_that_meet_add_up_to_the_whole() {
    let (sandbox, mut chat) = (Sandbox::new(), Chat::new("one", DAY / 2 - 11));
    chat.prompt("Fix it").plan("a").plan("b").plan("c").shell("ls").plan("d").shell("make");
    chat.now += 2 * DAY;
    chat.prompt("Again").shell("touch x").save(&sandbox);
    let day = |day| {
        let day = format!("2026-03-0{day}");
        stats(&sandbox, &["--history", "--since", &day, "--until", &day])["totals"].take()
    };
    let (days, whole) =
        ([1, 2, 3, 4, 5].map(day), stats(&sandbox, &["--history"])["totals"].take());
    for figure in [
        "/steps/plan",
        "/steps/run",
        "/loops",
        "/tokens/total",
        "/seconds/wall",
        "/seconds/waiting",
    ] {
        let of = |totals: &Value| totals.pointer(figure).and_then(Value::as_f64).unwrap_or(0.0);
        let sum: f64 = days.iter().map(of).sum();
        assert!(
            of(&whole) > 0.0 && (sum - of(&whole)).abs() < 0.01,
            "{figure}: {sum} and {}",
            of(&whole)
        );
    }
    assert_eq!(days.each_ref().map(|day| steps(day)[0]), [3, 1, 0, 0, 0]);
}

#[test]
fn a_day_is_a_local_day() {
    let sandbox = Sandbox::new();
    Chat::new("one", 0).prompt("Fix it").shell("ls").save(&sandbox);
    let found = |zone| {
        let mut command = sandbox.command(&["stats", "--json", "--history", "--since", "20260302"]);
        outputs(&Ran::of(command.env("TZ", zone)).exits(0).json()).len()
    };
    assert_eq!([found("UTC"), found("NZDT-13")], [0, 1]);
}

#[test]
fn dates_that_make_no_sense_are_refused_with_the_cure() {
    let sandbox = Sandbox::new();
    sandbox.gov(&["stats", "--all", "--since", "03/01/2026"]).exits(2).says("Write the year first");
    sandbox
        .gov(&["stats", "--all", "--since", "today", "--until", "7d"])
        .exits(2)
        .says("Swap them");
}

#[test]
fn history_honours_the_agents_own_variables() {
    let sandbox = Sandbox::new();
    Chat::new("home", 0).prompt("Fix it").shell("ls").save(&sandbox);
    sandbox
        .write("moved/projects/app/moved.jsonl", jsonl(&Chat::new("moved", 0).shell("ls").lines));
    let mut command = sandbox.command(&["stats", "--json", "--history"]);
    let history = Ran::of(command.env("CLAUDE_CONFIG_DIR", "moved")).exits(0).json();
    assert_eq!(outputs(&history), [("moved", 10)]);
}

#[test]
fn a_transcript_is_found_by_the_start_of_its_id() {
    let sandbox = Sandbox::new();
    Chat::new("5ca1191d-16fa", 0).prompt("Fix it").shell("ls").save(&sandbox);
    Chat::new("5ca2aaaa-0000", 0).prompt("Fix it").shell("ls").save(&sandbox);
    assert_eq!(stats(&sandbox, &["5ca1"])["session"], "5ca1191d-16fa");
    sandbox.gov(&["stats", "5ca"]).exits(2).says("Give more of the id");
    sandbox.gov(&["stats", "5cb"]).exits(2).says("no session has an id");
}

#[test]
fn a_ledger_that_is_named_twice_or_copied_counts_once() {
    let sandbox = Sandbox::new();
    sandbox.run(&[], "gov step usage --output 7").exits(0);
    let id = stats(&sandbox, &[])["session"].as_str().unwrap().to_owned();
    std::fs::copy(
        sandbox.state.join(format!("sessions/{id}.jsonl")),
        sandbox.work.join("copy.jsonl"),
    )
    .unwrap();
    assert_eq!(outputs(&stats(&sandbox, &[&id, &id[..id.len() - 1], "copy.jsonl"])), [(&*id, 7)]);
}
