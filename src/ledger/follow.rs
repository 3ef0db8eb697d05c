//! Keeps up with a ledger that grows, reading each line once.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use super::read::{Error, Ledger};
use super::{Listed, life};

pub struct Follower {
    pub path: PathBuf,
    pub ledger: Ledger,
    /// The end of the last whole line that has been read.
    offset: u64,
}

impl Follower {
    /// It has no records until the first [`Self::refresh`].
    pub fn new(Listed { path, header }: Listed) -> Self {
        Self { path, ledger: Ledger { header, ..Ledger::default() }, offset: 0 }
    }

    /// Reads what has been added, and looks whether the session is alive. Returns whether either has changed.
    pub fn refresh(&mut self) -> Result<bool, Error> {
        let unreadable = |cause| Error::Unreadable { path: self.path.clone(), cause };
        let mut file = File::open(&self.path).map_err(unreadable)?;
        let (is_locked, mut bytes) = (life::is_locked(&file), Vec::new());
        file.seek(SeekFrom::Start(self.offset)).map_err(unreadable)?;
        file.read_to_end(&mut bytes).map_err(unreadable)?;
        let whole = memchr::memrchr(b'\n', &bytes).map_or(0, |at| at + 1);
        let lines = bytes[..whole].split(|&byte| byte == b'\n');
        self.ledger.records.extend(lines.filter_map(|line| serde_json::from_slice(line).ok()));
        self.offset += whole as u64;

        let has_changed = whole > 0 || self.ledger.alive != self.ledger.is_alive(is_locked);
        if has_changed {
            self.ledger.set_life(is_locked);
        }
        Ok(has_changed)
    }
}
