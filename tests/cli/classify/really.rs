//! Executes commands in a scratch repository, to hold the classifier to what they really do.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{assert_kinds, cases};
use crate::sandbox::{Ran, Sandbox};

const SET_UP: &str = r#"
set -e
git init -q --template= -b main
git config user.name Tester
git config user.email tester@example.com
git config maintenance.auto false
mkdir src bin
printf 'one\ntwo\nthree\n' > a.txt
printf 'four\n' > b.txt
printf 'a,1\nb,2\n' > data.csv
printf 'a.txt\nb.txt\n' > list.txt
printf 'import os\n' > src/app.py
printf -- '-i\n' > flag
printf '#!/bin/sh\ntouch out\n' | tee run.sh > bin/ls
chmod +x run.sh bin/ls
git add . && git commit -qm first && git tag v1 && git branch side
echo five >> b.txt && git diff > fix.patch && git stash -q
tar cf pack.tar a.txt
echo six >> a.txt
echo new > untracked
"#;

fn bash(sandbox: &Sandbox, command: &str) -> Ran {
    Ran::of(sandbox.program("bash").args(["-c", command]).env("GIT_CONFIG_NOSYSTEM", "1"))
}

fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    bash(&sandbox, SET_UP).exits(0);
    sandbox
}

/// The mode and bytes of all in the home folder and the workspace, `.git` included.
fn state(sandbox: &Sandbox) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    fn add(path: &Path, state: &mut BTreeMap<PathBuf, (u32, Vec<u8>)>) {
        let mode = fs::metadata(path).unwrap().permissions().mode();
        state.insert(path.to_owned(), (mode, fs::read(path).unwrap_or_default()));
        for entry in fs::read_dir(path).into_iter().flatten() {
            add(&entry.unwrap().path(), state);
        }
    }
    let mut state = BTreeMap::new();
    add(&sandbox.root, &mut state);
    // `git status` refreshes the times that the index caches, so what it stages is compared instead.
    let staged = Ran::of(sandbox.program("git").args(["ls-files", "--stage"])).exits(0).stdout;
    state.insert(sandbox.work.join(".git/index"), (0, staged.into_bytes()));
    state
}

/// The commands use GNU flags, which only Linux is sure to have.
#[track_caller]
fn fail_on_linux(why: &str) {
    if cfg!(target_os = "linux") { panic!("{why}") } else { crate::sandbox::skip(why) }
}

#[test]
fn what_is_called_a_read_leaves_a_repository_unchanged() {
    let commands = cases(include_str!("local_reads.txt"));
    assert_kinds(&commands, &["read"]);
    let sandbox = repository();
    let before = state(&sandbox);
    for command in &commands {
        let ran = bash(&sandbox, command);
        if ran.status != Some(0) {
            fail_on_linux(&format!("{command:?} failed, so it has shown nothing: {ran:?}"));
        }
        assert!(state(&sandbox) == before, "{command:?} changed something");
    }
}

#[test]
fn what_changes_a_repository_is_not_called_a_read() {
    let commands = cases(include_str!("local_writes.txt"));
    assert_kinds(&commands, &["write", "run"]);
    let original = repository();
    let changes_nothing = |command: &&String| {
        let sandbox = Sandbox::new();
        Ran::of(sandbox.program("cp").arg("-R").arg(original.work.join(".")).arg(".")).exits(0);
        let before = state(&sandbox);
        bash(&sandbox, command);
        state(&sandbox) == before
    };
    let harmless: Vec<_> = commands.iter().filter(changes_nothing).collect();
    if !harmless.is_empty() {
        fail_on_linux(&format!("these changed nothing: {harmless:#?}"));
    }
}
