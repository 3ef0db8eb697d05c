//! The stored form of snapshots: a whole one, and appended to it the difference of each later one.
//!
//! After the first line, each has its length, its XXH3 hash, its time, the stamps of the store's packs and
//! its entries. Numbers are LEB128, and an entry's path and `lstat` data are relative to the entry before.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Context;
use xxhash_rust::xxh3::xxh3_64;

use super::snapshot::{Entry, Snapshot, StatInfo};
use super::tree::{Digest, LeftOutReason, Node, RelPath};
use crate::storage::{self, OsText};

const MAGIC: &[u8] = b"gov-snapshot 2\n";
const MAGIC_1: &[u8] = b"gov-snapshot 1\n";
const IS_PLAIN: u8 = 1;
const HAS_COPY: u8 = 2;

#[derive(Default)]
pub struct Listing {
    pub snapshot: Snapshot,
    /// The packs that held its contents.
    pub stamps: Vec<u64>,
    /// How many more bytes are worth appending, rather than writing it anew.
    pub room: usize,
}

impl Listing {
    pub fn load(file: &Path) -> anyhow::Result<Self> {
        Self::load_until(file, None)
    }

    /// The snapshot that was started at `time`, or else the last.
    pub fn load_until(file: &Path, time: Option<i64>) -> anyhow::Result<Self> {
        let bytes =
            storage::read(file)?.with_context(|| format!("{} is missing", file.display()))?;
        let listing = match bytes.strip_prefix(MAGIC) {
            Some(frames) => decode(frames, time),
            None => decode_1(&bytes).map(|snapshot| Self { snapshot, ..Self::default() }),
        };
        listing.with_context(|| format!("{} is damaged, or from a later gov", file.display()))
    }

    /// Adds a difference, here and in `file`, which must be the one that it was loaded from.
    pub fn extend(
        &mut self,
        file: &Path,
        difference: Snapshot,
        stamps: Vec<u64>,
    ) -> anyhow::Result<()> {
        let frame = (self.room > 0).then(|| encode(&difference, &stamps));
        self.snapshot.apply(difference);
        self.stamps = stamps;
        let Some(frame) = frame.filter(|frame| frame.len() <= self.room) else {
            return storage::replace(
                file,
                &[MAGIC, &encode(&self.snapshot, &self.stamps)].concat(),
            );
        };
        self.room -= frame.len();
        let appended = File::options().append(true).open(file).and_then(|mut file| {
            file.write_all(&frame)?;
            file.sync_data()
        });
        appended.with_context(|| format!("cannot write {}", file.display()))
    }
}

pub fn save(file: &Path, snapshot: &Snapshot) -> anyhow::Result<()> {
    storage::replace(file, &[MAGIC, &encode(snapshot, &[])].concat())
}

fn encode(snapshot: &Snapshot, stamps: &[u64]) -> Vec<u8> {
    let mut out = Output(Vec::with_capacity(64 * snapshot.entries.len()));
    out.0.extend(snapshot.started.to_le_bytes());
    out.number(stamps.len() as u64);
    out.0.extend(stamps.iter().flat_map(|stamp| stamp.to_le_bytes()));
    out.number(snapshot.entries.len() as u64);
    let (mut last_path, mut last) = (&[][..], StatInfo::default());
    for Entry { path, node, stat, copy, rules, is_plain } in &snapshot.entries {
        let shared = last_path.iter().zip(path.bytes()).take_while(|(a, b)| a == b).count();
        out.number(shared as u64);
        out.sized(&path.bytes()[shared..]);
        out.0.push(u8::from(*is_plain) * IS_PLAIN + u8::from(copy.is_some()) * HAS_COPY);
        out.node(node);
        copy.iter().for_each(|copy| out.node(copy));
        out.number(*rules);
        out.signed(stat.inode.wrapping_sub(last.inode) as i64);
        out.number(stat.size);
        out.signed(stat.modified.wrapping_sub(last.modified));
        out.signed(stat.changed.wrapping_sub(stat.modified));
        (last_path, last) = (path.bytes(), *stat);
    }
    [&(out.0.len() as u64).to_le_bytes(), &xxh3_64(&out.0).to_le_bytes(), &out.0[..]].concat()
}

/// A torn last frame loses only itself.
fn decode(frames: &[u8], until: Option<i64>) -> Option<Listing> {
    let mut input = Input(frames);
    let (mut snapshot, mut stamps) = input.frame()?;
    let allowed = (frames.len() - input.0.len()) / 8 + (64 << 10);
    let mut room = allowed.saturating_sub(input.0.len());
    let mut later = Snapshot { started: snapshot.started, entries: Vec::new() };
    while !input.0.is_empty() && Some(later.started) != until {
        let Some((mut difference, its_stamps)) = input.frame() else {
            room = 0;
            break;
        };
        later.entries.append(&mut difference.entries);
        (later.started, stamps) = (difference.started, its_stamps);
    }
    // The sort is stable, so the last entry of each path is the one that stays.
    later.entries.reverse();
    later.entries.sort_by(|a, b| a.path.cmp(&b.path));
    later.entries.dedup_by(|a, b| a.path == b.path);
    snapshot.apply(later);
    until.is_none_or(|time| time == snapshot.started).then_some(Listing { snapshot, stamps, room })
}

/// Format 1 holds one snapshot, with numbers of a fixed width, and ends with its BLAKE3 hash.
fn decode_1(bytes: &[u8]) -> Option<Snapshot> {
    let (body, checksum) = bytes.split_last_chunk::<32>()?;
    let mut input = Input(body.strip_prefix(MAGIC_1).filter(|_| blake3::hash(body) == *checksum)?);
    let mut snapshot = Snapshot { started: i64::from_le_bytes(input.take()?), entries: Vec::new() };
    let number = |input: &mut Input| input.take().map(|bytes| u32::from_le_bytes(bytes).into());
    while !input.0.is_empty() {
        let length = number(&mut input)?;
        let path = RelPath::parse(input.bytes(length)?)?;
        let node = input.node(number)?;
        let stat = StatInfo {
            inode: u64::from_le_bytes(input.take()?),
            size: u64::from_le_bytes(input.take()?),
            modified: i64::from_le_bytes(input.take()?),
            changed: i64::from_le_bytes(input.take()?),
        };
        snapshot.entries.push(Entry::new(path, node, stat));
    }
    Some(snapshot)
}

struct Output(Vec<u8>);

impl Output {
    fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    /// The sign goes into the lowest bit.
    fn signed(&mut self, number: i64) {
        self.number(((number << 1) ^ (number >> 63)) as u64);
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.0.extend(bytes);
    }

    fn node(&mut self, node: &Node) {
        match node {
            Node::Absent => self.0.push(b'a'),
            Node::File { mode, digest } => {
                self.0.push(b'f');
                self.number((*mode).into());
                self.0.extend(digest.0);
            }
            Node::Link(target) => {
                self.0.push(b'l');
                self.sized(target.0.as_bytes());
            }
            Node::Folder { mode } => {
                self.0.push(b'd');
                self.number((*mode).into());
            }
            Node::LeftOut(why) => self.0.extend([b'x', *why as u8]),
        }
    }
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn bytes(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    fn signed(&mut self) -> Option<i64> {
        self.number().map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
    }

    /// `number` reads a mode or a length.
    fn node(&mut self, number: impl Fn(&mut Self) -> Option<u64>) -> Option<Node> {
        Some(match &self.take()? {
            b"a" => Node::Absent,
            b"f" => Node::File { mode: number(self)? as u32, digest: Digest(self.take()?) },
            b"l" => {
                let length = number(self)?;
                Node::Link(OsText::of(OsStr::from_bytes(self.bytes(length)?)))
            }
            b"d" => Node::Folder { mode: number(self)? as u32 },
            b"x" => Node::LeftOut(*LeftOutReason::ALL.get(usize::from(self.take::<1>()?[0]))?),
            _ => return None,
        })
    }

    fn frame(&mut self) -> Option<(Snapshot, Vec<u64>)> {
        let (length, hash) = (u64::from_le_bytes(self.take()?), u64::from_le_bytes(self.take()?));
        let mut input = Input(self.bytes(length).filter(|body| xxh3_64(body) == hash)?);
        let started = i64::from_le_bytes(input.take()?);
        let stamps = (0..input.number()?).map(|_| input.take().map(u64::from_le_bytes));
        let stamps = stamps.collect::<Option<_>>()?;
        let count = input.number()?.min(length) as usize;
        // With room for later differences, so that adding one does not move the whole.
        let mut entries = Vec::<Entry>::with_capacity(count + count / 8);
        for _ in 0..count {
            entries.push(input.entry(entries.last())?);
        }
        Some((Snapshot { started, entries }, stamps))
    }

    fn entry(&mut self, last: Option<&Entry>) -> Option<Entry> {
        let (last_path, last) = last.map(|last| (last.path.bytes(), last.stat)).unwrap_or_default();
        let (shared, length) = (self.number()? as usize, self.number()?);
        let path = RelPath::continuing(last_path.get(..shared)?, self.bytes(length)?)?;
        let [flags] = self.take()?;
        let node = self.node(Self::number)?;
        let copy = match flags & HAS_COPY {
            0 => None,
            _ => Some(Box::new(self.node(Self::number)?)),
        };
        let rules = self.number()?;
        let (inode, size) = (last.inode.wrapping_add(self.signed()? as u64), self.number()?);
        let modified = last.modified.wrapping_add(self.signed()?);
        let stat =
            StatInfo { inode, size, modified, changed: modified.wrapping_add(self.signed()?) };
        Some(Entry { path, node, stat, copy, rules, is_plain: flags & IS_PLAIN != 0 })
    }
}
