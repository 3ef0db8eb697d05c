//! The archive: the figures of transcripts, kept for when an agent has deleted them.
//!
//! This is a stored format: add fields, never change or remove one. A file has a [`Head`] on its first line
//! and a [`Body`] on its second. It counts only once a transcript that it was made from is gone, shorter or
//! begun anew. The ledgers that `gov prune` took lie in a folder beside these files.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::agents::files::entries_in;
use crate::ledger::Store;
use crate::rule::record::{Header, Record};
use crate::rule::step::Time;
use crate::{storage, text};

/// The format that this release writes, and the newest that it reads.
/// Format 1 differs only in its keys, whose hash was not specified.
pub const FORMAT: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Head {
    pub gov_archive: u32,
    /// `None` for the tokens of a ledger.
    pub agent: Option<String>,
    /// The conversation, or the ledger's session.
    pub id: String,
    pub ended_at: Time,
    /// The size in bytes of the transcript of the conversation and of each subagent, by id.
    pub sources: BTreeMap<String, u64>,
    /// A transcript has lost replies and grown all the same, so this file counts for good.
    #[serde(default)]
    pub rewritten: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Body {
    /// The keys of its prompts and replies, by which a copy of them in a fork is left out.
    pub keys: Vec<u64>,
    /// Those among them of finished replies, which a later transcript must still have to replace this file.
    #[serde(default)]
    pub replies: Vec<u64>,
    pub sessions: Vec<(Header, Vec<Record>)>,
    /// The tokens that a ledger has not saved, and how many records it had.
    pub tokens: Vec<Record>,
    pub ledger_records: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", .0.display(), cause = .1)]
    Unreadable(PathBuf, io::Error),
    #[error("{} is damaged. Restore it from a backup, or delete it and run `gov archive`", .0.display())]
    Damaged(PathBuf),
    #[error("{} has archive format {format}, and this gov reads up to {FORMAT}. Upgrade gov", .0.display(), format = .1)]
    TooNew(PathBuf, u64),
}

/// A file of the archive.
#[derive(Clone, Debug)]
pub struct Archived {
    pub path: PathBuf,
    pub head: Head,
    /// For a file of format 1, what its keys are in today's format.
    pub(super) new_keys: Option<Vec<u64>>,
}

impl Archived {
    pub fn open(path: PathBuf) -> Result<Self, Error> {
        let mut line = Vec::new();
        File::open(&path)
            .and_then(|file| BufReader::new(text::decoder(file)).read_until(b'\n', &mut line))
            .map_err(|cause| Error::Unreadable(path.clone(), cause))?;
        let head: serde_json::Value = serde_json::from_slice(&line).unwrap_or_default();
        match (head["gov_archive"].as_u64(), Head::deserialize(&head)) {
            (Some(format), _) if format > FORMAT.into() => Err(Error::TooNew(path, format)),
            (_, Ok(head)) => Ok(Self { path, head, new_keys: None }),
            (_, Err(_)) => Err(Error::Damaged(path)),
        }
    }

    pub fn body(&self) -> Result<Body, Error> {
        let bytes = fs::read(&self.path).map_err(|it| Error::Unreadable(self.path.clone(), it))?;
        let text = text::decode_lossy(&bytes);
        let body = text.split_once('\n').and_then(|(_, body)| serde_json::from_str(body).ok());
        let body: Body = body.ok_or_else(|| Error::Damaged(self.path.clone()))?;
        Ok(Body { keys: self.new_keys.clone().unwrap_or(body.keys), ..body })
    }

    /// Writes the file again, with another head.
    pub(super) fn rewrite(&self, head: &Head) -> io::Result<()> {
        let body = serde_json::to_string(&self.body().map_err(io::Error::other)?)?;
        let text = format!("{}\n{body}\n", serde_json::to_string(head)?);
        storage::replace(&self.path, text.as_bytes()).map_err(io::Error::other)
    }
}

/// What [`Archive::save`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saved {
    Added,
    Updated,
    Unchanged,
    /// Nothing, since the transcript was rewritten. The next scan finds what it adds.
    PutOff,
}

#[derive(Clone, Debug)]
pub struct Archive {
    pub folder: PathBuf,
}

impl Archive {
    pub fn of(store: &Store) -> Self {
        Self { folder: store.root().join("archive") }
    }

    /// Whoever changes the archive locks this. Its time of change is when an update last began.
    pub fn lock_file(&self) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let path = self.folder.join("lock");
        let is_new = !path.exists();
        let file = File::options().append(true).create(true).mode(0o600).open(path)?;
        if is_new {
            file.set_modified(std::time::UNIX_EPOCH)?;
        }
        Ok(file)
    }

    pub fn last_begun(&self) -> Option<Time> {
        let at = storage::modified(&self.folder.join("lock"))?;
        (at > std::time::UNIX_EPOCH).then(|| at.into())
    }

    /// The ledgers of pruned sessions.
    pub fn ledgers(&self) -> Vec<PathBuf> {
        entries_in(&self.folder.join("sessions"), |name| name.ends_with(".jsonl"))
    }

    /// Keeps a copy of a ledger that is about to be deleted.
    pub fn keep_ledger(&self, path: &Path, header: &Header) -> anyhow::Result<()> {
        let name = hashed_name(&header.session, start_key(header));
        storage::replace(&self.folder.join("sessions").join(name), &fs::read(path)?)
    }

    /// The file with the tokens that a ledger has not saved.
    pub(super) fn tokens_of(&self, header: &Header) -> Option<Archived> {
        let open = |key| Archived::open(self.path(&header.session, key)).ok();
        // Format 1 named it by the id alone, which a conversation that is pruned and resumed has twice.
        open(start_key(header))
            .or_else(|| open(0).filter(|it| it.head.ended_at >= header.started_at))
    }

    /// Its files, oldest first, and the errors of those that cannot be read.
    pub fn list(&self) -> (Vec<Archived>, Vec<Error>) {
        let paths: Vec<_> = match fs::read_dir(&self.folder) {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(_) if !self.folder.exists() => Vec::new(),
            Err(cause) => return (Vec::new(), vec![Error::Unreadable(self.folder.clone(), cause)]),
        };
        let paths =
            paths.into_par_iter().filter(|it| it.extension().is_some_and(|it| it == "jsonl"));
        let (mut files, mut errors) = (Vec::new(), Vec::new());
        for opened in paths.map(Archived::open).collect::<Vec<_>>() {
            match opened {
                Ok(file) => files.push(file),
                // An update in the background has just replaced it.
                Err(Error::Unreadable(path, _)) if path.symlink_metadata().is_err() => {}
                Err(error) => errors.push(error),
            }
        }
        files.sort_by(|a, b| (a.head.ended_at, &a.path).cmp(&(b.head.ended_at, &b.path)));
        (files, errors)
    }

    fn path(&self, id: &str, key: u64) -> PathBuf {
        self.folder.join(hashed_name(id, key))
    }

    /// Writes a file, and then deletes those that it `replaces`. `key` tells the files of one id apart.
    pub(super) fn save(
        &self,
        head: &Head,
        key: u64,
        body: &Body,
        replaces: &[&Path],
    ) -> io::Result<Saved> {
        let path = self.path(&head.id, key);
        let body = serde_json::to_string(body)? + "\n";
        let old = fs::read_to_string(&path).ok();
        // The size of a database grows with every conversation in it, so the heads may differ.
        let saved = match old.as_ref().and_then(|old| old.split_once('\n')) {
            Some((_, old)) if old == body => Saved::Unchanged,
            None if replaces.is_empty() => Saved::Added,
            _ => Saved::Updated,
        };
        if saved != Saved::Unchanged || !replaces.contains(&path.as_path()) && head.agent.is_some()
        {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all((serde_json::to_string(head)? + "\n" + &body).as_bytes())?;
            // Otherwise a crash could lose both the old file and the new.
            if saved != Saved::Added {
                file.as_file().sync_data()?;
            }
            file.persist(&path)?;
        }
        replaces.iter().filter(|old| **old != path).try_for_each(fs::remove_file)?;
        Ok(saved)
    }
}

/// An id may be any text, so a name is a hash.
fn hashed_name(id: &str, key: u64) -> String {
    format!("{}.jsonl", &blake3::hash(format!("{id} {key}").as_bytes()).to_hex()[..32])
}

/// Tells apart the ledgers that a conversation had before and after it was pruned.
pub(super) fn start_key(header: &Header) -> u64 {
    header.started_at.timestamp_millis().unsigned_abs()
}
