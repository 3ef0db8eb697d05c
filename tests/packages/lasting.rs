//! `gov install`, started from a package, on a real agent.

use std::fs;

use crate::machine::{Machine, find, looping};
use crate::rig::{Agent, TASK};

fn governs_after(script: &str) {
    let machine = Machine::new(Agent::Claude);
    machine.shell(script).exits(0);
    machine.rig.load(looping());
    let claude = format!("'{}' -p '{TASK}' --allowedTools Write", find("claude").display());
    machine.shell(&claude).exits(0);
    assert_eq!(machine.rig.told("PLANNING_LOOP"), [4]);

    let home = &machine.rig.sandbox.home;
    let hooks = fs::read_to_string(home.join(".claude/skills/gov/hooks/hooks.json")).unwrap();
    let program = hooks.split([' ', '\'']).find(|word| word.ends_with("/gov")).unwrap();
    assert!(!fs::read(program).unwrap().starts_with(b"#!"), "{program} is a script");
    machine.shell(&format!("{program} check")).exits(1).says("PLANNING_LOOP");
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn the_hooks_outlast_the_folder_of_npx() {
    governs_after("npx --yes gov install claude && rm -r ~/.npm");
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn the_hooks_outlast_the_folder_of_uvx() {
    governs_after("uvx gov install claude && rm -r ~/.cache/uv");
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn the_hooks_of_a_global_npm_package_skip_its_launcher() {
    governs_after("npm install --global gov && gov install claude");
}
