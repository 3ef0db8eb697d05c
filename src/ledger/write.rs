//! Appends to a ledger. The writer holds a lock on the file, which is how readers know that a session is live.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::read::Ledger;
use crate::rule::record::{Header, Record};

#[derive(Debug)]
pub struct Writer {
    path: PathBuf,
    file: File,
    buffer: Vec<u8>,
}

impl Writer {
    pub fn create(path: &Path, header: &Header) -> io::Result<Self> {
        // Under another name until it is locked and has its header, so that no reader meets it half made.
        let unfinished = path.with_extension("new");
        let _ = std::fs::remove_file(&unfinished);
        let file = OpenOptions::new()
            .read(true)
            .append(true)
            .create_new(true)
            .mode(0o600)
            .open(&unfinished)?;
        // Without locks, as on some network mounts, a live session merely reads as interrupted.
        let _ = file.lock();
        let mut writer = Self { path: path.into(), file, buffer: Vec::new() };
        let made = writer.write_lines([header]).and_then(|()| std::fs::rename(&unfinished, path));
        if made.is_err() {
            let _ = std::fs::remove_file(&unfinished);
        }
        made.map(|()| writer)
    }

    /// Opens the ledger of a session that is not running. Fails with `WouldBlock` if it is.
    pub fn reopen(path: &Path) -> io::Result<Self> {
        let Self { file, .. } = Self::open(path)?;
        let busy = |file: &File| matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
        // A reader holds the lock for an instant, to see whether it is free.
        for _ in (0..20).take_while(|_| busy(&file)) {
            std::thread::sleep(Duration::from_millis(10));
        }
        if busy(&file) {
            return Err(io::Error::new(
                io::ErrorKind::WouldBlock,
                "the session is still running. Wait for it to end",
            ));
        }
        let mut writer = Self { path: path.into(), file, buffer: Vec::new() };
        writer.repair().map(|()| writer)
    }

    /// Opens a ledger that something else guards, without reading or locking it.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).append(true).open(path)?;
        Ok(Self { path: path.into(), file, buffer: Vec::new() })
    }

    pub fn length(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// Makes the file end with a whole line.
    pub fn repair(&mut self) -> io::Result<()> {
        let (mut file, mut bytes) = (&self.file, Vec::new());
        file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
        // A torn last line would become a damaged one in the middle.
        let whole = memchr::memrchr(b'\n', &bytes).map_or(0, |at| at + 1);
        if serde_json::from_slice::<serde::de::IgnoredAny>(&bytes[whole..]).is_ok() {
            file.write_all(b"\n")
        } else {
            file.set_len(whole as u64)
        }
    }

    /// The records are with the kernel when this returns, so they outlive the process.
    pub fn append(&mut self, records: &[Record]) -> io::Result<()> {
        self.write_lines(records)
    }

    /// Reads through the open file, which works even if it has been deleted.
    pub fn read(&self) -> io::Result<Ledger> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        Ledger::read_from(&self.path, file).map_err(io::Error::other)
    }

    /// Puts the ledger on the disk, and fails if it has been deleted.
    pub fn sync(&self) -> io::Result<()> {
        if self.file.metadata()?.nlink() == 0 {
            return Err(io::Error::new(io::ErrorKind::NotFound, "it was deleted during the run"));
        }
        self.file.sync_data()
    }

    fn write_lines(
        &mut self,
        lines: impl IntoIterator<Item = impl serde::Serialize>,
    ) -> io::Result<()> {
        self.buffer.clear();
        for line in lines {
            serde_json::to_writer(&mut self.buffer, &line)?;
            self.buffer.push(b'\n');
        }
        // All or nothing, so that the caller knows which records the file holds.
        let length = self.file.seek(SeekFrom::End(0))?;
        self.file.write_all(&self.buffer).inspect_err(|_| drop(self.file.set_len(length)))
    }
}
