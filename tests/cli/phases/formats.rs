//! Sessions as earlier releases stored them must stay usable.

use super::*;

fn frozen() -> Sandbox {
    let sandbox = Sandbox::new();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/phases-1");
    shell(
        &sandbox,
        &format!(
            r#"cp -R '{sample}' "$GOV_DIR"; umask 022
            echo old > app.py; echo gone > gone.py; ln -s app.py link; printf x > "$(printf 'caf\351')"
            for f in "$GOV_DIR"/sessions/*/*.json; do sed "s|/srv/app|$PWD|" "$f" > ../new; mv ../new "$f"; done"#
        ),
    );
    sandbox
}

#[test]
fn a_stored_session_can_be_shown_undone_reverted_and_approved() {
    let sandbox = frozen();
    let before = tree(&sandbox);
    sandbox.gov(&["diff"]).exits(0).says("-old\n+new\n");
    sandbox.gov(&["revert", "--undo"]).exits(0);
    assert_eq!(shell(&sandbox, "cat *"), "new\n");
    sandbox.gov(&["revert"]).exits(0);
    assert_eq!(tree(&sandbox), before);
    sandbox.write("gone.py", "edited");
    sandbox.gov(&["approve"]).exits(0).says("since the plan was made: gone.py (modified)\n");
    assert_eq!(shell(&sandbox, "cat *"), "new\n");
}

#[test]
fn a_later_or_damaged_file_is_named_and_nothing_is_touched() {
    for (damage, complaint) in [
        (r#"echo '{"format":2}' | tee sessions/*/checkpoint.json"#, "Upgrade gov"),
        ("echo '{' | tee sessions/*/checkpoint.json", "checkpoint.json is damaged"),
        ("rm checkpoints/*/*.pack", "cannot restore app.py"),
    ] {
        let sandbox = frozen();
        let before = tree(&sandbox);
        shell(&sandbox, &format!("cd \"$GOV_DIR\"; {damage}"));
        sandbox.gov(&["revert", "--undo"]).exits(1).says(complaint);
        assert_eq!(tree(&sandbox), before);
    }
}

#[test]
fn an_old_record_deletes_nothing_that_its_phase_only_moved() {
    let sandbox = repository();
    shell(&sandbox, "mkdir build; echo rows > build/db; echo notes > ../notes; echo b > b");
    let started = chrono::Utc::now().timestamp_nanos_opt();
    execute(&sandbox, "mv build data; mv ../notes .; mv b c; echo new | tee app.py made");
    // The first release stored only these fields.
    let folder = sandbox.state.join("sessions").join(session(&sandbox));
    let take = |name: &str| {
        let stored = fs::read(folder.join(name)).unwrap();
        fs::remove_file(folder.join(name)).unwrap();
        serde_json::from_slice::<serde_json::Value>(&stored).unwrap()
    };
    let (index, span) = (take("timeline.json"), take("turns/1.json"));
    let sample = include_str!("../../formats/phases-1/sessions/db566fffa2711f59/checkpoint.json");
    let mut record: serde_json::Value = serde_json::from_str(sample).unwrap();
    record["effects"]["changes"] = span["parts"][0]["effects"]["changes"].clone();
    (record["root"], record["store"]) = (sandbox.work.to_str().into(), index["store"].clone());
    (record["taken_at"], record["journal"]) = (started.into(), serde_json::Value::Null);
    fs::write(folder.join("checkpoint.json"), record.to_string()).unwrap();
    sandbox.gov(&["revert"]).exits(0).says("moved them there: notes");
    assert_eq!(shell(&sandbox, "ls; cat app.py data/db"), "app.py\nb\ndata\nnotes\nold\nrows\n");
}

#[test]
fn a_stored_history_of_reverts_can_be_listed_and_taken_back() {
    let sandbox = Sandbox::new();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/reverts-1");
    shell(
        &sandbox,
        &format!(
            r#"cp -R '{sample}' "$GOV_DIR"; umask 022; echo new | tee app.py made
            for f in "$GOV_DIR"/sessions/*/*.json; do sed "s|/srv/app|$PWD|" "$f" > ../new; mv ../new "$f"; done"#
        ),
    );
    sandbox.gov(&["revert", "--list"]).exits(0).says("app.py (modified), made (deleted)");
    sandbox.gov(&["revert"]).exits(0);
    assert_eq!(shell(&sandbox, "cat *"), "old\n");
    sandbox.gov(&["revert", "--undo=1"]).exits(0);
    assert_eq!(shell(&sandbox, "cat *"), "new\nmine\n");
}

#[test]
fn a_stored_ledger_with_a_stall_opens_whole() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/ledger-1-stalls.jsonl");
    let sandbox = Sandbox::new();
    let stats = sandbox.gov(&["stats", "--json", sample]).exits(0).json();
    let stall = &stats["stalls"][0];
    let figures =
        [&stall["step"], &stall["repeats"], &stats["steps"]["refused"], &stats["tokens"]["total"]];
    assert_eq!(figures, [3, 7, 4, 880]);
    let why = sandbox.gov(&["stats", "--why", "--json", sample]).exits(0).json();
    assert_eq!(why["spent_on"]["stalled"]["replies"], 7, "{why}");
}
