//! Adds up the spans of a turn or a session.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;

use super::folder::{Cursor, Folder};
use super::foreign::{self, Start};
use super::legacy::Checkpoint;
use super::plan::Wanted;
use super::record::{Contested, Effects, Foreign, Part, Root, SpanRow};
use super::timeline::Timeline;
use super::tree::{Change, Node, RelPath};

/// What several spans did in one workspace, or outside.
pub struct Series {
    pub root: Option<Root>,
    /// Oldest first.
    pub effects: Vec<Effects>,
}

pub fn series(timeline: &Timeline, spans: &[&SpanRow]) -> anyhow::Result<Vec<Series>> {
    let mut all = Vec::<Series>::new();
    for span in spans {
        for Part { root, effects } in timeline.span(span.number)?.parts {
            let is_same = |it: &&mut Series| match (&it.root, &root) {
                (Some(earlier), Some(later)) => earlier.is_same(later),
                (earlier, later) => earlier.is_none() && later.is_none(),
            };
            match all.iter_mut().find(is_same) {
                Some(series) => {
                    series.root = root;
                    series.effects.push(effects);
                }
                None => all.push(Series { root, effects: vec![effects] }),
            }
        }
    }
    Ok(all)
}

/// The net change of each path, and the paths that something else changed between two of the lists.
pub fn chain(lists: impl IntoIterator<Item = Vec<Change>>) -> (Vec<Change>, Vec<RelPath>) {
    let (mut all, mut broken) = (BTreeMap::new(), Vec::new());
    for change in lists.into_iter().flatten() {
        match all.entry(change.path.clone()) {
            Entry::Vacant(place) => drop(place.insert(change)),
            Entry::Occupied(mut place) => {
                let so_far: &mut Change = place.get_mut();
                // A file that was put back in between starts afresh.
                if ![&so_far.old, &so_far.new].contains(&&change.old) && !change.old.is_folder() {
                    broken.push(change.path);
                }
                so_far.new = change.new;
            }
        }
    }
    all.retain(|_, change| {
        change.old != change.new || !change.old.is_stored() && change.old != Node::Absent
    });
    broken.retain(|path| all.contains_key(path));
    (all.into_values().collect(), broken)
}

impl Series {
    /// All as one.
    pub fn sum(&self) -> Part {
        let each = |list: fn(&Effects) -> &Vec<Change>| {
            chain(self.effects.iter().map(|it| list(it).clone()))
        };
        let (changes, broken) = each(|it| &it.changes);
        let mut sum = Effects { changes, foreign: Some(self.moved()), ..Effects::default() };
        sum.left_out = each(|it| &it.left_out).0;
        sum.lost = each(|it| &it.lost).0;
        sum.others = each(|it| &it.others).0;
        sum.contested.extend(broken.into_iter().map(|path| Contested { path, session: None }));
        for effects in self.effects.iter().cloned() {
            sum.ignored.extend(effects.ignored);
            sum.contested.extend(effects.contested);
            sum.committed_in.extend(effects.committed_in);
            sum.lost_refs.extend(effects.lost_refs);
            sum.staged |= effects.staged;
            sum.pulled = sum.pulled.or(effects.pulled);
            (sum.branch, sum.ignored_folders) = (effects.branch, effects.ignored_folders);
            if let Some((start, end)) = effects.moved_head {
                sum.moved_head.get_or_insert((start, None)).1 = end;
            }
        }
        sum.ignored.sort();
        Part { root: self.root.clone(), effects: sum }
    }

    /// What was moved twice counts as moved once.
    fn moved(&self) -> Vec<Foreign> {
        let mut all = Vec::<Foreign>::new();
        for found in self.effects.iter().flat_map(Effects::moved_in) {
            match all.iter_mut().find(|earlier| earlier.inode == found.inode) {
                Some(earlier) => earlier.path = found.path.clone(),
                None => all.push(found.clone()),
            }
        }
        all
    }

    /// What takes it all back in the workspace at `root`, without deleting anything that was only moved there.
    pub fn reverting(&self, root: &Folder, session: &Path) -> anyhow::Result<Wanted> {
        let (mut lists, mut foreign, mut going_back) = (Vec::new(), self.moved(), Vec::new());
        let mut cursor = Cursor::new(root);
        for effects in &self.effects {
            let mut list = match &effects.foreign {
                Some(moved) => {
                    let made =
                        effects.changes.iter().filter(|it| !foreign::covers(moved, &it.path));
                    made.chain(&effects.displaced).cloned().collect()
                }
                None => {
                    let (list, moved) = without_moves(effects, &mut cursor, session)?;
                    foreign.extend(moved);
                    list
                }
            };
            // What is moved back takes along whatever later turns wrote to it.
            list.retain(|it: &Change| !going_back.iter().any(|above| it.path.starts_with(above)));
            for found in effects.moved_in().filter(|found| found.move_back) {
                if cursor.find_inode([&found.path], found.inode)?.is_some() {
                    going_back.push(found.path.clone());
                }
            }
            lists.push(list);
        }
        let changes = chain(lists).0.iter().map(Change::reversed).collect();
        Ok(Wanted { changes, foreign, ..Wanted::default() })
    }
}

/// The first release recorded no inodes, so the files themselves must show that they are new.
fn without_moves(
    effects: &Effects,
    cursor: &mut Cursor,
    session: &Path,
) -> anyhow::Result<(Vec<Change>, Vec<Foreign>)> {
    let mut start = Start::new(Checkpoint::load(session)?.taken_at);
    start.add_contents(effects.changes.iter().map(|change| &change.old));
    let new = effects.changes.iter().filter(|it| {
        it.new.is_stored() && (it.old == Node::Absent || it.old.is_folder() != it.new.is_folder())
    });
    let moved = start.find_foreign(cursor, new.map(|change| (&change.path, &change.new, false)))?;
    let made = effects.changes.iter().map(|change| match foreign::covers(&moved, &change.path) {
        true => Change { new: Node::Absent, ..change.clone() },
        false => change.clone(),
    });
    Ok((made.collect(), moved))
}
