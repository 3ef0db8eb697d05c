//! The files that the user's own `GEMINI.md` imports with `@path`.
//!
//! Gemini follows an import only to a real path under the memory file's folder or repository, so a link
//! out of the overlay is refused. The overlay needs copies.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::settings;
use crate::agents::files::read_text;
use crate::rule::plan_files::normalise;

const MEMORY: &str = "GEMINI.md";
const MOST_FILES: usize = 1000;

#[derive(Default)]
pub struct Imported {
    /// Relative to the home folder. A copy in the same place is found.
    pub by_relative_path: BTreeSet<PathBuf>,
    /// These lead out of the overlay whatever it holds.
    pub by_absolute_path: BTreeSet<PathBuf>,
}

/// Only what Gemini would load without `gov`.
pub fn find(home: &Path) -> Imported {
    let (folder, mut found) = (home.join(".gemini"), Imported::default());
    let names = settings::memory_names(&folder).into_iter().chain([MEMORY.into()]);
    let mut files: Vec<_> = names.map(|name| (folder.join(name), true)).collect();
    let root = std::cell::LazyCell::new(|| {
        folder.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&folder).canonicalize()
    });
    let is_allowed = |file: &Path| match (file.canonicalize(), &*root) {
        (Ok(file), Ok(root)) => file.starts_with(root) && file.is_file(),
        _ => false,
    };
    for _ in 0..MOST_FILES {
        let Some((file, is_in_overlay)) = files.pop() else { break };
        for import in imports_in(&read_text(&file)) {
            let target = normalise(&file.with_file_name("").join(import));
            let inside =
                target.strip_prefix(home).ok().filter(|_| is_in_overlay && import.is_relative());
            let is_new = is_allowed(&target)
                && match inside {
                    Some(inside) => found.by_relative_path.insert(inside.into()),
                    None => found.by_absolute_path.insert(target.clone()),
                };
            files.extend(is_new.then(|| (target.clone(), inside.is_some())));
        }
    }
    found
}

/// The words that start with `@`, outside code.
fn imports_in(text: &str) -> impl Iterator<Item = &Path> {
    let words = text.split('`').step_by(2).flat_map(str::split_ascii_whitespace);
    words.filter_map(|word| word.strip_prefix('@')).map(Path::new)
}

/// Makes the text of `files` the context of the extension in `folder`, which Gemini loads too.
pub fn write_context(folder: &Path, files: &BTreeSet<PathBuf>) -> io::Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    fs::create_dir(folder)?;
    fs::write(
        folder.join(MEMORY),
        Vec::from_iter(files.iter().map(|it| read_text(it))).join("\n\n"),
    )
}
