//! The file contents that checkpoints hold. The sessions of one workspace share a store, so each
//! content is copied once.
//!
//! A store is a folder of packs. A pack is written once: [`MAGIC`], the contents, then a row for each
//! (digest, offset, length) and the number of rows. So a checkpoint costs one file and one sync.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, ensure};
use foldhash::{HashMap, HashSet};
use tempfile::NamedTempFile;

use super::tree::Digest;
use crate::storage;

const MAGIC: &[u8] = b"gov-pack 1\n";
const ROW: usize = 48;
/// Files up to this size are read once, into memory.
const SMALL: u64 = 4 << 20;

#[derive(Clone, Copy)]
struct Span {
    offset: u64,
    length: u64,
}

pub struct Store {
    folder: PathBuf,
    packs: Vec<PathBuf>,
    index: HashMap<Digest, (usize, Span)>,
    open: Mutex<Option<OpenPack>>,
    /// Shared while the store is in use, so that nothing is pruned under a checkpoint.
    _lock: File,
}

struct OpenPack {
    file: BufWriter<NamedTempFile>,
    end: u64,
    rows: HashMap<Digest, Span>,
}

impl Store {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        Self::locked(folder, File::lock_shared)
    }

    pub fn open_exclusive(folder: &Path) -> anyhow::Result<Self> {
        Self::locked(folder, File::lock)
    }

    fn locked(folder: &Path, take: fn(&File) -> io::Result<()>) -> anyhow::Result<Self> {
        storage::create_folder(folder)?;
        let open = || -> io::Result<Self> {
            let lock =
                File::options().create(true).append(true).mode(0o600).open(folder.join("lock"))?;
            take(&lock)?;
            let (packs, index, open) = Default::default();
            let mut store = Self { folder: folder.to_owned(), packs, index, open, _lock: lock };
            for entry in fs::read_dir(folder)? {
                let path = entry?.path();
                if path.extension().is_some_and(|extension| extension == "pack") {
                    store.load_pack(path);
                }
            }
            Ok(store)
        };
        open().with_context(|| format!("cannot open {}", folder.display()))
    }

    /// An unreadable pack is skipped: a checkpoint copies the files again, a revert stops.
    fn load_pack(&mut self, pack: PathBuf) {
        let Ok(Some(rows)) = read_rows(&pack) else { return };
        let number = self.packs.len();
        self.index.extend(rows.into_iter().map(|(digest, span)| (digest, (number, span))));
        self.packs.push(pack);
    }

    pub fn has(&self, digest: &Digest) -> bool {
        self.index.contains_key(digest)
    }

    pub fn length(&self, digest: &Digest) -> Option<u64> {
        self.index.get(digest).map(|(_, span)| span.length)
    }

    /// Copies in a file of about `size` bytes. It is durable and readable after [`Self::commit`].
    pub fn put(&self, file: &mut File, size: u64) -> io::Result<Digest> {
        if size > SMALL {
            let digest = digest_of(file)?;
            file.rewind()?;
            return if self.has(&digest) { Ok(digest) } else { self.append(file, None) };
        }
        let mut bytes = Vec::with_capacity(size as usize + 1);
        file.take(u64::MAX).read_to_end(&mut bytes)?;
        let digest = blake3::hash(&bytes).into();
        if self.has(&digest) { Ok(digest) } else { self.append(&bytes[..], Some(digest)) }
    }

    fn open_pack(&self) -> MutexGuard<'_, Option<OpenPack>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn append(&self, mut contents: impl Read, known: Option<Digest>) -> io::Result<Digest> {
        let mut open = self.open_pack();
        let pack = match &mut *open {
            Some(pack) => pack,
            none => {
                let mut file =
                    BufWriter::with_capacity(1 << 20, NamedTempFile::new_in(&self.folder)?);
                file.write_all(MAGIC)?;
                none.insert(OpenPack { file, end: MAGIC.len() as u64, rows: HashMap::default() })
            }
        };
        let (digest, length) = match known {
            Some(digest) if pack.rows.contains_key(&digest) => return Ok(digest),
            Some(digest) => (digest, io::copy(&mut contents, &mut pack.file)?),
            None => copy_hashing(contents, &mut pack.file)?,
        };
        pack.rows.insert(digest, Span { offset: pack.end, length });
        pack.end += length;
        Ok(digest)
    }

    pub fn commit(&mut self) -> anyhow::Result<()> {
        let Some(OpenPack { mut file, rows, .. }) = self.open_pack().take() else { return Ok(()) };
        let mut table = Vec::with_capacity(rows.len() * ROW + 8);
        for (digest, span) in &rows {
            table.extend(digest.0);
            table.extend(span.offset.to_le_bytes());
            table.extend(span.length.to_le_bytes());
        }
        table.extend((rows.len() as u64).to_le_bytes());
        let path = self.folder.join(format!("{}.pack", &blake3::hash(&table).to_hex()[..32]));
        let finish = || -> io::Result<()> {
            file.write_all(&table)?;
            let file = file.into_inner()?;
            file.as_file().sync_data()?;
            file.persist(&path)?;
            File::open(&self.folder)?.sync_all()
        };
        finish().with_context(|| format!("cannot write to {}", self.folder.display()))?;
        self.load_pack(path);
        Ok(())
    }

    fn reader(&self, digest: &Digest) -> anyhow::Result<impl Read + use<>> {
        let missing = || format!("its contents are missing from {}", self.folder.display());
        let (pack, span) = self.index.get(digest).with_context(missing)?;
        let mut file = File::open(&self.packs[*pack]).with_context(missing)?;
        file.seek(SeekFrom::Start(span.offset))?;
        Ok(file.take(span.length))
    }

    /// Writes out the contents, and fails if they are not the ones that were put in.
    pub fn get(&self, digest: &Digest, out: &mut impl Write) -> anyhow::Result<()> {
        let (found, _) = copy_hashing(self.reader(digest)?, out)?;
        ensure!(found == *digest, "its contents in {} are damaged", self.folder.display());
        Ok(())
    }

    /// Deletes all but the `needed` contents. Returns the number of bytes freed.
    pub fn retain(mut self, needed: &HashSet<Digest>) -> anyhow::Result<u64> {
        let size = |folder: &Path| -> io::Result<u64> {
            fs::read_dir(folder)?.map(|entry| Ok(entry?.metadata()?.len())).sum()
        };
        let before = size(&self.folder)?;
        let kept: Vec<_> = needed.iter().filter(|digest| self.has(digest)).collect();
        let mut old_packs = Vec::new();
        if kept.len() < self.index.len() {
            for digest in kept {
                self.append(self.reader(digest)?, None)?;
            }
            let count = self.packs.len();
            self.commit()?;
            let (old, new) = self.packs.split_at(count);
            old_packs.extend(old.iter().filter(|pack| !new.contains(pack)));
        }
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let abandoned = entry.file_name().as_encoded_bytes().starts_with(b".tmp");
            let unused = needed.is_empty() && entry.file_name() != "lock";
            if abandoned || unused || old_packs.contains(&&entry.path()) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(before.saturating_sub(size(&self.folder)?))
    }
}

pub fn digest_of(file: &mut File) -> io::Result<Digest> {
    Ok(blake3::Hasher::new().update_reader(file)?.finalize().into())
}

fn copy_hashing(mut from: impl Read, to: &mut impl Write) -> io::Result<(Digest, u64)> {
    let mut hasher = blake3::Hasher::new();
    let mut chunk = Vec::with_capacity(1 << 16);
    while from.by_ref().take(1 << 16).read_to_end(&mut chunk)? > 0 {
        hasher.update(&chunk);
        to.write_all(&chunk)?;
        chunk.clear();
    }
    Ok((hasher.finalize().into(), hasher.count()))
}

fn read_rows(pack: &Path) -> io::Result<Option<Vec<(Digest, Span)>>> {
    let file = File::open(pack)?;
    let (mut magic, mut count) = ([0; MAGIC.len()], [0; 8]);
    let end = file.metadata()?.len().saturating_sub(8);
    file.read_exact_at(&mut magic, 0)?;
    file.read_exact_at(&mut count, end)?;
    let length = u64::from_le_bytes(count).saturating_mul(ROW as u64);
    if magic != MAGIC || length > end {
        return Ok(None);
    }
    let mut table = vec![0; length as usize];
    file.read_exact_at(&mut table, end - length)?;
    let row = |row: &[u8]| {
        let (digest, span) = row.split_first_chunk::<32>()?;
        let offset = u64::from_le_bytes(*span.first_chunk()?);
        Some((Digest(*digest), Span { offset, length: u64::from_le_bytes(*span.last_chunk()?) }))
    };
    Ok(table.chunks_exact(ROW).map(row).collect())
}
