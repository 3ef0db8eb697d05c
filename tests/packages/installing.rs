//! Each package, installed where there is no Rust. These tests need no agent.

use crate::machine::Machine;
use crate::rig::Agent;
use crate::server::{archive, packages};

const LOOPING_AGENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/looping-agent.sh");

/// `gov` is the command that starts it once `install` has run.
fn refuses_a_third_plan(install: &str, gov: &str) -> Machine {
    let machine = Machine::new(Agent::Claude);
    machine.shell(install).exits(0);
    machine
        .shell(&format!("{gov} run -- '{LOOPING_AGENT}'"))
        .exits(0)
        .says("PLANNING_LOOP: 3 plan");
    machine.shell(&format!("{gov} check")).exits(1).says("PLANNING_LOOP");

    // Hooks start the `gov` that is first on a run's PATH, which must be the binary itself.
    let unpack = format!("tar -xzf '{}' -C ..", packages().join(archive()).display());
    let compare = format!("{gov} run -- sh -c 'cmp \"$(command -v gov)\" ../gov-*/bin/gov'");
    machine.shell(&format!("{unpack} && {compare}")).exits(0);
    machine
}

fn has_the_documents(machine: &Machine, prefix: &str) {
    for (file, text) in [
        ("man/man1/gov.1", ".TH gov 1"),
        ("bash-completion/completions/gov", "complete -F _gov"),
        ("zsh/site-functions/_gov", "#compdef gov"),
        ("fish/vendor_completions.d/gov.fish", "complete -c gov"),
    ] {
        machine.shell(&format!("cat {prefix}/share/{file}")).exits(0).says(text);
    }
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn the_archive_installs_as_the_manual_says() {
    let page = include_str!("../../docs/reference/packages.md");
    let steps = page.split("```sh\n").find(|it| it.starts_with("archive=")).unwrap();
    let steps = steps.split("```").next().unwrap().split_once('\n').unwrap().1;
    let machine = refuses_a_third_plan(&format!("archive={}\n{steps}", archive()), "gov");
    has_the_documents(&machine, "~/.local");
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn npm_installs_it_and_leaves_no_process_between() {
    let machine = refuses_a_third_plan("npm install --global --ignore-scripts gov", "gov");
    let ran = machine.shell("gov run --quiet -- sh -c 'echo $PPID' & echo $!; wait").exits(0);
    let ids = Vec::from_iter(ran.stdout.lines());
    assert_eq!(ids, [ids[0], ids[0]]);
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn npm_installs_it_in_a_project() {
    refuses_a_third_plan("npm install --save-dev gov", "node_modules/.bin/gov");
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn without_its_platform_s_package_the_command_says_what_to_do() {
    let machine = Machine::new(Agent::Claude);
    machine.shell("npm install --omit=optional gov").exits(0);
    machine.shell("node_modules/.bin/gov --version").exits(125).says("without --omit=optional");
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn pip_installs_the_wheel() {
    let install = "python3 -m venv ../env
                   ../env/bin/pip install --no-index --disable-pip-version-check --find-links \"$UV_FIND_LINKS\" gov";
    has_the_documents(&refuses_a_third_plan(install, "../env/bin/gov"), "../env");
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn uv_installs_the_wheel() {
    refuses_a_third_plan("uv tool install gov", "gov");
}
