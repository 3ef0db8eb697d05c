//! The three layers that keep the workspace as it is while gathering.

use super::*;
use crate::sandbox::skip_without_confinement;

pub(super) fn gather(sandbox: &Sandbox, confine: &str, flags: &[&str], script: &str) -> Ran {
    let args = [&["run", "--read-only"], flags, &["--", "sh", "-c", script]].concat();
    Ran::of(sandbox.command(&args).env("GOV_CONFINE", confine))
}

/// The methods that work on this machine. A missing one is skipped aloud.
pub(super) fn methods() -> Vec<&'static str> {
    let works = |method: &&str| {
        let said = gather(&Sandbox::new(), method, &[], "true").exits(0).stderr;
        let works = said.contains(&format!("kernel ({method})"));
        if !works {
            skip_without_confinement(&format!("{method} does not work here:\n{said}"));
        }
        works
    };
    ["overlay", "bubblewrap", "landlock"].into_iter().filter(works).collect()
}

const VANDAL: &str = "echo x > app.py; echo x > new; rm .gitignore; mkdir d; mv app.py b; ln -s a l; \
    git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m x; git branch other; \
    echo x > \"$GOV_FINDINGS\" && f=$(mktemp) && rm \"$f\" && git status --short && git log --format=%s";

#[test]
fn the_kernel_lets_nothing_in_the_workspace_change() {
    for method in methods() {
        let mut sandbox = repository();
        shell(&sandbox, "git worktree add -q \"$HOME/tree\"");
        let (main, worktree) = (sandbox.work.clone(), sandbox.home.join("tree"));
        let state = |sandbox: &mut Sandbox| {
            [&main, &worktree].map(|work| {
                sandbox.work = work.clone();
                tree(sandbox)
            })
        };
        let before = state(&mut sandbox);
        for work in [&main, &worktree] {
            sandbox.work = work.clone();
            let seen = gather(&sandbox, method, &[], VANDAL).exits(0).stdout;
            assert!(seen.ends_with("Start\n"), "{seen}");
            assert_eq!(seen.ends_with("x\nStart\n"), method == "overlay", "{method}: {seen}");
        }
        assert_eq!(state(&mut sandbox), before, "{method}");
    }
}

#[test]
fn gov_and_the_agents_keep_their_state_in_a_workspace_that_is_the_home_folder() {
    for method in methods() {
        let mut sandbox = Sandbox::new();
        (sandbox.home, sandbox.state) = (sandbox.work.clone(), sandbox.work.join(".state/gov"));
        sandbox.write(".claude/settings.json", "{}");
        let script = "echo x > new; echo x > .claude/history && echo found > \"$GOV_FINDINGS\"";
        gather(&sandbox, method, &[], script).exits(0).says("found");
        assert_eq!(contents(&sandbox, "new"), None);
        // In a home folder, only the paths that a call names are kept.
        execute(&sandbox, "gov step shell 'tee new'; echo y | tee new .claude/history");
        assert_eq!(sandbox.gov(&["diff", "--names"]).stdout, "created  new\n");
    }
}

#[test]
fn a_confined_command_is_the_child_of_gov_and_ends_it_as_any_other_does() {
    for method in methods() {
        let mut sandbox = repository();
        gather(&sandbox, method, &[], "exit 7").exits(7);
        assert_eq!(gather(&sandbox, method, &[], "kill -TERM $$").status, None);
        let forwarded = "trap 'exit 9' TERM; kill -TERM $PPID; while :; do sleep 0.01; done";
        gather(&sandbox, method, &[], forwarded).exits(9);
        let missing = ["run", "--read-only", "--", "no-such-program"];
        Ran::of(sandbox.command(&missing).env("GOV_CONFINE", method)).exits(127);
        sandbox.work = sandbox.write("sub/file", "").parent().unwrap().to_owned();
        let folder = gather(&sandbox, method, &[], "touch new; pwd -P").exits(0).stdout;
        assert_eq!((Path::new(folder.trim()), contents(&sandbox, "new")), (&*sandbox.work, None));
    }
}

#[test]
fn allowed_commands_run_only_under_the_kernel_and_bare_tests_never() {
    let script = "for c in 'ls -la' 'cargo test' 'python3 x.py' ./deploy.sh 'rm a'; do \
        gov step shell \"$c\" > /dev/null; printf %s $?; done";
    let statuses = |method| {
        let ran = gather(&Sandbox::new(), method, &["--allow", "python3"], script);
        ran.exits(0).says("READ_ONLY:").stdout
    };
    assert_eq!(statuses("none"), "03333");
    for method in methods() {
        assert_eq!(statuses(method), "03033");
    }
}

#[test]
fn the_comparison_catches_what_gets_past_the_other_layers() {
    for (script, named) in [
        ("echo new > app.py", "app.py (modified)"),
        ("chmod +x app.py", "app.py (modified)"),
        ("mkdir empty", "empty (created)"),
        ("echo new > build/deep/out", "build/deep/out (modified)"),
        ("rm old.log", "old.log (deleted)"),
        ("git branch other", "git's refs"),
        ("git rm -q --cached app.py", "git's index"),
        ("git config a.b c", "git's config"),
        ("git symbolic-ref HEAD refs/heads/other", "git's HEAD"),
    ] {
        let sandbox = repository();
        sandbox.write("build/deep/out", "old contents");
        sandbox.write("old.log", "");
        gather(&sandbox, "none", &[], script).exits(123).says(named).says("no kernel layer");
    }
}

#[test]
fn a_workspace_that_the_command_may_have_changed_is_executed_on_only_by_force() {
    let sandbox = repository();
    let mut run = sandbox.command(&["run", "--two-phase", "--approve", "yes", "--", "sh", "-c"]);
    run.arg("echo $GOV_PHASE >> phases; echo The plan >> \"$GOV_FINDINGS\"");
    Ran::of(run.env("GOV_CONFINE", "none")).exits(123).says("gov approve --force");
    sandbox.gov(&["approve"]).exits(125).says("--force");
    assert_eq!(contents(&sandbox, "phases").unwrap(), "gather\n");
    sandbox.gov(&["approve", "--force"]).exits(0);
    assert_eq!(contents(&sandbox, "phases").unwrap(), "gather\nexecute\n");
}

#[test]
fn a_refreshed_index_or_a_passing_file_is_no_change() {
    let script = "touch app.py t; rm t; GIT_OPTIONAL_LOCKS=1 git status";
    gather(&repository(), "none", &[], script).exits(0);
}

#[cfg(target_os = "linux")]
#[test]
fn the_runs_own_log_is_no_change() {
    let sandbox = repository();
    let run = "gov run --two-phase --approve yes -- sh -c 'echo said; sleep 0.1'";
    shell(&sandbox, &format!("{run} > out.txt 2> err.txt"));
    shell(&sandbox, &format!("({run} 2>&1; echo status $?) | cat | tee piped.txt"));
    assert!(contents(&sandbox, "piped.txt").unwrap().ends_with("status 0\n"));
    assert_eq!(sandbox.gov(&["diff"]).exits(0).stdout, "");
}

#[test]
fn with_nowhere_to_keep_anything_gathering_alone_is_still_guarded() {
    let sandbox = repository();
    fs::write(&sandbox.state, "in the way").unwrap();
    gather(&sandbox, "none", &[], "echo ran").exits(0).says("ran\n").says("GOV_DIR");
    gather(&sandbox, "none", &[], "touch new").exits(123);
    assert_eq!(sandbox.run(&["--two-phase"], "echo ran").exits(125).stdout, "");
}

#[test]
fn a_file_outside_the_workspace_is_not_let_through_for_being_named_like_a_plan() {
    let sandbox = repository();
    for command in
        ["rm ../TODO.md", "echo x > ~/other/PLAN.md", "mv ../a/plans/b.md ../a/plans/c.md"]
    {
        let script = format!("gov step shell '{command}'");
        sandbox.run(&["--read-only"], &script).exits(3).says("READ_ONLY:");
    }
    sandbox.run(&["--read-only"], "gov step shell 'echo x > ~/.claude/plans/a.md'").exits(0);
}
