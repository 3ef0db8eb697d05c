//! Read-only, settings and secrets.

mod holding;
#[cfg(target_os = "linux")]
mod no_namespaces;
#[cfg(target_os = "linux")]
mod sealing;
mod secrets;
mod settings;
#[cfg(target_os = "linux")]
mod unlayered;

use std::fs;
use std::path::Path;

use crate::sandbox::{Ran, Sandbox};

/// A repository outside `/tmp`, if `gov try` has a layer here.
#[cfg(target_os = "linux")]
fn project() -> Option<Sandbox> {
    let sandbox = Sandbox::under("/var/tmp");
    sandbox.write("app.py", "old\n");
    fs::create_dir(&sandbox.state).unwrap();
    sh(&sandbox, "git init -q");
    let ran = sandbox.gov(&["try", "--", "touch", "app.py"]);
    if ran.status != Some(0) || !ran.stderr.is_empty() {
        crate::sandbox::skip_without_confinement(&ran.stderr);
        return None;
    }
    Some(sandbox)
}

fn sh(sandbox: &Sandbox, script: &str) -> String {
    Ran::of(sandbox.program("sh").args(["-ec", script])).exits(0).stdout
}

/// Every path, mode, time and content in the workspace and the home folder.
#[cfg(target_os = "linux")]
fn tree(sandbox: &Sandbox) -> String {
    sh(sandbox, "find . ~ -type f -printf '%p %m %T@ ' -exec cksum {} \\; -o -print | sort")
}

/// The text of every file in `folder`.
fn stored(folder: &Path) -> String {
    let text = |path: &Path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| if path.is_dir() { stored(&path) } else { text(&path) }).collect()
}
