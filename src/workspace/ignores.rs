//! Which paths git ignores. As in git, a tracked file is never ignored, and a nested repository
//! starts with its own rules.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, OnceLock};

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
}

struct Tracked {
    repository: Repository,
    base: usize,
    /// Sorted, and loaded only when a rule matches. `None` if git failed.
    paths: OnceLock<Option<Vec<Vec<u8>>>>,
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
        let mut ignores = Self { rules: Vec::new(), fold_case, tracked: Some(Arc::new(tracked)) };
        for bytes in files.into_iter().filter_map(|file| std::fs::read(file).ok()) {
            ignores.add(folder, &bytes);
        }
        Some(ignores)
    }

    /// Adds the text of the `.gitignore` in `folder`.
    pub fn add(&mut self, folder: &RelPath, bytes: &[u8]) {
        let patterns = pattern::parse(bytes, self.fold_case);
        if !patterns.is_empty() {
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

    /// Whether git may track `path` or something in it. True if git failed, so that nothing is left out.
    pub fn may_track(&self, path: &RelPath) -> bool {
        let Some(tracked) = &self.tracked else { return false };
        let Some(paths) = tracked.paths.get_or_init(|| tracked.repository.tracked()) else {
            return true;
        };
        let first_from = |from: &[u8]| paths.get(paths.partition_point(|path| &path[..] < from));
        let path = &path.bytes()[tracked.base..];
        let inside = [path, b"/"].concat();
        first_from(path).is_some_and(|first| first == path)
            || first_from(&inside).is_some_and(|first| first.starts_with(&inside))
    }
}
