//! Which paths git ignores. As in git, a tracked file is never ignored, and a nested repository
//! starts with its own rules.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::tree::RelPath;
use crate::git::Repository;
use crate::text;

/// The rules in force in one folder.
#[derive(Clone, Default)]
pub struct Ignores {
    /// Lowest precedence first, each with the length of the path that it is relative to.
    rules: Vec<(usize, Arc<Gitignore>)>,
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
        let files = [
            ignore::gitignore::gitconfig_excludes_path(),
            Some(repository.common_dir.join("info/exclude")),
        ];
        let tracked = Tracked { repository, base: base(folder), paths: OnceLock::new() };
        let mut ignores = Self { rules: Vec::new(), tracked: Some(Arc::new(tracked)) };
        for bytes in files.into_iter().flatten().filter_map(|file| std::fs::read(file).ok()) {
            ignores.add(folder, &bytes);
        }
        Some(ignores)
    }

    /// Adds the text of the `.gitignore` in `folder`.
    pub fn add(&mut self, folder: &RelPath, bytes: &[u8]) {
        let mut builder = GitignoreBuilder::new(".");
        for line in text::decode_lossy(bytes).lines() {
            // Git skips a bad pattern too.
            let _ = builder.add_line(None, line);
        }
        if let Some(rules) = builder.build().ok().filter(|rules| !rules.is_empty()) {
            self.rules.push((base(folder), Arc::new(rules)));
        }
    }

    pub fn matches(&self, path: &RelPath, is_folder: bool) -> bool {
        let mut matches = self.rules.iter().rev().map(|(base, rules)| {
            rules.matched(OsStr::from_bytes(&path.bytes()[*base..]), is_folder)
        });
        matches.find(|m| !m.is_none()).is_some_and(|m| m.is_ignore())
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
