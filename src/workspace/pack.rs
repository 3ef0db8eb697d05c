//! A pack: one file of the store, written once, so that a snapshot costs one file and one sync.
//!
//! After its first line come zstd frames, then a row for each content in the order of their digests, then
//! the number of rows. Small contents share a frame. Format 1 had neither compression nor an order.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use foldhash::HashSet;
use tempfile::NamedTempFile;
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use super::tree::Digest;

const MAGIC: &[u8] = b"gov-pack 2\n";
const MAGIC_1: &[u8] = b"gov-pack 1\n";
/// The digest, then the three numbers of a [`Place`].
const ROW: usize = 56;
const ROW_1: usize = 48;
/// A frame is written once it holds this much.
const FRAME: usize = 256 << 10;
/// The first snapshot of a workspace keeps an agent waiting. A faster level leaves source code a sixth larger.
const LEVEL: i32 = 1;
/// A tenth faster than the level's own, for 3% more bytes.
const SHORTEST_MATCH: CParameter = CParameter::MinMatch(7);

#[derive(Clone, Copy)]
pub struct Place {
    /// Where its frame starts in the file.
    pub frame: u64,
    /// Where it starts in the frame.
    pub skip: u64,
    pub length: u64,
}

pub struct Pack {
    pub path: PathBuf,
    pub size: u64,
    /// Read when it is first needed, which a snapshot of an unchanged workspace never does.
    table: OnceLock<Table>,
}

#[derive(Default)]
struct Table {
    rows: Vec<u8>,
    is_format_1: bool,
}

impl Pack {
    pub fn new(path: PathBuf, size: u64) -> Self {
        Self { path, size, table: OnceLock::new() }
    }

    /// An unreadable pack holds nothing: a snapshot copies the files again, and a revert stops.
    fn table(&self) -> &Table {
        self.table.get_or_init(|| read_table(&self.path).unwrap_or_default())
    }

    pub fn is_format_1(&self) -> bool {
        self.table().is_format_1
    }

    pub fn rows(&self) -> impl Iterator<Item = (Digest, Place)> {
        self.table().rows.as_chunks().0.iter().map(decode_row)
    }

    pub fn find(&self, digest: &Digest) -> Option<Place> {
        let rows = self.table().rows.as_chunks::<ROW>().0;
        let at = rows.binary_search_by(|row| row[..32].cmp(&digest.0)).ok()?;
        Some(decode_row(&rows[at]).1)
    }

    /// Reads from the start of the frame at `offset`.
    pub fn frame(&self, offset: u64) -> io::Result<Box<dyn Read>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        if self.is_format_1() {
            return Ok(Box::new(BufReader::new(file)));
        }
        Ok(Box::new(zstd::Decoder::new(file)?.single_frame()))
    }

    /// Whether other contents may be in the same frame.
    pub fn is_shared(&self, place: Place) -> bool {
        !self.is_format_1() && (place.skip > 0 || place.length < FRAME as u64)
    }
}

fn decode_row(row: &[u8; ROW]) -> (Digest, Place) {
    let number = |at: usize| u64::from_le_bytes(std::array::from_fn(|byte| row[at + byte]));
    let digest = Digest(std::array::from_fn(|byte| row[byte]));
    (digest, Place { frame: number(32), skip: number(40), length: number(48) })
}

fn read_table(path: &Path) -> io::Result<Table> {
    let file = File::open(path)?;
    let (mut magic, mut count) = ([0; MAGIC.len()], [0; 8]);
    let end = file.metadata()?.len().saturating_sub(8);
    file.read_exact_at(&mut magic, 0)?;
    file.read_exact_at(&mut count, end)?;
    let is_format_1 = magic == MAGIC_1;
    let row = if is_format_1 { ROW_1 } else { ROW };
    let length = u64::from_le_bytes(count).saturating_mul(row as u64);
    if magic != MAGIC && !is_format_1 || length > end {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut rows = vec![0; length as usize];
    file.read_exact_at(&mut rows, end - length)?;
    if is_format_1 {
        let widen = |row: &[u8]| [&row[..40], &[0; 8], &row[40..]].concat();
        let mut wide: Vec<_> = rows.chunks_exact(ROW_1).map(widen).collect();
        wide.sort_unstable();
        rows = wide.concat();
    }
    Ok(Table { rows, is_format_1 })
}

/// A pack that is being written, by any number of threads.
pub struct NewPack {
    folder: PathBuf,
    pending: Mutex<Pending>,
    output: Mutex<Option<Output>>,
    /// A frame was lost, and with it contents that other callers have added.
    has_failed: AtomicBool,
}

#[derive(Default)]
struct Pending {
    seen: HashSet<Digest>,
    /// Those that no thread is adding to.
    frames: Vec<Frame>,
}

/// It is filled again once it is written, since fresh memory costs a tenth of a first snapshot.
struct Frame {
    compressor: Compressor<'static>,
    compressed: Vec<u8>,
    bytes: Vec<u8>,
    /// Each content's digest and length.
    contents: Vec<(Digest, u64)>,
}

impl Frame {
    fn new() -> io::Result<Self> {
        let (mut compressor, (compressed, bytes, contents)) =
            (Compressor::new(LEVEL)?, Default::default());
        compressor.set_parameter(SHORTEST_MATCH)?;
        Ok(Self { compressor, compressed, bytes, contents })
    }
}

struct Output {
    file: NamedTempFile,
    rows: Vec<(Digest, Place)>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl NewPack {
    pub fn new(folder: &Path) -> Self {
        let (pending, output, has_failed) = Default::default();
        Self { folder: folder.to_owned(), pending, output, has_failed }
    }

    pub fn add(&self, digest: Digest, bytes: &[u8]) -> io::Result<()> {
        let mut pending = locked(&self.pending);
        if !pending.seen.insert(digest) {
            return Ok(());
        }
        let mut frame = pending.frames.pop().map_or_else(Frame::new, Ok)?;
        drop(pending);
        frame.bytes.extend(bytes);
        frame.contents.push((digest, bytes.len() as u64));
        if frame.bytes.len() >= FRAME {
            self.write_frame(&mut frame)
                .inspect_err(|_| self.has_failed.store(true, Ordering::Relaxed))?;
        }
        locked(&self.pending).frames.push(frame);
        Ok(())
    }

    /// For what is too large to hold in memory.
    pub fn add_stream(&self, contents: impl Read) -> io::Result<Digest> {
        self.write(|output| {
            let frame = output.file.stream_position()?;
            let mut encoder = zstd::Encoder::new(&mut output.file, LEVEL)?;
            let (digest, length) = copy_hashing(contents, &mut encoder)?;
            encoder.finish()?;
            output.rows.push((digest, Place { frame, skip: 0, length }));
            Ok(digest)
        })
    }

    /// Empties it.
    fn write_frame(&self, frame: &mut Frame) -> io::Result<()> {
        let Frame { compressor, compressed, bytes, contents } = frame;
        compressed.clear();
        compressed.reserve(zstd::zstd_safe::compress_bound(bytes.len()));
        compressor.compress_to_buffer(bytes, compressed)?;
        bytes.clear();
        self.write(|output| {
            let (frame, mut skip) = (output.file.stream_position()?, 0);
            output.file.write_all(compressed)?;
            for (digest, length) in contents.drain(..) {
                output.rows.push((digest, Place { frame, skip, length }));
                skip += length;
            }
            Ok(())
        })
    }

    fn write<T>(&self, job: impl FnOnce(&mut Output) -> io::Result<T>) -> io::Result<T> {
        match &mut *locked(&self.output) {
            Some(output) => job(output),
            none => {
                let mut file = NamedTempFile::new_in(&self.folder)?;
                file.write_all(MAGIC)?;
                job(none.insert(Output { file, rows: Vec::new() }))
            }
        }
    }

    /// Makes it durable. `None` if nothing was added.
    pub fn finish(self) -> io::Result<Option<Pack>> {
        if self.has_failed.load(Ordering::Relaxed) {
            return Err(io::Error::other("an earlier write failed"));
        }
        for frame in locked(&self.pending).frames.iter_mut().filter(|it| !it.contents.is_empty()) {
            self.write_frame(frame)?;
        }
        let Some(Output { mut file, mut rows }) = locked(&self.output).take() else {
            return Ok(None);
        };
        rows.sort_unstable_by_key(|(digest, _)| digest.0);
        let mut table = Vec::with_capacity(rows.len() * ROW + 8);
        for (digest, place) in &rows {
            table.extend(digest.0);
            table.extend(
                [place.frame, place.skip, place.length].map(u64::to_le_bytes).as_flattened(),
            );
        }
        table.extend((rows.len() as u64).to_le_bytes());
        file.write_all(&table)?;
        file.as_file().sync_data()?;
        let path = self.folder.join(format!("{}.pack", &blake3::hash(&table).to_hex()[..32]));
        let size = file.persist(&path)?.metadata()?.len();
        File::open(&self.folder)?.sync_all()?;
        Ok(Some(Pack::new(path, size)))
    }
}

pub fn copy_hashing(mut from: impl Read, to: &mut impl Write) -> io::Result<(Digest, u64)> {
    let mut hasher = blake3::Hasher::new();
    let mut chunk = Vec::with_capacity(1 << 16);
    while from.by_ref().take(1 << 16).read_to_end(&mut chunk)? > 0 {
        hasher.update(&chunk);
        to.write_all(&chunk)?;
        chunk.clear();
    }
    Ok((hasher.finalize().into(), hasher.count()))
}
