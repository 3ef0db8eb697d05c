//! Which files are plans, and what a change does to one.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::step::{Status, fingerprint};

#[derive(Debug)]
pub struct PlanFiles {
    globs: Vec<String>,
    /// Built at the first file that is asked about, which many runs never reach.
    set: OnceLock<GlobSet>,
}

impl PlanFiles {
    pub fn new(globs: Vec<String>) -> Self {
        Self { globs, set: OnceLock::new() }
    }

    /// A relative glob matches at any depth, so it holds whichever folder the agent is in.
    pub fn matches(&self, path: &str) -> bool {
        let set = self.set.get_or_init(|| {
            let mut set = GlobSetBuilder::new();
            for glob in &self.globs {
                let glob = glob
                    .trim_start_matches("./")
                    .trim_start_matches("~/")
                    .trim_start_matches('/')
                    .to_lowercase();
                let glob = format!("**/{glob}{}", if glob.ends_with('/') { "**" } else { "" });
                // Settings were checked when they were read.
                if let Ok(glob) = GlobBuilder::new(&glob).literal_separator(true).build() {
                    set.add(glob);
                }
            }
            set.build().unwrap_or_default()
        });
        match path.contains("./") {
            true => set.is_match(normalise(Path::new(&path.to_lowercase()))),
            false => set.is_match(path.to_lowercase()),
        }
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
