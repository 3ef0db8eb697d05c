//! A reverted session as the first release stored it must stay usable.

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
