//! The file contents that snapshots hold: a folder of packs. The sessions and worktrees of one repository
//! share a store, so each content is copied once.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, ensure};
use foldhash::{HashMap, HashSet};

use super::pack::{NewPack, Pack, Place, copy_hashing};
use super::tree::Digest;
use crate::storage;

/// Files up to this size are read once, into memory.
const SMALL: u64 = 4 << 20;
/// How many frames are kept in memory once they are decompressed.
const CACHED_FRAMES: usize = 32;
/// With more packs than this, the small ones are merged.
pub const MANY_PACKS: usize = 64;

pub struct Store {
    folder: PathBuf,
    /// The largest first, as that is the likeliest to hold a content.
    packs: Vec<Pack>,
    new: NewPack,
    frames: Mutex<HashMap<(PathBuf, u64), Vec<u8>>>,
    /// Shared while the store is in use, so that nothing is deleted under a snapshot.
    _lock: File,
}

/// How much of what is no longer needed is deleted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cleaning {
    All,
    /// Only where a quarter of a pack is unused, and nothing that an earlier release stored.
    Worthwhile,
}

/// Opens a file that exists only to be locked.
pub fn lock_file(path: &Path) -> anyhow::Result<File> {
    path.parent().into_iter().try_for_each(storage::create_folder)?;
    let file = File::options().create(true).append(true).mode(0o600).open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

impl Store {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        Self::locked(folder, File::lock_shared)
    }

    /// `take` is the way to lock it.
    pub fn locked(folder: &Path, take: fn(&File) -> io::Result<()>) -> anyhow::Result<Self> {
        let lock = lock_file(&folder.join("lock"))?;
        take(&lock).with_context(|| format!("cannot lock {}", folder.display()))?;
        let (packs, new, frames) = (Vec::new(), NewPack::new(folder), Mutex::default());
        let mut store = Self { folder: folder.to_owned(), packs, new, frames, _lock: lock };
        store.refresh()?;
        Ok(store)
    }

    /// Finds the packs that other processes have added.
    pub fn refresh(&mut self) -> anyhow::Result<()> {
        let packs = packs_in(&self.folder);
        self.packs = packs.with_context(|| format!("cannot open {}", self.folder.display()))?;
        Ok(())
    }

    /// For each pack, the XXH3 hash of its name with its size as the seed. While these remain, so do the contents.
    pub fn stamps(&self) -> Vec<u64> {
        let stamp = |pack: &Pack| {
            let name = pack.path.file_name().unwrap_or_default().as_encoded_bytes();
            xxhash_rust::xxh3::xxh3_64_with_seed(name, pack.size)
        };
        self.packs.iter().map(stamp).collect()
    }

    fn find(&self, digest: &Digest) -> Option<(&Pack, Place)> {
        self.packs.iter().find_map(|pack| Some((pack, pack.find(digest)?)))
    }

    pub fn has(&self, digest: &Digest) -> bool {
        self.find(digest).is_some()
    }

    pub fn length(&self, digest: &Digest) -> Option<u64> {
        self.find(digest).map(|(_, place)| place.length)
    }

    /// Copies in a file of about `size` bytes. It is durable and readable after [`Self::commit`].
    pub fn put(&self, file: &mut File, size: u64) -> io::Result<Digest> {
        if size > SMALL {
            let digest = digest_of(file)?;
            file.rewind()?;
            return if self.has(&digest) { Ok(digest) } else { self.new.add_stream(file) };
        }
        let mut bytes = Vec::with_capacity(size as usize + 1);
        file.take(u64::MAX).read_to_end(&mut bytes)?;
        self.put_bytes(&bytes)
    }

    pub fn put_bytes(&self, bytes: &[u8]) -> io::Result<Digest> {
        let digest = blake3::hash(bytes).into();
        if !self.has(&digest) {
            self.new.add(digest, bytes)?;
        }
        Ok(digest)
    }

    pub fn commit(&mut self) -> anyhow::Result<()> {
        let new = std::mem::replace(&mut self.new, NewPack::new(&self.folder)).finish();
        let new = new.with_context(|| format!("cannot write to {}", self.folder.display()))?;
        self.packs.extend(new);
        Ok(())
    }

    fn reader(&self, pack: &Pack, place: Place) -> io::Result<Box<dyn Read>> {
        if !pack.is_shared(place) {
            return Ok(Box::new(pack.frame(place.frame)?.take(place.length)));
        }
        let mut frames = self.frames.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (pack.path.clone(), place.frame);
        if !frames.contains_key(&key) {
            let mut bytes = Vec::new();
            pack.frame(place.frame)?.take(2 * SMALL).read_to_end(&mut bytes)?;
            if frames.len() >= CACHED_FRAMES {
                frames.clear();
            }
            frames.insert(key.clone(), bytes);
        }
        let rest = frames[&key].get(place.skip as usize..).unwrap_or_default();
        Ok(Box::new(io::Cursor::new(rest[..rest.len().min(place.length as usize)].to_vec())))
    }

    /// Writes out the contents, and fails if they are not the ones that were put in.
    pub fn get(&self, digest: &Digest, out: &mut impl Write) -> anyhow::Result<()> {
        let state = |state: &str| format!("its contents in {} are {state}", self.folder.display());
        let (pack, place) = self.find(digest).with_context(|| state("missing"))?;
        let reader = self.reader(pack, place).with_context(|| state("damaged"))?;
        ensure!(copy_hashing(reader, out)?.0 == *digest, state("damaged"));
        Ok(())
    }

    /// About how much of the disk each content takes, without those that an earlier release stored.
    pub fn sizes(&self) -> HashMap<Digest, u64> {
        let mut sizes = HashMap::default();
        for pack in self.packs.iter().filter(|pack| !pack.is_format_1()) {
            let whole: f64 = pack.rows().map(|(_, place)| place.length as f64).sum();
            let share = |place: Place| pack.size as f64 * place.length as f64 / whole.max(1.0);
            sizes.extend(pack.rows().map(|(digest, place)| (digest, share(place) as u64)));
        }
        sizes
    }

    /// Deletes all but the `needed` contents. The store must be locked exclusively.
    pub fn retain(mut self, needed: &HashSet<Digest>, cleaning: Cleaning) -> anyhow::Result<()> {
        let mut old_packs = Vec::new();
        for pack in &self.packs {
            let mut kept: Vec<_> = pack.rows().filter(|(it, _)| needed.contains(it)).collect();
            let length = |(_, place): (Digest, Place)| place.length as f64;
            let (used, all): (f64, f64) =
                (kept.iter().copied().map(length).sum(), pack.rows().map(length).sum());
            let is_rewritten = match cleaning {
                Cleaning::All => kept.len() < pack.rows().count() || needed.is_empty(),
                Cleaning::Worthwhile if pack.is_format_1() => false,
                Cleaning::Worthwhile => {
                    used < 0.75 * all || self.packs.len() > MANY_PACKS && pack.size < SMALL
                }
            };
            kept.sort_unstable_by_key(|(_, place)| (place.frame, place.skip));
            // A pack that cannot be read to its end stays, with whatever is still intact in it.
            if is_rewritten && kept.into_iter().try_for_each(|row| self.copy(pack, row)).is_ok() {
                old_packs.push(pack.path.clone());
            }
        }
        let count = self.packs.len();
        self.commit()?;
        old_packs.retain(|old| self.packs[count..].iter().all(|new| new.path != *old));
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let is_abandoned = entry.file_name().as_encoded_bytes().starts_with(b".tmp");
            if is_abandoned || old_packs.contains(&entry.path()) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn copy(&self, pack: &Pack, (digest, place): (Digest, Place)) -> io::Result<()> {
        let mut reader = self.reader(pack, place)?;
        if place.length > SMALL {
            return self.new.add_stream(reader).map(drop);
        }
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes)?;
        self.new.add(digest, &bytes)
    }
}

/// The largest first.
pub fn packs_in(folder: &Path) -> io::Result<Vec<Pack>> {
    let mut packs = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().ends_with(b".pack") {
            packs.push(Pack::new(entry.path(), entry.metadata()?.len()));
        }
    }
    packs.sort_by_key(|pack| std::cmp::Reverse(pack.size));
    Ok(packs)
}

pub fn digest_of(file: &mut File) -> io::Result<Digest> {
    Ok(blake3::Hasher::new().update_reader(file)?.finalize().into())
}
