//! What `gov solve` checks after its actions have exited 0.

use super::*;

/// `inspect` reports each file as `buggy` or `clean`. The last lines are those of `fix`.
fn project(fix: &str) -> Project {
    let project = Project::new(format!(
        r#"
        facts = ["file(a)", "file(b)"]
        goal = {{ know = ["known(?f) for file(?f)"], achieve = ["fixed(?f) for buggy(?f)"] }}

        [[action]]
        name = "inspect"
        read_only = true
        needs = ["file(?f)"]
        gives = ["known(?f)"]
        run = '''test -e "$f" || exit 1
            if grep -q bug "$f"; then echo "buggy($f)"; else echo "clean($f)"; fi >> "$GOV_FACTS"'''

        [[action]]
        name = "test"
        gives = ["tested"]
        run = "true"

        [[action]]
        name = "fix"
        needs = ["buggy(?f)"]
        {fix}"#
    ));
    project.sandbox.write("a", "bug\n");
    project.sandbox.write("b", "bug\n");
    project
}

fn solve(project: &Project, flags: &[&str]) -> Ran {
    Ran::of(project.command(&["solve", "playbook.toml"]).args(flags))
}

const REMOVES: &str = "gives = ['fixed(?f)']\nremoves = ['buggy(?f)']";
const GIVES: &str = "gives = ['fixed(?f)', 'clean(?f)']";
const CHANGES: &str = "gives = ['fixed(?f)']\nremoves = ['tested']";

#[test]
fn an_action_that_exits_0_without_doing_its_work_fails_the_run() {
    for (effects, complaint) in [
        (REMOVES, "work: buggy(b) still holds after fix(b)\n"),
        (GIVES, "work: clean(b) does not hold after fix(b)\n"),
        (CHANGES, "work: buggy(b) still holds after fix(b), which left the file as it was\n"),
    ] {
        let lazy = project(&format!("{effects}\nrun = 'echo fine > a'"));
        solve(&lazy, &["--revert-on-fail"]).exits(122);
        Ran::of(&mut lazy.command(&["approve"])).exits(120).says(complaint);
        assert_eq!(fs::read_to_string(lazy.sandbox.work.join("a")).unwrap(), "bug\n");

        let thorough = project(&format!("{effects}\nrun = 'echo fine > $f'"));
        solve(&thorough, &["--approve", "yes"]).exits(0);
    }
}

#[test]
fn a_fact_that_no_action_was_to_change_may_stay() {
    for fix in [
        "gives = ['fixed(?f)']\nrun = 'true'",
        &format!("{CHANGES}\nrun = 'echo noted >> $f'"),
        "gives = ['fixed(?f)', 'buggy(?f)']\nremoves = ['tested']\nrun = 'true'",
    ] {
        solve(&project(fix), &["--approve", "yes"]).exits(0);
    }
}

#[test]
fn a_check_that_cannot_run_is_named_and_fails_nothing() {
    let project = project(&format!("{REMOVES}\nrun = 'rm $f'"));
    solve(&project, &["--approve", "yes"])
        .exits(0)
        .says("could not check the work of fix(a), fix(b)");
}

#[test]
fn verify_judges_the_result() {
    for (verify, status) in [("grep -q fine a", 0), ("grep -q perfect a", 120)] {
        let project = project(&format!("{REMOVES}\nrun = 'echo fine > $f'"));
        solve(&project, &["--approve", "yes", "--verify", verify]).exits(status).says("--verify");
    }
}
