//! Which paths git ignores. As in git, a tracked file is never ignored, and a nested repository
//! starts with its own rules.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::pattern::{self, Pattern};
use super::tree::RelPath;
use crate::git::Repository;

/// The rules in force in one folder.
#[derive(Clone, Default)]
pub struct Ignores {
    /// Lowest precedence first, each with the length of the path that it is relative to.
    rules: Vec<(usize, Arc<[Pattern]>)>,
    /// `core.ignoreCase`.
    fold_case: bool,
    tracked: Option<Arc<Tracked>>,
    /// The XXH3 hash of each file of rules in turn, with the hash so far and its depth as the seed.
    pub hash: u64,
}

struct Tracked {
    repository: Repository,
    base: usize,
    /// Loaded only when a rule matches. `None` if git failed.
    paths: OnceLock<Option<Vec<u8>>>,
}

fn base(folder: &RelPath) -> usize {
    if folder.is_root() { 0 } else { folder.bytes().len() + 1 }
}

impl Ignores {
    /// The rules at the top of the repository in `folder`, if there is one.
    pub fn of_repository(workspace: &Path, folder: &RelPath) -> Option<Self> {
        let repository = Repository::at(&workspace.join(folder.path()))?;
        let (files, fold_case) = repository.ignore_settings();
        let tracked = Tracked { repository, base: base(folder), paths: OnceLock::new() };
        let (tracked, hash) = (Some(Arc::new(tracked)), u64::from(fold_case));
        let mut ignores = Self { rules: Vec::new(), fold_case, tracked, hash };
        for bytes in files.into_iter().filter_map(|file| std::fs::read(file).ok()) {
            ignores.add(folder, &bytes);
        }
        Some(ignores)
    }

    /// Adds the text of the `.gitignore` in `folder`.
    pub fn add(&mut self, folder: &RelPath, bytes: &[u8]) {
        let patterns = pattern::parse(bytes, self.fold_case);
        if !patterns.is_empty() {
            self.hash = xxh3_64_with_seed(bytes, self.hash.wrapping_add(base(folder) as u64));
            self.rules.push((base(folder), patterns.into()));
        }
    }

    pub fn matches(&self, path: &RelPath, is_folder: bool) -> bool {
        let bytes = match self.fold_case {
            true => Cow::Owned(path.bytes().to_ascii_lowercase()),
            false => Cow::Borrowed(path.bytes()),
        };
        let name = &bytes[bytes.len() - path.name().len()..];
        let last = self.rules.iter().rev().find_map(|(base, patterns)| {
            patterns.iter().rfind(|pattern| pattern.matches(&bytes[*base..], name, is_folder))
        });
        last.is_some_and(|pattern| !pattern.is_negated)
    }

    /// Whether git tracks `path` or something in it. `None` if git failed.
    pub fn tracks(&self, path: &RelPath) -> Option<bool> {
        let Some(tracked) = &self.tracked else { return Some(false) };
        let paths = tracked.paths.get_or_init(|| tracked.repository.tracked()).as_ref()?;
        let first_from = |from: &[u8]| first_from(paths, from);
        let path = &path.bytes()[tracked.base..];
        let inside = [path, b"/"].concat();
        let has_inside = first_from(&inside).is_some_and(|first| first.starts_with(&inside));
        Some(first_from(path) == Some(path) || has_inside)
    }
}

/// The first path that is not before `from`, in a sorted list in which each ends with a NUL.
fn first_from<'a>(mut paths: &'a [u8], from: &[u8]) -> Option<&'a [u8]> {
    let mut first = None;
    while !paths.is_empty() {
        let start = memchr::memrchr(0, &paths[..paths.len() / 2]).map_or(0, |end| end + 1);
        let end = start + memchr::memchr(0, &paths[start..])?;
        match &paths[start..end] {
            middle if middle < from => paths = &paths[end + 1..],
            middle => (first, paths) = (Some(middle), &paths[..start]),
        }
    }
    first
}
