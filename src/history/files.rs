//! Finds the ledgers and transcripts among the paths that were asked for.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use rayon::prelude::*;

use super::Inputs;
use super::conversation::Conversation;
use crate::agents::transcript::{self, Contents, FORMATS, Thread};
use crate::rule::step::Time;

#[derive(Debug, Default)]
pub struct Found {
    pub ledgers: Vec<PathBuf>,
    pub threads: Vec<Thread>,
    /// Threads near a transcript that was named, which count only if they are of its conversation.
    pub nearby: Vec<Thread>,
    pub problems: Vec<String>,
}

pub fn find(inputs: &Inputs) -> Found {
    let mut files: Vec<(PathBuf, bool)> = Vec::new();
    for path in &inputs.paths {
        let is_named = !path.is_dir();
        let under = if is_named { vec![path.clone()] } else { transcript::files_under(path) };
        files.extend(under.into_iter().map(|path| (path, is_named)));
    }
    if inputs.history {
        files.extend(FORMATS.iter().flat_map(|it| (it.history)()).map(|path| (path, false)));
    }
    let look = |(path, is_named): (PathBuf, bool)| {
        let expected = is_named || transcript::is_named_as_transcript(&path);
        let contents = (expected || may_hold_records(&path)).then(|| transcript::recognise(&path));
        Some((contents?, path, is_named, expected))
    };
    let (mut found, mut named) = (Found::default(), Vec::new());
    let looked: Vec<_> = files.into_par_iter().filter_map(look).collect();
    for (contents, path, is_named, expected) in looked {
        match contents {
            Ok(Contents::Ledger) => found.ledgers.push(path),
            Ok(Contents::Threads(threads)) => {
                named.extend(threads.first().filter(|_| is_named).cloned());
                found.threads.extend(threads);
            }
            // An agent that has only just started has written nothing yet.
            Ok(Contents::Empty) if is_named => {
                found.problems.push(format!("{} is empty", path.display()))
            }
            Ok(Contents::Unknown(what)) if expected => {
                found.problems.push(format!("{} {what}", path.display()))
            }
            Ok(Contents::Empty | Contents::Unknown(_)) => {}
            Err(cause) => found.problems.push(format!("cannot read {}: {cause}", path.display())),
        }
    }
    found.nearby = relatives(&named, Time::MIN_UTC);
    found.threads.extend(inputs.conversations.iter().flat_map(|named| named.0.iter().cloned()));
    found
}

/// A conversation in an agent's own folders.
#[derive(Clone, Debug)]
pub struct Named(Vec<Thread>);

impl Named {
    /// Those whose id starts with `prefix`.
    pub fn starting(prefix: &str) -> Vec<Self> {
        let paths: Vec<PathBuf> = FORMATS.iter().flat_map(|format| (format.history)()).collect();
        let threads = paths.par_iter().flat_map_iter(|path| threads_in(path)).collect();
        // A listing numbers the stretches of one conversation after a plus.
        let prefix = prefix.split('+').next().unwrap_or(prefix).to_lowercase();
        let fits = |it: &Conversation| it.id.to_lowercase().starts_with(&prefix);
        Conversation::group(threads).into_iter().filter(fits).map(|it| Self(it.threads)).collect()
    }
}

/// Whether a file that was only met in a folder is worth a closer look. One that cannot be read is.
fn may_hold_records(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
    let opens = [&b"{"[..], b"[", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"SQLite"];
    read.is_err() || opens.iter().any(|it| start.trim_ascii_start().starts_with(it))
}

/// The threads in a file; none if it is no transcript.
pub fn threads_in(path: &Path) -> Vec<Thread> {
    match transcript::recognise(path) {
        Ok(Contents::Threads(threads)) => threads,
        _ => Vec::new(),
    }
}

/// Other threads that may belong with `threads`, of those that have changed since `since`.
pub fn relatives(threads: &[Thread], since: Time) -> Vec<Thread> {
    // Some file systems round times down to two seconds.
    let is_old = |at: std::time::SystemTime| Time::from(at) + chrono::Duration::seconds(2) < since;
    let mut seen: HashSet<PathBuf> = threads.iter().map(|thread| thread.path.clone()).collect();
    let paths = threads.iter().flat_map(|thread| (thread.format.relatives)(thread, since));
    let paths = paths.filter(|path| seen.insert(path.clone()));
    let recent = |path: &PathBuf| !path.metadata().and_then(|it| it.modified()).is_ok_and(is_old);
    paths.filter(recent).flat_map(|path| threads_in(&path)).collect()
}

/// Drops threads that were reached twice, by whatever spelling of their path.
pub fn each_once(threads: &mut Vec<Thread>) {
    let mut seen = HashSet::default();
    threads.retain(|Thread { head, bytes, changed_at, .. }| {
        seen.insert((head.actor.clone(), *bytes, *changed_at))
    });
}
