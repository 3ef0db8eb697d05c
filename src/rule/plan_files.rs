//! Which files are plans, and what a change does to one.

use std::path::{Component, Path, PathBuf};

use super::step::{Status, fingerprint};

/// Globs that match in any letter case and at any depth, so that they hold whichever folder the agent is in.
#[derive(Debug)]
pub struct PlanFiles(Vec<String>);

impl PlanFiles {
    pub fn new(globs: Vec<String>) -> Self {
        let pattern = |glob: &String| {
            let start =
                glob.trim_start_matches("./").trim_start_matches("~/").trim_start_matches('/');
            format!("**/{}{}", start.to_lowercase(), if glob.ends_with('/') { "**" } else { "" })
        };
        Self(globs.iter().map(pattern).collect())
    }

    pub fn matches(&self, path: &str) -> bool {
        let path = normalise(Path::new(path)).to_string_lossy().to_lowercase();
        self.0.iter().any(|glob| fast_glob::glob_match(glob, path.trim_start_matches('/')))
    }
}

/// Resolves `.` and `..` by their spelling alone.
pub fn normalise(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if clean.file_name().is_some() => drop(clean.pop()),
            _ => clean.push(part),
        }
    }
    clean
}

/// Each line of a plan that is not blank: its text without the mark in its checkbox, and that mark.
pub fn outline(text: &str) -> Vec<(u64, Status)> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty()).map(item).collect()
}

fn item(line: &str) -> (u64, Status) {
    let checkbox = line.as_bytes().windows(3).enumerate().find_map(|(at, three)| match three {
        b"[ ]" => Some((at, Status::Pending)),
        [b'[', b'~' | b'-' | b'/' | b'>', b']'] => Some((at, Status::InProgress)),
        [b'[', b'x' | b'X', b']'] => Some((at, Status::Done)),
        _ => None,
    });
    match checkbox {
        Some((at, status)) => (fingerprint((&line[..at], &line[at + 3..])), status),
        None => (fingerprint(line), Status::Pending),
    }
}

pub fn only_ticks(old: &str, new: &str) -> bool {
    let (old, new) = (outline(old), outline(new));
    old != new
        && old.len() == new.len()
        && old.iter().zip(&new).all(|(old, new)| old.0 == new.0 && old.1 <= new.1)
}

/// Whether a prompt has the file's name as a word of its own, in any letter case.
pub fn names(prompt: &str, path: &str) -> bool {
    let (prompt, name) =
        (prompt.to_lowercase(), path.rsplit('/').next().unwrap_or(path).to_lowercase());
    let joins = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    prompt.match_indices(&name).any(|(at, _)| {
        !prompt[..at].ends_with(|c| joins(c) || c == '.')
            && !prompt[at + name.len()..].starts_with(joins)
    })
}
