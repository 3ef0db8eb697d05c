//! Which files are plans, and what a change does to one.

use std::path::{Component, Path, PathBuf};

use super::event::Item;
use super::plans::Items;
use super::recent::Recent;
use super::step::{Status, fingerprint};

/// Words in a file's name that only mark a revision. Those of the second list may have a number.
const REVISION_WORDS: [&str; 10] =
    ["final", "new", "old", "revised", "updated", "latest", "copy", "fixed", "improved", "backup"];
const NUMBERED_REVISION_WORDS: [&str; 6] = ["v", "r", "rev", "revision", "version", "draft"];

/// Globs that match in any letter case and at any depth, so that they hold whichever folder the agent is in.
#[derive(Debug, Default)]
pub struct PlanFiles(Vec<Glob>);

#[derive(Debug)]
struct Glob {
    pattern: String,
    /// It names folders above the workspace too.
    is_absolute: bool,
}

impl PlanFiles {
    pub fn new(globs: &[String]) -> Self {
        let glob = |glob: &String| {
            let start =
                glob.trim_start_matches("./").trim_start_matches("~/").trim_start_matches('/');
            let end = if glob.ends_with('/') { "**" } else { "" };
            Glob {
                pattern: format!("**/{}{end}", start.to_lowercase()),
                is_absolute: glob.starts_with(['/', '~']),
            }
        };
        Self(globs.iter().map(glob).collect())
    }

    /// The folders above `workspace` are left out, or a project below one named `plans` would be all plans.
    pub fn matches(&self, path: &Path, workspace: Option<&Path>) -> bool {
        let spell = |path: &Path| path.to_string_lossy().trim_start_matches('/').to_lowercase();
        let inside = workspace.and_then(|workspace| path.strip_prefix(workspace).ok());
        let (whole, inside) = (spell(path), spell(inside.unwrap_or(path)));
        self.0.iter().any(|glob| {
            fast_glob::glob_match(&glob.pattern, if glob.is_absolute { &whole } else { &inside })
        })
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

/// The same for files in one folder whose names differ only by a mark of revision, such as `PLAN_v2.md`.
pub fn id(path: &Path) -> u64 {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut follows_mark = false;
    let is_kept = |word: &&str| {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        // A number alone is a mark only after another, as in `v2.1`: `phase-2.md` is a plan of its own.
        follows_mark = REVISION_WORDS.contains(word)
            || NUMBERED_REVISION_WORDS.contains(&letters)
            || follows_mark && letters.is_empty();
        !follows_mark && !word.is_empty()
    };
    let words: Vec<&str> = name.split(|c: char| !c.is_alphanumeric()).filter(is_kept).collect();
    fingerprint((path.parent(), words))
}

/// Each line of a plan that is not blank: its text without the mark in its checkbox, and that mark.
pub fn outline(text: &str) -> Items {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty()).map(item).collect()
}

fn item(line: &str) -> (u64, Status) {
    match checkbox(line) {
        Some((at, status)) => (fingerprint((&line[..at], &line[at + 3..])), status),
        None => (fingerprint(line), Status::Pending),
    }
}

/// Where a line's checkbox is, and what it says.
fn checkbox(line: &str) -> Option<(usize, Status)> {
    line.as_bytes().windows(3).enumerate().find_map(|(at, three)| match three {
        b"[ ]" => Some((at, Status::Pending)),
        [b'[', b'~' | b'-' | b'/' | b'>', b']'] => Some((at, Status::InProgress)),
        [b'[', b'x' | b'X', b']'] => Some((at, Status::Done)),
        _ => None,
    })
}

/// An item as a program gives it: its text, perhaps after a checkbox.
pub fn parse_item(line: &str) -> Item {
    let line = line.trim().trim_start_matches("- ");
    match checkbox(line) {
        Some((0, status)) => Item { text: line[3..].trim().into(), status },
        _ => Item { text: line.into(), status: Status::Pending },
    }
}

pub fn only_ticks(old: &Items, new: &Items) -> bool {
    old != new
        && old.len() == new.len()
        && old.iter().zip(new).all(|(old, new)| old.0 == new.0 && old.1 <= new.1)
}

/// Hashes of the words in a text that look like a file's name, in any letter case.
pub fn file_names(text: &str) -> impl Iterator<Item = u64> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c));
    let is_name = |word: &&str| {
        word.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic))
    };
    words
        .map(|word| word.trim_end_matches('.'))
        .filter(is_name)
        .map(|word| fingerprint(word.to_ascii_lowercase()))
}

pub fn is_named(path: &Path, named_files: &Recent) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    file_names(&name).last().is_some_and(|name| named_files.contains(name))
}
