//! The first phase: rounds, reported facts, and the read-only workspace.

use serde_json::json;

use super::Project;
use crate::sandbox::Ran;

/// One read-only action, `look`, and a `fix` for each `found` that it reports.
fn looking(run: &str) -> Project {
    Project::new(format!(
        "[goal]\nknow = ['looked']\nachieve = ['fixed(?f) for found(?f)']\n\
         [[action]]\nname = 'look'\nread_only = true\ngives = ['looked']\nrun = '''\n{run}\n'''\n\
         [[action]]\nname = 'fix'\nneeds = ['found(?f)']\ngives = ['fixed(?f)']\nrun = 'touch fixed'\n"
    ))
}

const FOLLOW: &str = r#"
facts = ["link(1)"]
goal.know = ["seen(?n) for link(?n)", "summed"]

[[action]]
name = "follow"
read_only = true
needs = ["link(?n)"]
gives = ["seen(?n)"]
run = 'if [ "$n" = 3 ]; then echo end; else echo "link($((n + 1)))"; fi >> "$GOV_FACTS"'

[[action]]
name = "sum"
read_only = true
needs = ["end"]
gives = ["summed"]
run = "true"
"#;

#[test]
fn gathering_repeats_while_it_learns_and_goals_out_of_reach_wait() {
    let rounds = json!([["follow(1)"], ["follow(2)"], ["follow(3)"], ["sum"]]);
    assert_eq!(Project::new(FOLLOW).planned()["gather"], rounds);
}

#[test]
fn endless_gathering_ends_at_the_limit() {
    let project = Project::new(FOLLOW.replace("= 3", "= 0"));
    project.approved(&["--max-rounds", "5"]).exits(120).says("not over after 5 rounds");
    assert_eq!(project.stats()["steps"]["read"], 5);
}

#[test]
fn only_read_only_actions_gather() {
    let project = Project::new(FOLLOW.replace("\"sum\"\nread_only = true", "\"sum\""));
    project.approved(&[]).exits(120).says("`sum` is not `read_only`");
}

#[test]
fn a_hidden_write_is_blocked_by_the_kernel_or_else_noticed() {
    let project = looking("sneak");
    project.program("sneak", "echo x > written; echo 'found(a)' >> \"$GOV_FACTS\"");
    let ran = project.solve(&["--dry-run"]);
    if ran.stderr.contains("kernel (") {
        ran.exits(0);
        assert_eq!(project.file("written"), None);
    } else {
        ran.exits(123).says("written");
        crate::sandbox::skip_without_confinement("no kernel sandbox works here");
        // Left in place, the file would be rewritten unchanged below.
        std::fs::remove_file(project.sandbox.work.join("written")).unwrap();
    }
    let mut unconfined = project.command(&["solve", "playbook.toml", "--approve", "yes"]);
    Ran::of(unconfined.env("GOV_CONFINE", "none")).exits(123).says("written");
    assert_eq!(project.file("fixed"), None);
}

#[test]
fn reported_facts_may_be_untidy() {
    let lines =
        r#"\357\273\277found(a)\r\n\r\n# why\n  found( b ) \nfound("c, d")\nfound(a)\nfound(e)"#;
    let planned = looking(&format!("printf '{lines}' >> \"$GOV_FACTS\"")).planned();
    assert_eq!(planned["execute"], json!([["fix(a)", "fix(b)", "fix(c, d)", "fix(e)"]]));
}

#[test]
fn a_line_that_is_no_fact_fails_its_action() {
    for (line, cause) in
        [("src/a.py", "is not a fact"), ("found", "lacks a value"), ("found(\\377)", "not UTF-8")]
    {
        let project = looking(&format!("printf 'found(a)\\n{line}' >> \"$GOV_FACTS\""));
        project.approved(&[]).exits(120).says("line 2 of $GOV_FACTS").says(cause);
        assert_eq!(project.file("fixed"), None);
    }
}

#[test]
fn a_misspelt_fact_is_not_passed_over_in_silence() {
    looking("echo 'Found(a)' >> \"$GOV_FACTS\"")
        .approved(&["--quiet"])
        .exits(0)
        .says("Is `found` meant?");
    let project = Project::new(FOLLOW.replacen("summed", "seen(?n) for lnk(?n)", 1));
    project.approved(&["--quiet"]).exits(0).says("no action or fact names `lnk`");
}

#[test]
fn a_failure_while_gathering_executes_nothing() {
    let project = looking("echo 'found(a)' >> \"$GOV_FACTS\"; echo 'no luck' >&2; exit 3");
    let ran = project.approved(&["--json"]).exits(120).says("look: exit status 3\n  │ no luck");
    assert_eq!((&ran.json()["execute"], project.file("fixed")), (&json!(null), None));
}

#[test]
fn findings_are_shown_for_approval() {
    let project = looking("echo 'found(a)' >> \"$GOV_FACTS\"; echo 'It is a.' > \"$GOV_FINDINGS\"");
    project.solve(&[]).exits(122).says("It is a.").says("$ touch fixed");
}
