//! Kilo, a fork of opencode.

use std::path::Path;

use super::Info;
use super::launch::phases::Phases;
use super::opencode::{Fork, OPENCODE, args, transcript};
use super::transcript::Format;

pub const KILO: Fork = Fork {
    info: &Info {
        name: "kilo",
        title: "Kilo",
        npm_package: "@kilocode/cli",
        tested_version: "7.7.7",
        resume: "kilo --session",
        phases: &PHASES,
        transcripts: &FORMAT,
        ..*OPENCODE.info
    },
    // A daemon that is up would run the tools, without this run's plugin.
    variables: &[("KILO_NO_DAEMON", "1")],
    config: "KILO_CONFIG_CONTENT",
    pure: "KILO_PURE",
};

const PHASES: Phases = Phases {
    state: || args::state("kilo"),
    worktree: "--worktree",
    variable_prefixes: "KILO_",
    own_files: ".kilo/.gitignore .kilo/bun.lock .kilo/node_modules .kilo/package.json .kilo/package-lock.json",
    own_refs: &["refs/kilo/"],
    required_files: ".kilo/.gitignore",
    ..args::PHASES
};

/// An export is read as opencode's, which it cannot be told from.
const FORMAT: Format = Format {
    history: || transcript::history("kilo", "KILO_DB"),
    recognise: |_, _| None,
    other_output: |_| None,
    database: Some(|path| if is_own(path) { transcript::list_sessions(path) } else { Ok(None) }),
    ..transcript::FORMAT
};

/// Its database has opencode's tables, so only the path tells them apart.
fn is_own(path: &Path) -> bool {
    let mut names = path.iter().rev().take(2);
    names.any(|name| name.as_encoded_bytes().starts_with(b"kilo"))
}
