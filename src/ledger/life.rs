//! Whether a session is alive.
//!
//! `gov run` holds a lock on its ledger. Installed hooks have no process of their own, so they record the agent's.

use std::fs::{File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::process::table::ProcessId;
use crate::rule::record::{Entry, Record};

pub(super) fn is_locked(file: &File) -> bool {
    let locked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    let _ = file.unlock();
    locked
}

/// The agent's process, unless the session has been closed since it was recorded.
pub fn process(records: &[Record]) -> Option<ProcessId> {
    records.iter().rev().find_map(|record| match record.entry {
        Entry::Process { pid, started } => Some(Some(ProcessId { pid, started })),
        Entry::End { .. } => Some(None),
        _ => None,
    })?
}

/// Whether a ledger ends with its closing record, and nothing has taken it up again. It reads only that end.
pub fn is_closed(path: &Path) -> bool {
    let (Ok(file), mut end) = (File::open(path), [0; 200]) else { return false };
    let start = file.metadata().map_or(0, |it| it.len().saturating_sub(end.len() as u64));
    let length = file.read_at(&mut end, start).unwrap_or_default();
    let line = end[..length].trim_ascii_end().rsplit(|&byte| byte == b'\n').next();
    let record = line.and_then(|line| serde_json::from_slice::<Record>(line).ok());
    record.is_some_and(|it| matches!(it.entry, Entry::End { .. })) && !is_locked(&file)
}
