//! Phases that move what the checkpoint has no copy of, or that work through git.

use super::*;

const LIBRARY: &str =
    "git init -q ../lib; (cd ../lib; echo lib > l; git add l; git commit -qm Lib)";

/// Runs the cure that a revert has printed.
fn mend(sandbox: &Sandbox, reverted: &Ran, branch: &str) {
    let line = reverted.stderr.lines().find(|line| line.contains("git does not work")).unwrap();
    shell(sandbox, &line.rsplit_once(": ").unwrap().1.replace("BRANCH", branch));
}

#[test]
fn a_project_moved_into_a_subfolder_gets_its_history_back() {
    let sandbox = project("");
    let before = tree(&sandbox);
    phase(&sandbox, "mkdir backend; mv .git a backend/");
    let after = tree(&sandbox);
    assert!(!revert(&sandbox).says("backend/.git to .git").stderr.contains("HEAD moved"));
    assert_eq!(tree(&sandbox), before);
    sandbox.gov(&["revert", "--undo"]).exits(0);
    assert_eq!(tree(&sandbox), after);
}

#[test]
fn an_ignored_file_goes_back_with_its_folder() {
    let sandbox = project(
        "mkdir app; echo db.sqlite3 > app/.gitignore; echo rows > app/db.sqlite3; git add app",
    );
    let script = "git mv app service; echo x >> service/db.sqlite3";
    sandbox.run(&["--verify", "false", "--revert-on-fail"], script).exits(120);
    assert_eq!(shell(&sandbox, "ls; cat app/db.sqlite3"), "a\napp\nrows\nx\n");
}

#[test]
fn a_renamed_ignored_folder_is_moved_back() {
    let sandbox = project("echo /data/ > .gitignore; mkdir data; echo rows > data/set");
    phase(&sandbox, "mv data datasets; echo x > datasets/README");
    revert(&sandbox).says("datasets to data");
    assert_eq!(
        shell(&sandbox, "ls . data; cat data/set"),
        ".:\na\ndata\n\ndata:\nREADME\nset\nrows\n"
    );
}

#[test]
fn what_came_from_elsewhere_stays_and_is_named() {
    let sandbox = project(
        "printf '/data/\\n*.db\\n' > .gitignore; mkdir data app; echo 1 > data/set; echo 2 > ../outside; echo 3 > app/x.db
         echo app > app/main; echo 4 > ../remote; echo 5 > ../other; echo shared > ../linked; echo '!*.db' > ../rules",
    );
    // A move between file systems is a copy that keeps the modification time.
    phase(
        &sandbox,
        "mv data/set ../outside .; echo more >> outside; cp -p ../remote .; rm ../remote; mv ../other a
         cp -p app/main copy; ln ../linked .",
    );
    revert(&sandbox).says("outside, remote, set").says("a to a.kept");
    assert_eq!(shell(&sandbox, "cat set outside remote a a.kept"), "1\n2\nmore\n4\nold\n5\n");
    assert_eq!([contents(&sandbox, "copy"), contents(&sandbox, "linked")], [None, None]);
}

#[test]
fn a_moved_file_survives_being_saved_under_a_new_inode() {
    let sandbox = project("mkdir app; echo db > app/.gitignore; echo rows > app/db");
    phase(&sandbox, "mv app service; cat service/db a > new; mv new service/db");
    revert(&sandbox).says("service/db");
    assert_eq!(contents(&sandbox, "service/db").unwrap(), "rows\nold\n");
}

#[test]
fn a_nested_repository_that_was_cloned_anew_gets_its_commits_back() {
    let sandbox = project(&format!(
        "{LIBRARY}; git clone -q ../lib n; git -C n commit -q --allow-empty -m Local"
    ));
    let before = tree(&sandbox);
    phase(&sandbox, "rm -rf n; git clone -q ../lib n");
    revert(&sandbox);
    assert_eq!(tree(&sandbox), before);
    assert_eq!(shell(&sandbox, "git -C n log --format=%s"), "Local\nLib\n");
}

#[test]
fn a_moved_submodule_comes_with_its_cure() {
    let add = "git -c protocol.file.allow=always submodule -q add ../lib sub; git commit -qm Sub";
    let sandbox = project(&format!("{LIBRARY}; {add}"));
    phase(&sandbox, "git mv sub moved");
    mend(&sandbox, &revert(&sandbox), "");
    assert_eq!(
        shell(&sandbox, "git reset -q; git -C sub status -s; git status -s; cat sub/l"),
        "lib\n"
    );
}

#[test]
fn a_removed_or_moved_worktree_comes_with_its_cure() {
    for command in ["remove --force side", "move side other"] {
        let sandbox = project("git worktree add -q side; echo mine > side/a");
        phase(&sandbox, &format!("git worktree {command}"));
        mend(&sandbox, &revert(&sandbox), "side");
        assert_eq!(
            shell(&sandbox, "git worktree prune; git -C side status -sb"),
            "## side\n M a\n"
        );
    }
}

#[test]
fn a_dropped_stash_and_a_deleted_branch_are_named_with_their_commits() {
    let sandbox = project("git branch side; for n in 1 2; do echo $n > a; git stash -q; done");
    let ids = shell(&sandbox, "git rev-parse side 'stash@{1}'");
    let (branch, stash) = ids.trim().split_once('\n').unwrap();
    phase(
        &sandbox,
        "git stash drop 'stash@{1}'; git branch -D side; git commit -q --allow-empty -m On",
    );
    let reverted = revert(&sandbox).says(&format!("git branch -f side {branch}"));
    let reverted = reverted.says(&format!("git stash store {stash}"));
    assert_eq!(reverted.stderr.matches("To get it back").count(), 2);
}

#[test]
fn a_revert_that_fails_halfway_leaves_no_temporary_file_and_can_go_either_way() {
    for finish in [&["revert"][..], &["revert", "--undo"]] {
        let sandbox =
            project("echo /data/ > .gitignore; mkdir data; echo rows > data/set; seq 100000 > big");
        let before = tree(&sandbox);
        phase(&sandbox, "rm big; mv data sets");
        let after = tree(&sandbox);
        // A limit on the size of files stands in for a full disk.
        let limited = "trap '' XFSZ; ulimit -f 64; gov revert";
        Ran::of(sandbox.program("sh").args(["-c", limited])).exits(1).says("cannot restore big");
        assert!(!tree(&sandbox).contains(".tmp"));
        sandbox.gov(finish).exits(0);
        assert_eq!(tree(&sandbox), if finish.len() == 1 { before } else { after });
    }
}

#[test]
fn a_phase_that_only_moved_an_ignored_folder_counts_as_a_change() {
    let sandbox = project("echo '/data*/' > .gitignore; mkdir data; echo rows > data/set");
    phase(&sandbox, "mv data data2").says("moved: data2 (was data). `gov diff`");
    sandbox.gov(&["show"]).says("moved    data2 (was data)").says("# take them all back");
    sandbox.gov(&["approve"]).exits(125).says("first `gov revert");
    revert(&sandbox);
    sandbox.run(&["--revert-on-fail"], "mv data data2; false").exits(1).says("data2 to data");
    assert_eq!(contents(&sandbox, "data/set").unwrap(), "rows\n");
}
