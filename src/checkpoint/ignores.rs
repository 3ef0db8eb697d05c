//! Which paths git ignores. As in git, a tracked file is never ignored, and a nested repository
//! starts with its own rules.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::tree::Place;
use crate::git::Repository;

/// The rules in force in one folder.
#[derive(Clone, Default)]
pub struct Ignores {
    /// The weakest first, each with the length of the path that it is relative to.
    rules: Vec<(usize, Arc<Gitignore>)>,
    tracked: Option<Arc<Tracked>>,
}

struct Tracked {
    repository: Repository,
    base: usize,
    /// Asked of git only when a rule matches. `None` if git would not say.
    paths: OnceLock<Option<Listing>>,
}

/// Sorted paths in one buffer, with where each ends.
struct Listing {
    bytes: Vec<u8>,
    spans: Vec<std::ops::Range<usize>>,
}

impl Listing {
    fn new(bytes: Vec<u8>) -> Self {
        let mut start = 0;
        let span = |end| std::mem::replace(&mut start, end + 1)..end;
        Self { spans: memchr::memchr_iter(0, &bytes).map(span).collect(), bytes }
    }

    fn first_from(&self, path: &[u8]) -> &[u8] {
        let at = self.spans.partition_point(|span| &self.bytes[span.clone()] < path);
        self.spans.get(at).map_or(&[], |span| &self.bytes[span.clone()])
    }
}

fn base(folder: &Place) -> usize {
    if folder.is_root() { 0 } else { folder.bytes().len() + 1 }
}

impl Ignores {
    /// The rules at the top of the repository in `folder`, if there is one.
    pub fn of_repository(workspace: &Path, folder: &Place) -> Option<Self> {
        let repository = Repository::at(&workspace.join(folder.path()))?;
        let files = [
            ignore::gitignore::gitconfig_excludes_path(),
            Some(repository.common.join("info/exclude")),
        ];
        let tracked = Tracked { repository, base: base(folder), paths: OnceLock::new() };
        let mut ignores = Self { rules: Vec::new(), tracked: Some(Arc::new(tracked)) };
        for text in files.into_iter().flatten().filter_map(|file| std::fs::read(file).ok()) {
            ignores.add(folder, &text);
        }
        Some(ignores)
    }

    /// Adds the text of the `.gitignore` in `folder`.
    pub fn add(&mut self, folder: &Place, text: &[u8]) {
        let mut builder = GitignoreBuilder::new(".");
        for line in String::from_utf8_lossy(text).trim_start_matches('\u{feff}').lines() {
            // Git passes over a bad pattern too.
            let _ = builder.add_line(None, line);
        }
        if let Some(rules) = builder.build().ok().filter(|rules| !rules.is_empty()) {
            self.rules.push((base(folder), Arc::new(rules)));
        }
    }

    pub fn matches(&self, path: &Place, is_folder: bool) -> bool {
        use std::os::unix::ffi::OsStrExt;
        let verdicts = self.rules.iter().rev().map(|(base, rules)| {
            rules.matched(std::ffi::OsStr::from_bytes(&path.bytes()[*base..]), is_folder)
        });
        verdicts.into_iter().find(|verdict| !verdict.is_none()).is_some_and(|v| v.is_ignore())
    }

    /// Whether git may track `path` or something in it. In doubt it does, so that nothing is left out.
    pub fn may_track(&self, path: &Place) -> bool {
        let Some(tracked) = &self.tracked else { return false };
        let listing = tracked.paths.get_or_init(|| tracked.repository.tracked().map(Listing::new));
        let Some(listing) = listing else { return true };
        let path = &path.bytes()[tracked.base..];
        let inside = [path, b"/"].concat();
        listing.first_from(path) == path || listing.first_from(&inside).starts_with(&inside)
    }
}
