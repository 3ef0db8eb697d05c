//! Narrows a restore to the paths that a person names.

use std::path::{Component, Path, PathBuf};

use foldhash::HashSet;

use super::plan::Wanted;
use super::tree::{Change, RelPath};

/// The `paths` that are in a workspace, or with no `root` all of them, from `/`.
/// A relative one starts at the current folder if that is in the workspace, and else at its top.
pub fn chosen_in(root: Option<&Path>, current: &Path, paths: &[PathBuf]) -> Vec<RelPath> {
    let top = root.unwrap_or(Path::new("/"));
    let start = if current.starts_with(top) { current } else { top };
    let resolve = |path: &PathBuf| {
        let mut full = PathBuf::new();
        for part in start.join(path).components() {
            // Links that lead to the workspace are followed, and those in it are not.
            if root.is_none_or(|root| !full.starts_with(root)) {
                full = full.canonicalize().unwrap_or(full);
            }
            match part {
                Component::ParentDir => drop(full.pop()),
                _ => full.push(part),
            }
        }
        RelPath::inside(top, &full).or_else(|| RelPath::inside(top, &full.canonicalize().ok()?))
    };
    paths.iter().filter_map(resolve).collect()
}

pub fn is_chosen(chosen: &[RelPath], path: &RelPath) -> bool {
    chosen.iter().any(|above| path.starts_with(above))
}

/// Where each thing that is to be moved is, and was.
fn ends(wanted: &Wanted) -> impl Iterator<Item = &RelPath> {
    let foreign = wanted.foreign.iter().flat_map(|found| found.was.iter().chain([&found.path]));
    wanted.moves.iter().flat_map(|it| [&it.from, &it.to]).chain(foreign)
}

pub fn touches(wanted: &Wanted, chosen: &[RelPath]) -> bool {
    let mut paths = wanted.changes.iter().map(|change| &change.path).chain(ends(wanted));
    chosen.iter().any(RelPath::is_root) || paths.any(|path| is_chosen(chosen, path))
}

/// Keeps what is at or below `paths`, and the folders that those need. Returns whether anything was dropped.
pub fn select(wanted: &mut Wanted, paths: &[RelPath]) -> bool {
    let size = |it: &Wanted| it.changes.len() + it.foreign.len() + it.moves.len();
    let all = size(wanted);
    let chosen = |path: &RelPath| is_chosen(paths, path);
    // Something foreign that stands where a chosen path's folder belongs has to go too.
    let meets = |path: &RelPath| chosen(path) || paths.iter().any(|it| it.starts_with(path));
    wanted.foreign.retain(|found| meets(&found.path) || found.was.as_ref().is_some_and(chosen));
    wanted.moves.retain(|moved| meets(&moved.from) || chosen(&moved.to));
    let above: HashSet<_> = paths.iter().chain(ends(wanted)).flat_map(RelPath::ancestors).collect();
    wanted.changes.retain(|Change { path, old, new }| {
        chosen(path) || new.is_folder() && !old.is_folder() && above.contains(path)
    });
    size(wanted) < all
}
