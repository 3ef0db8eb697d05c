//! Two-phase runs of shell scripts. `tests/agents/phases.rs` has those of real agents.

mod approval;
mod example;
mod formats;
mod gathering;
mod read_only;
mod reopening;
mod revert;
mod safety;
mod second_phase;
mod terminal;

use std::fs;
use std::path::Path;

use crate::sandbox::{Ran, Sandbox};

/// A script that reports a plan while gathering, and then runs `execution`.
fn staged(execution: &str) -> String {
    format!(
        "if [ \"$GOV_PHASE\" = gather ]; then gov step read look; echo 'The plan' > \"$GOV_FINDINGS\"; \
         else {execution}\nfi"
    )
}

fn execute(sandbox: &Sandbox, execution: &str) -> Ran {
    sandbox.run(&["--two-phase", "--approve", "yes"], &staged(execution)).exits(0)
}

/// Runs a script outside `gov`, with a git identity, and gives its output.
fn shell(sandbox: &Sandbox, script: &str) -> String {
    let mut shell = sandbox.program("sh");
    for who in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{who}_NAME"), "A").env(format!("GIT_{who}_EMAIL"), "a@example.com");
    }
    Ran::of(shell.args(["-ec", script])).exits(0).stdout
}

/// A repository with one commit and no git identity.
fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("app.py", "old\n");
    sandbox.write(".gitignore", "*.log\nbuild/\n");
    shell(&sandbox, "git init -q -b main; git add .; git commit -qm Start");
    sandbox
}

fn contents(sandbox: &Sandbox, path: impl AsRef<Path>) -> Option<String> {
    fs::read_to_string(sandbox.work.join(path)).ok()
}

/// Every path, kind, mode and content, those in `.git` too.
fn tree(sandbox: &Sandbox) -> String {
    shell(
        sandbox,
        "find . -exec ls -ld {} + | awk '{print $1, $NF}' | sort; find . -type f -exec cksum {} + | sort",
    )
}

fn outcome(sandbox: &Sandbox) -> String {
    sandbox.gov(&["stats", "--json"]).json()["outcome"].as_str().unwrap().to_owned()
}

fn session(sandbox: &Sandbox) -> String {
    sandbox.gov(&["stats", "--json"]).json()["session"].as_str().unwrap().to_owned()
}
