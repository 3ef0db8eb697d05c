//! `gov doctor`, `gov prune`, completions and the manual page.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::sandbox::{GOV, Ran, Sandbox};

#[test]
fn doctor_compares_versions_and_names_what_turns_hooks_or_confinement_off() {
    let sandbox = Sandbox::new();
    for (name, says) in
        [("claude", "99.0.1 (Claude Code)"), ("codex", "codex-cli 0.9.0"), ("gemini", "no idea")]
    {
        let program = sandbox.write(format!("bin/{name}"), format!("#!/bin/sh\necho '{says}'"));
        fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let settings = sandbox.write(".claude/settings.json", "\u{feff}{\"disableAllHooks\": true}");
    sandbox.write("gov.toml", "limit = 1");
    let doctor = |flags: &[&str]| {
        let mut command = sandbox.program(GOV);
        Ran::of(
            command
                .arg("doctor")
                .args(flags)
                .env("PATH", sandbox.work.join("bin"))
                .env("GOV_CONFINE", "none"),
        )
        .exits(0)
    };
    let text = doctor(&[])
        .says(&format!("disableAllHooks in {}", settings.display()))
        .says("Newer than the tested");
    text.says("Older than the tested")
        .says("npm install -g opencode-ai@")
        .says("No hook can end its turn")
        .says("GOV_CONFINE is none")
        .says("gov.toml:1");
    let findings = doctor(&["--json"]).json();
    let states: Vec<&str> = findings["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| found["state"].as_str().unwrap())
        .collect();
    let (agents, rest) = states.split_at(states.len() - 3);
    assert_eq!(
        [&agents[..3], rest],
        [["problem", "warning", "warning"], ["warning", "problem", "ok"]]
    );
    assert!(agents[3..].iter().all(|state| *state == "missing"));
}

#[test]
fn prune_deletes_only_sessions_that_were_over_by_the_date() {
    let sandbox = Sandbox::new();
    let old = sandbox.write(
        sandbox.state.join("sessions/5e55105e55105e55.jsonl"),
        include_str!("../formats/ledger-1.jsonl"),
    );
    let findings = sandbox.write(old.with_extension("").join("findings"), "");
    sandbox.run(&[], "gov step write").exits(0);
    sandbox.gov(&["prune", "--before", "2026-01-05"]).exits(0).says("Deleted 0 sessions");
    sandbox
        .gov(&["prune", "--before", "2026-01-06", "--dry-run"])
        .exits(0)
        .says("5e55105e55105e55")
        .says("Would delete 1 session.");
    assert!(old.exists());
    sandbox.gov(&["prune", "--before", "2026-01-06"]).exits(0).says("Deleted 1 session.");
    assert!(!old.exists() && !findings.exists());
    sandbox
        .run(&[], "gov step write; gov prune --before 2999-01-01")
        .exits(0)
        .says("Deleted 1 session.");
    sandbox.gov(&["check"]).exits(0);
    sandbox.gov(&["prune"]).exits(2).says("--before");
}

#[test]
fn prune_spares_a_paused_session_unless_told_and_never_the_archive() {
    let sandbox = Sandbox::new();
    sandbox.run(&["--two-phase"], "gov step read a; echo Plan > \"$GOV_FINDINGS\"").exits(122);
    let archived = sandbox.write(sandbox.state.join("archive/figures.jsonl"), "");
    let prune =
        |flags: &[&str]| sandbox.gov(&[&["prune", "--before", "2999-01-01"], flags].concat());
    prune(&[]).exits(0).says("Deleted 0 sessions").says("--include-paused");
    prune(&["--include-paused"])
        .exits(0)
        .says("Deleted 1 session.")
        .says("The archive keeps the figures");
    assert!(archived.exists());
}

#[test]
fn completions_and_the_manual_page_cover_the_flags() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        sandbox.write(
            shell,
            sandbox.gov(&["completions", shell]).exits(0).says("max-plan-updates").stdout,
        );
    }
    Ran::of(sandbox.program("bash").args(["-n", "bash"])).exits(0);
    sandbox.gov(&["man"]).exits(0).says(".SH \"GOV RUN\"").says(r"\-\-max\-plan\-updates");
}
