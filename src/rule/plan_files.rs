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
    /// A word that every match has, which rules out most paths far sooner than the pattern does.
    word: String,
    /// The letter that every match ends with, which is sooner still.
    last: Option<char>,
    /// It names folders above the workspace too.
    is_absolute: bool,
}

impl PlanFiles {
    pub fn new(globs: &[String]) -> Self {
        let glob = |glob: &String| {
            let start =
                glob.trim_start_matches("./").trim_start_matches("~/").trim_start_matches('/');
            let end = if glob.ends_with('/') { "**" } else { "" };
            let pattern = format!("**/{}{end}", start.to_lowercase());
            let plain = pattern.split(['[', '{', '\\']).next().unwrap_or_default();
            let word = plain.split(['*', '?', '/']).max_by_key(|word| word.len());
            let word = word.unwrap_or_default().to_owned();
            let last = pattern.chars().last().filter(char::is_ascii_alphanumeric);
            Glob { pattern, word, last, is_absolute: glob.starts_with(['/', '~']) }
        };
        Self(globs.iter().map(glob).collect())
    }

    /// The folders above `workspace` are left out, or a project below one named `plans` would be all plans.
    pub fn matches(&self, path: &Path, workspace: Option<&Path>) -> bool {
        let spell = |path: &Path| path.to_string_lossy().trim_start_matches('/').to_lowercase();
        let whole = spell(path);
        let may_match = |glob: &&Glob| {
            glob.last.is_none_or(|last| whole.ends_with(last)) && whole.contains(&glob.word)
        };
        self.0.iter().filter(may_match).any(|glob| {
            let inside = workspace.filter(|_| !glob.is_absolute);
            let inside = inside.and_then(|workspace| path.strip_prefix(workspace).ok()).map(spell);
            fast_glob::glob_match(&glob.pattern, inside.as_ref().unwrap_or(&whole))
        })
    }
}

/// A glob that matches just this text.
pub fn escape(text: &str) -> String {
    let escaped = |c: char| if "?*[]{}".contains(c) { format!("[{c}]") } else { c.to_string() };
    text.chars().map(escaped).collect()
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

pub fn only_ticks(old: &str, new: &str) -> bool {
    let (old, new) = (outline(old), outline(new));
    old != new
        && old.len() == new.len()
        && old.iter().zip(new).all(|(old, new)| old.0 == new.0 && old.1 <= new.1)
}

/// Hashes of the words in a text that look like a file's name, in any letter case.
pub fn file_names(text: &str) -> impl Iterator<Item = u64> {
    // A prompt can be long, so only the words around its dots are looked at.
    let (bytes, mut end) = (text.as_bytes(), 0);
    let words = memchr::memchr_iter(b'.', bytes).filter_map(move |dot| {
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
        (dot >= end).then(|| {
            end = dot + bytes[dot..].iter().take_while(is_part).count();
            &text[dot - bytes[..dot].iter().rev().take_while(is_part).count()..end]
        })
    });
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_found_among_other_words() {
        let found: Vec<_> =
            file_names("See é/Plan.v2.md, 1.5 or a_b-c.txt... Done. .env").collect();
        assert_eq!(found, ["plan.v2.md", "a_b-c.txt", ".env"].map(fingerprint));
    }

    #[test]
    fn a_glob_matches_whatever_its_wildcards() {
        for glob in ["{notes,ideas}/*.md", "IDEA[sz]/?.md", "ideas/", "**/a.{md,txt}", "*"] {
            let globs = PlanFiles::new(&[glob.into()]);
            assert!(globs.matches(Path::new("/app/Ideas/a.md"), Some(Path::new("/app"))), "{glob}");
        }
    }
}
