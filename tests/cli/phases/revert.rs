//! `gov diff` and `gov revert`.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use super::*;

#[test]
fn a_revert_restores_what_the_phase_touched_and_nothing_else() {
    let sandbox = repository();
    shell(
        &sandbox,
        "for f in gone.py forced.log; do echo $f > $f; done; git add -f .; git commit -qm More; rm gone.py
         echo stashed > app.py; git stash -q -- app.py
         echo staged > app.py; git add app.py; echo unstaged > app.py
         for f in bystander edited deleted kept.log; do echo $f > $f; done; mkdir build empty; echo x > build/x",
    );
    let before = tree(&sandbox);
    let phase = "echo new | tee app.py edited gone.py forced.log; rm deleted; rmdir empty; mkdir -p a/b; echo c > a/b/c";
    execute(&sandbox, phase).says("ignored (build, kept.log)");
    let after = tree(&sandbox);

    sandbox.gov(&["revert"]).exits(0).says("5 files restored, 2 removed");
    assert_eq!((tree(&sandbox), outcome(&sandbox)), (before.clone(), "reverted".into()));
    sandbox.gov(&["revert"]).exits(0).says("reverted already");
    sandbox.gov(&["revert", "--undo"]).exits(0);
    assert_eq!((tree(&sandbox), outcome(&sandbox)), (after, "finished".into()));
    sandbox.gov(&["revert"]).exits(0);
    assert_eq!(tree(&sandbox), before);
}

#[test]
fn a_later_edit_stops_a_revert_before_it_touches_anything() {
    let sandbox = repository();
    execute(&sandbox, "echo new | tee app.py made.py");
    sandbox.write("made.py", "mine");
    sandbox.write("unrelated.py", "mine");
    let edited = tree(&sandbox);
    sandbox.gov(&["revert"]).exits(1).says("made.py").says("--force");
    assert_eq!(tree(&sandbox), edited);

    sandbox.gov(&["revert", "--force"]).exits(0);
    let now = ["app.py", "made.py", "unrelated.py"].map(|path| contents(&sandbox, path));
    assert_eq!(now, [Some("old\n".into()), None, Some("mine".into())]);
    sandbox.gov(&["revert", "--undo"]).exits(0);
    assert_eq!(tree(&sandbox), edited);
}

#[test]
fn editing_the_ignore_rules_loses_no_file() {
    let sandbox = repository();
    shell(&sandbox, "echo a > notes.txt; echo b > precious.log; mkdir build; echo c > build/out");
    let before = tree(&sandbox);
    execute(&sandbox, "echo '*.txt' > .gitignore; echo changed | tee notes.txt hidden.txt");
    sandbox.gov(&["revert"]).exits(0);
    assert_eq!(tree(&sandbox), before);
}

#[test]
fn what_a_revert_cannot_take_back_is_named_and_left_alone() {
    let sandbox = repository();
    shell(&sandbox, "echo a > edited.log; echo only copy > renamed.log");
    let commit = "git -c user.name=A -c user.email=a@example.com commit -qam Agent";
    execute(
        &sandbox,
        &format!("echo new | tee app.py edited.log; mv renamed.log renamed.txt; {commit}"),
    );
    let git = || shell(&sandbox, "git log --format=%H; cksum .git/index");
    let history = git();
    sandbox.gov(&["revert"]).exits(0).says("edited.log (modified)").says("rewrites no history");
    let now = ["app.py", "edited.log", "renamed.txt"].map(|path| contents(&sandbox, path).unwrap());
    assert_eq!((now, git()), (["old\n", "new\n", "only copy\n"].map(String::from), history));
}

#[test]
fn a_nested_repository_keeps_its_history_and_comes_back_if_deleted() {
    let sandbox = repository();
    let nested = "git init -q; echo old > lib.log; git add .; git commit -qm Start";
    shell(&sandbox, &format!("for r in kept removed; do mkdir $r; (cd $r; {nested}); done"));
    let commit = "git -C kept -c user.name=A -c user.email=a@example.com commit -qam Agent";
    execute(&sandbox, &format!("rm -rf removed; echo new > kept/lib.log; {commit}"));
    sandbox.gov(&["revert"]).exits(0).says("committed or changed refs in kept");
    let state = "for r in kept removed; do git -C $r log --format=%s; cat $r/lib.log; done";
    assert_eq!(shell(&sandbox, state), "Agent\nStart\nold\nStart\nold\n");
}

#[test]
fn the_diff_is_a_patch_that_git_applies() {
    let sandbox = repository();
    shell(&sandbox, "printf 'a\\rb\\r\\nno end' > 'two words'; echo x | tee gone.py script linked");
    execute(
        &sandbox,
        "echo new | tee app.py 'two words' 'é\"'; rm gone.py; chmod +x script; ln -sf app.py linked; : > empty",
    );
    let (after, patch) =
        (tree(&sandbox), sandbox.gov(&["diff"]).exits(0).says("-old\n+new\n").stdout);
    let names = sandbox.gov(&["diff", "--names"]).exits(0).stdout;
    assert!(names.starts_with("modified app.py\ncreated  empty\ndeleted  gone.py\n"), "{names}");
    sandbox.gov(&["revert"]).exits(0);
    fs::write(sandbox.root.join("patch"), patch).unwrap();
    shell(&sandbox, "git apply ../patch");
    assert_eq!(tree(&sandbox), after);
}

#[test]
fn a_revert_killed_halfway_can_be_finished_or_undone() {
    let sandbox = Sandbox::new();
    for number in 0..1500 {
        sandbox.write(format!("d{}/f{number}", number % 10), number.to_string());
    }
    sandbox.write("a", "first");
    sandbox.write("z", "last");
    let before = tree(&sandbox);
    execute(
        &sandbox,
        "rm -r d[0-4] z; echo file > d0; echo new | tee a d[5-9]/*; mkdir z; echo x > z/x",
    );
    let after = tree(&sandbox);
    let kill_halfway = || {
        // A machine that stalls this test lets the revert finish, so it gets more tries.
        for _ in 0..20 {
            let mut revert = sandbox.command(&["revert"]).stderr(Stdio::null()).spawn().unwrap();
            while contents(&sandbox, "a").unwrap() != "first"
                && revert.try_wait().unwrap().is_none()
            {}
            revert.kill().unwrap();
            revert.wait().unwrap();
            if contents(&sandbox, "z").is_none() {
                return;
            }
            sandbox.gov(&["revert", "--undo"]).exits(0);
        }
        panic!("no revert was caught halfway");
    };
    kill_halfway();
    sandbox.gov(&["approve"]).exits(125).says("gov revert");
    sandbox.gov(&["revert", "--undo"]).exits(0);
    assert_eq!(tree(&sandbox), after);
    kill_halfway();
    sandbox.gov(&["revert"]).exits(0);
    assert_eq!(tree(&sandbox), before);
}

#[test]
fn a_phase_can_be_reverted_after_gov_was_killed_in_it() {
    let sandbox = repository();
    let before = tree(&sandbox);
    let killed = sandbox
        .run(&["--two-phase", "--approve", "yes"], &staged("echo new > app.py; kill -9 $PPID"));
    assert_eq!(killed.status, None);
    sandbox.gov(&["revert"]).exits(0).says("cut short");
    assert_eq!(tree(&sandbox), before);
    sandbox.gov(&["check"]).exits(2);
}

#[test]
fn a_checkpoint_that_fails_stops_the_run() {
    let sandbox = repository();
    fs::create_dir_all(&sandbox.state).unwrap();
    fs::write(sandbox.state.join("checkpoints"), "in the way").unwrap();
    let flags = ["--two-phase", "--approve", "yes"];
    sandbox.run(&flags, &staged("echo new > app.py")).exits(125).says("no checkpoint");
    assert_eq!(contents(&sandbox, "app.py").unwrap(), "old\n");
    fs::remove_file(sandbox.state.join("checkpoints")).unwrap();
    sandbox.gov(&["approve"]).exits(0);
}

#[test]
fn what_the_phase_left_running_is_stopped_before_a_revert() {
    let sandbox = repository();
    let writer = "sh -c 'while :; do echo late >> app.py; sleep 0.01; done' >/dev/null 2>&1";
    let detach = if cfg!(target_os = "linux") { "setsid" } else { "" };
    let phase = staged(&format!("{detach} {writer} & sleep 0.1"));
    let flags = ["--two-phase", "--approve", "yes", "--verify", "false", "--revert-on-fail"];
    sandbox.run(&flags, &phase).exits(120).says("left running");
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!(contents(&sandbox, "app.py").unwrap(), "old\n");
}

#[test]
fn all_that_is_stored_is_for_its_owner_alone() {
    fn check(path: &Path) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        fs::read_dir(path).into_iter().flatten().for_each(|entry| check(&entry.unwrap().path()));
    }
    let sandbox = repository();
    let mut run = sandbox.command(&["run", "--two-phase", "--approve", "yes", "--", "sh", "-c"]);
    Ran::of(run.arg(staged("echo new > app.py")).env("API_KEY", "made-up-secret")).exits(0);
    check(&sandbox.state);
    assert_eq!(shell(&sandbox, "grep -rl made-up-secret \"$GOV_DIR\" || true"), "");
}

#[test]
fn with_undo_off_there_is_nothing_to_show_or_revert() {
    let sandbox = repository();
    sandbox.write(sandbox.home.join(".config/gov/gov.toml"), "undo = false");
    sandbox.run(&[], "echo new > app.py").exits(0);
    for command in ["diff", "revert"] {
        sandbox.gov(&[command]).exits(1).says("no session has changed a file");
        sandbox.gov(&[command, "nonesuch"]).exits(2).says("nonesuch");
    }
}
