//! What earlier releases stored still opens, and can be taken back.

use super::*;

/// A frozen sample in `GOV_DIR`, moved from `/srv` to this sandbox, after `setup` has made the files.
fn frozen(sample: &str, setup: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let sample = format!("{}/tests/formats/{sample}", env!("CARGO_MANIFEST_DIR"));
    shell(&sandbox, &format!("cp -R '{sample}' \"$GOV_DIR\"; mkdir ../app"));
    sandbox.work.set_file_name("app");
    let top = sandbox.root.strip_prefix("/").unwrap().display();
    let moved = format!(r#"s|srv/|{top}/|g; s|"id":{{[^}}]*}}|"id":null|g"#);
    shell(
        &sandbox,
        &format!(
            r#"for f in $(grep -rlI srv/ "$GOV_DIR"); do sed '{moved}' $f > ../new; mv ../new $f; done
            umask 022; {setup}"#
        ),
    );
    sandbox
}

#[test]
fn a_stored_timeline_opens_with_its_open_turn_and_its_restores() {
    let sandbox = frozen("timeline-2", "echo newer > app.py; echo again > ../notes");
    sandbox.gov(&["revert", "--list"]).exits(0).says("redo    app.py (modified), caf");
    // Its last call never ended, and these files are far younger.
    sandbox.gov(&["undo", "--force"]).exits(0).says("turn 2 undone");
    assert_eq!(files(&sandbox, "app.py ../notes"), "new changed");
    sandbox.gov(&["undo"]).exits(0).says("turn 1 undone");
    assert_eq!(shell(&sandbox, "cat * ../notes"), "old\nxgone\nold\noutside\n");
}

#[test]
fn a_checkpoint_is_a_turn_and_outlasts_expiry() {
    let sandbox = frozen("reverts-1", "echo new | tee app.py made");
    let mut later = Agent::new(&sandbox);
    later.chat.env.push(("GOV_TEST_TIME", "2100-01-01T00:00:00Z"));
    later.turn(|it| it.write("other", "x"));
    let shown = sandbox.gov(&["show", "db3b", "--json"]).exits(0).json();
    assert_eq!(shown["turns"][1]["files"][0], json!({"path": "app.py", "change": "modified"}));
    sandbox.gov(&["undo", "db3b"]).exits(0).says("turn 2 undone");
    assert_eq!(files(&sandbox, "app.py made other"), "old - x");
    sandbox.gov(&["revert", "db3b", "--undo=1"]).exits(0);
    assert_eq!(files(&sandbox, "app.py made"), "new mine");
}

#[test]
fn a_checkpoint_whose_phase_never_ended_is_reverted() {
    let sandbox = frozen("reverts-1", "echo new | tee app.py made");
    let file = sandbox.state.join("sessions/db3bf42961520243/checkpoint.json");
    let mut record: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    (record["effects"], record["root_id"]) = (Value::Null, Value::Null);
    fs::write(file, record.to_string()).unwrap();
    sandbox.gov(&["diff"]).exits(0).says("-old\n+new\n");
    // The sample also had an ignored folder.
    sandbox.gov(&["revert"]).exits(1).says("no copy was kept: data (deleted)");
    assert_eq!(files(&sandbox, "app.py made"), "old -");
}
