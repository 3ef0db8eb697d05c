//! A listing of the whole workspace, or of how it differs from an earlier one.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::tree::{Change, Digest, Node, RelPath};

pub const SECOND: i64 = 1_000_000_000;

/// The `lstat` fields that change whenever a file's contents do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatInfo {
    pub inode: u64,
    pub size: u64,
    /// Nanoseconds since 1970, as is `changed`.
    pub modified: i64,
    pub changed: i64,
}

impl StatInfo {
    /// How far a file's times may lag behind the clock: a tick of the kernel, or of a file system that
    /// counts in seconds.
    pub fn lag(time: i64) -> i64 {
        if time % SECOND == 0 { 2 * SECOND } else { SECOND / 100 }
    }

    pub fn may_have_changed_since(&self, time: i64) -> bool {
        self.changed.saturating_add(Self::lag(self.changed)) >= time
    }

    /// Whether the file last changed well before `time`. If not, a second write within the same tick
    /// could have left this data the same.
    pub fn is_settled_at(&self, time: i64) -> bool {
        self.changed.saturating_add(Self::lag(self.changed).max(SECOND / 20)) < time
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub path: RelPath,
    pub node: Node,
    pub stat: StatInfo,
    /// What a small ignored file holds.
    pub copy: Option<Box<Node>>,
    /// For a folder: a hash of all that decided which of its entries are listed and stored.
    pub rules: u64,
    /// For a file: no ignore rule of its folder leaves it out.
    pub is_plain: bool,
}

impl Entry {
    pub fn new(path: RelPath, node: Node, stat: StatInfo) -> Self {
        Self { path, node, stat, copy: None, rules: 0, is_plain: false }
    }

    pub fn digest(&self) -> Option<Digest> {
        self.copy.as_deref().unwrap_or(&self.node).digest()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// When the scan began, in nanoseconds since 1970.
    pub started: i64,
    /// Sorted by path. In a difference, what has gone is [`Node::Absent`].
    pub entries: Vec<Entry>,
}

/// In nanoseconds since 1970.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as i64)
}

/// Waits until a new file's times are later than `time`. Linux takes them from a clock that moves in ticks.
pub fn wait_for_tick_after(time: i64) {
    #[cfg(target_os = "linux")]
    for _ in 0..80 {
        let tick = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        if tick.tv_sec * SECOND + tick.tv_nsec > time {
            break;
        }
        std::thread::sleep(Duration::from_micros(250));
    }
    #[cfg(not(target_os = "linux"))]
    std::thread::sleep(Duration::from_nanos(
        (time + SECOND / 50 - now()).clamp(0, SECOND / 50) as u64
    ));
}

impl Snapshot {
    fn position(&self, path: &RelPath) -> Result<usize, usize> {
        self.entries.binary_search_by(|entry| entry.path.cmp(path))
    }

    pub fn get(&self, path: &RelPath) -> Option<&Entry> {
        self.position(path).ok().map(|at| &self.entries[at])
    }

    /// The entries at and below `path`.
    pub fn within(&self, path: &RelPath) -> &[Entry] {
        let rest = &self.entries[self.position(path).unwrap_or_else(|at| at)..];
        &rest[..rest.partition_point(|entry| entry.path.starts_with(path))]
    }

    /// Brings it up to date with a difference.
    pub fn apply(&mut self, difference: Self) {
        self.started = difference.started;
        let (mut added, mut has_gone) = (Vec::new(), false);
        for entry in difference.entries {
            match self.position(&entry.path) {
                Ok(at) => {
                    has_gone |= entry.node == Node::Absent;
                    self.entries[at] = entry;
                }
                Err(_) if entry.node == Node::Absent => {}
                Err(at) => added.push((at, entry)),
            }
        }
        // Each entry moves once, starting with the last.
        let mut end = self.entries.len();
        let filler = Entry::new(RelPath::default(), Node::Absent, StatInfo::default());
        self.entries.resize(end + added.len(), filler);
        while let Some((at, entry)) = added.pop() {
            let shift = added.len() + 1;
            (at..end).rev().for_each(|from| self.entries.swap(from, from + shift));
            self.entries[at + shift - 1] = entry;
            end = at;
        }
        if has_gone {
            self.entries.retain(|entry| entry.node != Node::Absent);
        }
    }

    /// What a difference changes. A path that both leave out is compared by its `lstat` data.
    pub fn changes(&self, difference: &Self) -> Vec<Change> {
        let change = |Entry { path, node, stat, .. }: &Entry| {
            let old = self.get(path);
            let is_same =
                |old: &Entry| old.node == *node && (node.is_stored() || old.stat == *stat);
            (!old.is_some_and(is_same)).then(|| Change {
                path: path.clone(),
                old: old.map_or(Node::Absent, |old| old.node.clone()),
                new: node.clone(),
            })
        };
        difference.entries.iter().filter_map(change).collect()
    }
}
