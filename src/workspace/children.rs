//! Matches the names in a folder with what an earlier snapshot has of it.

use super::snapshot::{Entry, StatInfo};
use super::tree::Node;

/// A name in a folder, and what the earlier snapshot has at and below it.
pub type Child<'a> = (&'a [u8], &'a [Entry]);

/// Splits what a snapshot has below a folder by the names in it.
pub fn children(mut below: &[Entry]) -> Vec<Child<'_>> {
    let mut children = Vec::new();
    while let Some(first) = below.first() {
        let is_inside = |entry: &Entry| entry.path.starts_with(&first.path);
        let is_leaf = matches!(first.node, Node::File { .. });
        let (own, rest) =
            below.split_at(if is_leaf { 1 } else { below.partition_point(is_inside) });
        children.push((first.path.name(), own));
        below = rest;
    }
    children
}

/// Adds the names that the folder has now.
pub fn add_names<'a>(children: &mut Vec<Child<'a>>, names: &'a [Vec<u8>]) {
    children.extend(names.iter().map(|name| (&name[..], &[][..])));
    children.sort_by_key(|(name, _)| *name);
    children.dedup_by_key(|(name, _)| *name);
}

/// The difference by which `entries` have vanished.
pub fn gone(entries: &[Entry]) -> impl Iterator<Item = Entry> {
    entries.iter().map(|entry| Entry::new(entry.path.clone(), Node::Absent, StatInfo::default()))
}
