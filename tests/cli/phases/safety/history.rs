//! Dry runs, reverts of some paths, and getting back what any revert removed.

use super::*;

#[test]
fn edits_that_a_forced_revert_overwrote_outlive_an_approval_and_a_prune() {
    let sandbox = project("");
    phase(&sandbox, "echo new | tee a made");
    sandbox.write("made", "mine");
    sandbox.gov(&["revert", "--force"]).exits(0);
    sandbox.gov(&["approve"]).exits(0).says("gov revert --list");
    sandbox.gov(&["prune", "--before", "2001-01-01"]).exits(0);
    sandbox.gov(&["revert", "--undo"]).exits(1).says("--undo=1");
    revert(&sandbox);
    let listed = sandbox.gov(&["revert", "--list"]).exits(0).stdout;
    assert_eq!(listed.matches("revert  a (modified), made (deleted)\n").count(), 2, "{listed}");
    sandbox.gov(&["revert", "--undo=1", "--", "made"]).exits(0).says("--undo=3");
    assert_eq!(shell(&sandbox, "cat a made"), "old\nmine");
    sandbox.gov(&["revert", "--undo=9"]).exits(2).says("--list");
}

#[test]
fn a_dry_run_says_what_would_be_done_and_does_nothing() {
    let sandbox = project("echo /data/ > .gitignore; mkdir data; echo x > ../x");
    phase(&sandbox, "echo new | tee a made; mv data sets; mv ../x .");
    sandbox.write("a", "mine");
    let after = tree(&sandbox);
    let said = sandbox
        .gov(&["revert", "--dry-run"])
        .exits(0)
        .says("would stop, because these have changed since: a");
    assert_eq!(said.stdout, "restore  a\nremove   made\nmove     sets to data\nleave    x\n");
    assert_eq!((tree(&sandbox), outcome(&sandbox)), (after, "finished".into()));
}

#[test]
fn paths_limit_a_revert_and_the_rest_can_follow() {
    let mut sandbox =
        project("mkdir -p src/deep; echo b > src/b; echo c > src/deep/c; echo d > src/deep/d");
    let (before, top) = (tree(&sandbox), sandbox.work.clone());
    phase(&sandbox, "echo new | tee a src/b made; rm -r src/deep");
    sandbox.work.push("src");
    sandbox.gov(&["revert", "--", "nonesuch"]).exits(2).says("src/nonesuch");
    sandbox.gov(&["revert", "--", "../.."]).exits(2).says("not in the workspace");
    sandbox.gov(&["revert", "--", "deep/c", "../made"]).exits(0).says("in part");
    sandbox.work = top;
    assert_eq!(shell(&sandbox, "ls; cat a src/b src/deep/*"), "a\nsrc\nnew\nnew\nc\n");
    assert_eq!(outcome(&sandbox), "finished");
    sandbox.gov(&["approve"]).exits(125).says("gov revert");
    revert(&sandbox);
    assert_eq!((tree(&sandbox), outcome(&sandbox)), (before, "reverted".into()));
    sandbox.gov(&["revert", "--undo", "--", "a"]).exits(0);
    assert_eq!(shell(&sandbox, "cat a src/b"), "new\nb\n");
    sandbox.gov(&["revert", "--undo"]).exits(0);
    assert_eq!(shell(&sandbox, "cat a src/b"), "new\nnew\n");
}

#[test]
fn a_path_in_the_place_of_a_session_gets_the_right_command() {
    let sandbox = project("echo old > notes.md");
    phase(&sandbox, "echo new > notes.md");
    sandbox.gov(&["revert", "notes.md"]).exits(2).says("gov revert -- notes.md");
    assert_eq!(contents(&sandbox, "notes.md").unwrap(), "new\n");
}
