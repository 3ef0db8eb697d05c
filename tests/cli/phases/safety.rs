//! A revert never loses a file, and acts on the workspace and session that are meant.

mod history;
mod ignores;
mod moves;
mod patches;
mod random;
mod sessions;

use super::*;

const IDENTITY: &str = "export GIT_AUTHOR_NAME=A GIT_AUTHOR_EMAIL=a@example.com \
                        GIT_COMMITTER_NAME=A GIT_COMMITTER_EMAIL=a@example.com";

/// A repository with the file `a`, after `setup` has run in it.
fn project(setup: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    shell(
        &sandbox,
        &format!("git init -q -b main; echo old > a; git add a; git commit -qm A\n{setup}"),
    );
    sandbox
}

fn phase(sandbox: &Sandbox, script: &str) -> Ran {
    sandbox.run(&["--verify", "true"], &format!("{IDENTITY}; {script}")).exits(0)
}

fn revert(sandbox: &Sandbox) -> Ran {
    sandbox.gov(&["revert"]).exits(0)
}

/// As [`tree`], without what git rewrites in a `.git`.
fn files(sandbox: &Sandbox) -> String {
    tree(sandbox).lines().filter(|line| !line.contains("/.git/")).collect::<Vec<_>>().join("\n")
}
