//! A listing of the whole workspace: its stored form, and how two of them differ.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Context;
use foldhash::HashMap;

use super::tree::{Change, Digest, LeftOutReason, Node, RelPath};
use crate::storage::{self, OsText};

const MAGIC: &[u8] = b"gov-snapshot 1\n";

/// The `lstat` fields that change whenever a file's contents do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StatInfo {
    pub inode: u64,
    pub size: u64,
    /// Nanoseconds since 1970, as is `changed`.
    pub modified: i64,
    pub changed: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub path: RelPath,
    pub node: Node,
    pub stat: StatInfo,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// When the scan began, in nanoseconds since 1970.
    pub started: i64,
    /// Sorted by path.
    pub entries: Vec<Entry>,
}

pub type Index<'a> = HashMap<&'a RelPath, &'a Entry>;

/// In nanoseconds since 1970.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as i64)
}

impl Snapshot {
    /// Waits until a new file's times are later than `started`. They lag by up to a tick of the kernel.
    pub fn wait_for_next_tick(&self) {
        const TWO_TICKS: i64 = 20_000_000;
        let left = (self.started + TWO_TICKS - now()).clamp(0, TWO_TICKS);
        std::thread::sleep(Duration::from_nanos(left as u64));
    }

    pub fn index(&self) -> Index<'_> {
        self.entries.iter().map(|entry| (&entry.path, entry)).collect()
    }

    /// Whether the file last changed well before the scan. If not, a second write within the same tick
    /// of the file system's clock could have left its `lstat` data the same.
    pub fn trusts(&self, stat: &StatInfo) -> bool {
        const SECOND: i64 = 1_000_000_000;
        let tick = if stat.changed % SECOND == 0 { 2 * SECOND } else { SECOND / 20 };
        stat.changed.saturating_add(tick) < self.started
    }

    /// How `later` differs. A path that both leave out is compared by its `lstat` data.
    pub fn changes(&self, later: &Self) -> Vec<Change> {
        let mut earlier = self.index();
        let mut changes = Vec::new();
        for Entry { path, node, stat } in &later.entries {
            let old = earlier.remove(path);
            let same = |old: &Entry| old.node == *node && (node.is_stored() || old.stat == *stat);
            if !old.is_some_and(same) {
                let old = old.map_or(Node::Absent, |old| old.node.clone());
                changes.push(Change { path: path.clone(), old, new: node.clone() });
            }
        }
        changes.extend(earlier.into_values().map(|gone| Change {
            path: gone.path.clone(),
            old: gone.node.clone(),
            new: Node::Absent,
        }));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }

    pub fn save(&self, file: &Path) -> anyhow::Result<()> {
        storage::replace(file, &self.encode())
    }

    pub fn load(file: &Path) -> anyhow::Result<Option<Self>> {
        let Some(bytes) = storage::read(file)? else { return Ok(None) };
        let unknown = || format!("{} is damaged, or from a later gov", file.display());
        Self::decode(&bytes).with_context(unknown).map(Some)
    }

    fn encode(&self) -> Vec<u8> {
        fn sized(out: &mut Vec<u8>, bytes: &[u8]) {
            out.extend((bytes.len() as u32).to_le_bytes());
            out.extend(bytes);
        }
        let mut out = Vec::with_capacity(128 * self.entries.len());
        out.extend(MAGIC);
        out.extend(self.started.to_le_bytes());
        for Entry { path, node, stat } in &self.entries {
            sized(&mut out, path.bytes());
            match node {
                Node::Absent => out.push(b'a'),
                Node::File { mode, digest } => {
                    out.push(b'f');
                    out.extend(mode.to_le_bytes());
                    out.extend(digest.0);
                }
                Node::Link(target) => {
                    out.push(b'l');
                    sized(&mut out, target.0.as_bytes());
                }
                Node::Folder { mode } => {
                    out.push(b'd');
                    out.extend(mode.to_le_bytes());
                }
                Node::LeftOut(why) => out.extend([b'x', *why as u8]),
            }
            out.extend(stat.inode.to_le_bytes());
            out.extend(stat.size.to_le_bytes());
            out.extend(stat.modified.to_le_bytes());
            out.extend(stat.changed.to_le_bytes());
        }
        let checksum = blake3::hash(&out);
        out.extend(checksum.as_bytes());
        out
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (body, checksum) = bytes.split_last_chunk::<32>()?;
        let mut input =
            Input(body.strip_prefix(MAGIC).filter(|_| blake3::hash(body) == *checksum)?);
        let started = i64::from_le_bytes(input.take()?);
        let mut entries = Vec::with_capacity(body.len() / 100);
        while !input.0.is_empty() {
            let path = RelPath::parse(input.sized()?)?;
            let node = match &input.take()? {
                b"a" => Node::Absent,
                b"f" => Node::File { mode: input.number()?, digest: Digest(input.take()?) },
                b"l" => Node::Link(OsText::of(OsStr::from_bytes(input.sized()?))),
                b"d" => Node::Folder { mode: input.number()? },
                b"x" => Node::LeftOut(*LeftOutReason::ALL.get(usize::from(input.take::<1>()?[0]))?),
                _ => return None,
            };
            let stat = StatInfo {
                inode: u64::from_le_bytes(input.take()?),
                size: u64::from_le_bytes(input.take()?),
                modified: i64::from_le_bytes(input.take()?),
                changed: i64::from_le_bytes(input.take()?),
            };
            entries.push(Entry { path, node, stat });
        }
        Some(Self { started, entries })
    }
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn number(&mut self) -> Option<u32> {
        self.take().map(u32::from_le_bytes)
    }

    fn sized(&mut self) -> Option<&'a [u8]> {
        let length = self.number()? as usize;
        self.0.split_off(..length)
    }
}
