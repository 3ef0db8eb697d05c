//! The archive: the figures of transcripts, kept for when an agent has deleted them.
//!
//! This is a stored format: add fields, never change or remove one. A file has a [`Head`] on its first line
//! and a [`Body`] on its second. It counts only once a transcript that it was made from is gone or shorter.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::ledger::Store;
use crate::rule::record::{Header, Record};
use crate::rule::step::Time;
use crate::text;

/// The format that this release writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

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
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Body {
    /// The fingerprints of its prompts and replies, by which a copy of them in a fork is left out.
    pub keys: Vec<u64>,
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
            (_, Ok(head)) => Ok(Self { path, head }),
            (_, Err(_)) => Err(Error::Damaged(path)),
        }
    }

    pub fn body(&self) -> Result<Body, Error> {
        let bytes = fs::read(&self.path).map_err(|it| Error::Unreadable(self.path.clone(), it))?;
        let text = text::decode_lossy(&bytes);
        let body = text.split_once('\n').and_then(|(_, body)| serde_json::from_str(body).ok());
        body.ok_or_else(|| Error::Damaged(self.path.clone()))
    }
}

/// What [`Archive::save`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saved {
    Added,
    Updated,
    Unchanged,
}

#[derive(Clone, Debug)]
pub struct Archive {
    pub folder: PathBuf,
}

impl Archive {
    pub fn of(store: &Store) -> Self {
        Self { folder: store.root().join("archive") }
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
            opened.map_or_else(|error| errors.push(error), |file| files.push(file));
        }
        files.sort_by(|a, b| (a.head.ended_at, &a.path).cmp(&(b.head.ended_at, &b.path)));
        (files, errors)
    }

    /// An id may be any text, so a name is a hash. `first_key` tells a conversation's files apart.
    pub(super) fn path(&self, id: &str, first_key: Option<u64>) -> PathBuf {
        let name = blake3::hash(format!("{id} {}", first_key.unwrap_or(0)).as_bytes()).to_hex();
        self.folder.join(format!("{}.jsonl", &name[..32]))
    }

    /// Writes a file, and then deletes those that it `replaces`.
    pub(super) fn save(&self, head: &Head, body: &Body, replaces: &[&Path]) -> io::Result<Saved> {
        let path = self.path(&head.id, body.keys.first().copied());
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
            file.persist(&path)?;
        }
        replaces.iter().filter(|old| **old != path).try_for_each(fs::remove_file)?;
        Ok(saved)
    }
}
