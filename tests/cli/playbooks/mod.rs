//! `gov solve`.

mod gathering;
mod mistakes;
mod planning;
mod rechecks;
mod running;
mod task;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

const NULL_CHECKS: &str = include_str!("null-checks.toml");

/// A workspace with a playbook. Its actions may keep things in `$OUT`, which lies outside.
struct Project {
    sandbox: Sandbox,
}

impl Project {
    fn new(playbook: impl AsRef<[u8]>) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("playbook.toml", playbook);
        Self { sandbox }
    }

    /// [`NULL_CHECKS`], with stand-ins for the agent and the tests, and `buggy` files to fix.
    fn null_checks(buggy: &[&str]) -> Self {
        let project = Self::new(NULL_CHECKS);
        project.sandbox.write("src/fine.py", "auth is None\n");
        for name in buggy {
            project.sandbox.write(format!("src/{name}"), "auth\n");
        }
        project.program("claude", r#"echo 'is None' >> "${2#Add the missing null check in }""#);
        project.program("pytest", r#"[ -z "$(grep -rL 'is None' src)" ]"#);
        project
    }

    fn program(&self, name: &str, script: &str) {
        let path = self.sandbox.home.join("bin").join(name);
        let path = self.sandbox.write(path, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(args);
        let home = self.sandbox.home.display();
        command.env("PATH", format!("{home}/bin:/usr/bin:/bin")).env("OUT", &self.sandbox.home);
        command
    }

    fn gov(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    fn solve(&self, flags: &[&str]) -> Ran {
        self.gov(&[&["solve", "playbook.toml"], flags].concat())
    }

    fn approved(&self, flags: &[&str]) -> Ran {
        self.solve(&[&["--approve", "yes"], flags].concat())
    }

    fn planned(&self) -> Value {
        self.solve(&["--dry-run", "--json"]).exits(0).json()
    }

    fn file(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.sandbox.work.join(path)).ok()
    }

    fn out(&self, name: &str) -> String {
        fs::read_to_string(self.sandbox.home.join(name)).unwrap_or_default()
    }

    fn stats(&self) -> Value {
        self.gov(&["stats", "--json"]).exits(0).json()
    }
}

#[test]
fn reads_go_together_then_the_fixes_then_the_test() {
    let project = Project::null_checks(&["a.py", "b.py"]);
    let result = project.approved(&["--json"]).exits(0).json();
    let reads = ["inspect(src/a.py)", "inspect(src/b.py)", "inspect(src/fine.py)"];
    assert_eq!(result["gather"], json!([["search"], reads]));
    assert_eq!(result["execute"], json!([["fix(src/a.py)", "fix(src/b.py)"], ["test"]]));
    assert_eq!(project.file("src/b.py").unwrap(), "auth\nis None\n");

    let stats = project.stats();
    assert_eq!((&stats["steps"]["read"], &stats["steps"]["run"]), (&json!(4), &json!(3)));
    assert_eq!((&stats["outcome"], &stats["governed"]), (&json!("finished"), &json!(true)));
    project.gov(&["log"]).exits(0).says("fix(src/b.py)");
    project.gov(&["check"]).exits(0);
    project.gov(&["revert"]).exits(0);
    assert_eq!(project.file("src/b.py").unwrap(), "auth\n");
}

#[test]
fn odd_file_names_stay_names() {
    let names = [
        "a b.py",
        "it's.py",
        "\"q\".py",
        "a, b.py",
        "a,b",
        "f(1).py",
        "f).py",
        "(.py",
        "$HOME.py",
        "$(touch x).py",
        "`touch x`",
        "?f",
        "*.py",
        "A.py",
        "a.py",
        "größe.py",
        "x for y",
        "end ",
    ];
    let project = Project::null_checks(&names);
    let result = project.approved(&["--json"]).exits(0).json();
    assert_eq!(result["execute"][0].as_array().unwrap().len(), names.len());
    for name in names {
        assert_eq!(project.file(&format!("src/{name}")).unwrap(), "auth\nis None\n", "{name}");
    }
    assert_eq!(project.file("x"), None);
}

#[test]
fn the_example_fixes_its_bug_with_no_agent_and_then_finds_nothing_to_fix() {
    let project = Project::new("");
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/auth-bug/.");
    Ran::of(project.sandbox.program("cp").args(["-R", example, "."])).exits(0);
    let result = project.approved(&["--json"]).exits(0).says("Ran 3 tests").json();
    assert_eq!(result["gather"][1].as_array().unwrap().len(), 3);
    assert_eq!(result["execute"], json!([["fix(src/auth.py)"], ["test"]]));
    assert_eq!(project.planned()["execute"], json!([["test"]]));
}

#[test]
fn without_approval_nothing_is_executed() {
    let project = Project::null_checks(&["a.py"]);
    project.solve(&["--approve", "no"]).exits(122).says("buggy(src/a.py)").says("fix(src/a.py)");
    assert_eq!(project.stats()["outcome"], "aborted");
    project.solve(&[]).exits(122).says("gov approve");
    assert_eq!(project.stats()["outcome"], "paused");
    let shown = project.solve(&["--dry-run", "--approve", "yes"]).exits(0).stdout;
    assert!(shown.contains("2 actions in 2 waves, the shortest there is"), "{shown}");
    assert_eq!(project.file("src/a.py").unwrap(), "auth\n");
}

#[test]
fn approving_later_runs_the_plan_that_was_shown() {
    let project = Project::null_checks(&["a.py"]);
    project.solve(&[]).exits(122);
    project.sandbox.write("playbook.toml", NULL_CHECKS.replace("pytest -q", "touch changed"));
    project.gov(&["approve"]).exits(0).says("playbook.toml (modified)");
    assert_eq!(project.file("src/a.py").unwrap(), "auth\nis None\n");
    assert_eq!(project.file("changed"), None);
}

#[test]
fn a_reverted_attempt_can_be_made_again_with_a_note_and_no_more_gathering() {
    let project = Project::null_checks(&["a.py"]);
    project.program("claude", r#"echo "${GOV_NOTE:-wrong}" >> src/a.py"#);
    project.approved(&["--revert-on-fail"]).exits(120);
    project.gov(&["approve", "--note", "is None"]).exits(0);
    assert_eq!(project.file("src/a.py").unwrap(), "auth\nis None\n");
    assert_eq!(project.stats()["steps"]["read"], 3);
}

#[test]
fn the_manual_shows_the_playbook_that_these_tests_run() {
    assert!(include_str!("../../../docs/reference/playbooks.md").contains(NULL_CHECKS));
}

#[test]
fn reuse_skips_gathering_only_while_playbook_and_workspace_are_the_same() {
    let project = Project::null_checks(&["a.py"]);
    let first = project.planned();
    let reuse = ["--json", "--reuse", first["session"].as_str().unwrap()];
    let second = project.approved(&reuse).exits(0).json();
    assert_eq!((&second["gather"], &second["execute"]), (&json!([]), &first["execute"]));

    let third = project.approved(&reuse).exits(0).says("src/a.py (modified)").json();
    assert_eq!((&third["gather"], &third["execute"]), (&first["gather"], &json!([["test"]])));
}

#[test]
fn a_playbook_saved_on_windows_runs_like_any_other() {
    let playbook = "[goal]\nachieve = ['done']\n\n[[action]]\nname = 'a'\ngives = ['done']\n\
                    run = '''\necho one > f\necho two >> f\n'''\n";
    let windows = format!("\u{feff}{}", playbook.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16] {
        let project = Project::new(bytes);
        project.approved(&[]).exits(0);
        assert_eq!(project.file("f").unwrap(), "one\ntwo\n");
    }
}
