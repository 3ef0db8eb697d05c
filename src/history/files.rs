//! Finds the ledgers and transcripts among the paths that were asked for.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use rayon::prelude::*;

use super::archive::{Archive, Archived};
use super::conversation::Conversation;
use super::detect::{self, Contents};
use crate::agents::files::{entries_in, files_under};
use crate::agents::transcript::TranscriptSource;
use crate::rule::step::Time;
use crate::{agents, storage, text};

/// The files and folders to load.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// Only what was done on this branch.
    pub branch: Option<String>,
    pub paths: Vec<PathBuf>,
    /// Conversations that were named by their id.
    pub conversations: Vec<ConversationSources>,
    /// Also every transcript in the agents' own folders.
    pub history: bool,
    /// Archived conversations, which count if their transcripts are gone.
    pub archived: Vec<Archived>,
    /// Where the tokens that a ledger has not saved may be.
    pub archive: Option<Archive>,
}

#[derive(Debug, Default)]
pub struct Found {
    pub ledgers: Vec<PathBuf>,
    pub sources: Vec<TranscriptSource>,
    /// Transcripts near a transcript that was named, which count only if they are of its conversation.
    pub nearby: Vec<TranscriptSource>,
    pub problems: Vec<String>,
}

pub fn find(inputs: &Inputs) -> Found {
    let mut files: Vec<(PathBuf, bool)> = Vec::new();
    for path in &inputs.paths {
        let is_named = !path.is_dir();
        let under = if is_named { vec![path.clone()] } else { files_under(path) };
        files.extend(under.into_iter().map(|path| (path, is_named)));
    }
    if inputs.history {
        files.extend(history_files().map(|path| (path, false)));
        // The ledgers that `gov prune` has moved there.
        let pruned = inputs.archive.iter().map(|archive| archive.folder.join("sessions"));
        let pruned = pruned.flat_map(|folder| entries_in(&folder, |name| name.ends_with(".jsonl")));
        files.extend(pruned.map(|path| (path, false)));
    }
    let look = |(path, is_named): (PathBuf, bool)| {
        let expected = is_named || detect::is_named_as_transcript(&path);
        let contents = (expected || may_hold_records(&path)).then(|| detect::recognise(&path));
        Some((contents?, path, is_named, expected))
    };
    let (mut found, mut named) = (Found::default(), Vec::new());
    let looked: Vec<_> = files.into_par_iter().filter_map(look).collect();
    for (contents, path, is_named, expected) in looked {
        match contents {
            Ok(Contents::Ledger) => found.ledgers.push(path),
            Ok(Contents::Transcripts(sources)) => {
                named.extend(sources.first().filter(|_| is_named).cloned());
                found.sources.extend(sources);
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
    found.nearby = related(&named, Time::MIN_UTC);
    found.sources.extend(inputs.conversations.iter().flat_map(|named| named.0.iter().cloned()));
    found
}

fn history_files() -> impl Iterator<Item = PathBuf> {
    agents::ALL.into_iter().flat_map(|agent| (agent.info().transcripts.history)())
}

/// A conversation in an agent's own folders.
#[derive(Clone, Debug)]
pub struct ConversationSources(Vec<TranscriptSource>);

impl ConversationSources {
    /// Those whose id starts with `prefix`.
    pub fn starting(prefix: &str) -> Vec<Self> {
        let paths: Vec<PathBuf> = history_files().collect();
        let sources = paths.par_iter().flat_map_iter(|path| sources_in(path)).collect();
        // A listing numbers the segments of one conversation after a plus.
        let prefix = prefix.split('+').next().unwrap_or(prefix).to_lowercase();
        let fits = |it: &Conversation| it.id.to_lowercase().starts_with(&prefix);
        Conversation::group(sources).into_iter().filter(fits).map(|it| Self(it.sources)).collect()
    }
}

/// Whether a file in a folder may be a ledger or transcript. True on a read error, so that it is reported.
fn may_hold_records(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
    let start = text::decode_lossy(&start);
    read.is_err() || ["{", "[", "SQLite"].iter().any(|it| start.trim_start().starts_with(it))
}

/// The transcripts in a file; none if it is no transcript.
pub fn sources_in(path: &Path) -> Vec<TranscriptSource> {
    match detect::recognise(path) {
        Ok(Contents::Transcripts(sources)) => sources,
        _ => Vec::new(),
    }
}

/// Other transcripts that may belong with `sources`, of those that have changed since `since`.
pub fn related(sources: &[TranscriptSource], since: Time) -> Vec<TranscriptSource> {
    // Some file systems round times down to two seconds.
    let is_old = |at: std::time::SystemTime| Time::from(at) + chrono::Duration::seconds(2) < since;
    let mut seen: HashSet<PathBuf> = sources.iter().map(|source| source.path.clone()).collect();
    let paths = sources.iter().flat_map(|source| (source.format.related)(source, since));
    let paths = paths.filter(|path| seen.insert(path.clone()));
    let recent = |path: &PathBuf| !storage::modified(path).is_some_and(is_old);
    paths.filter(recent).flat_map(|path| sources_in(&path)).collect()
}

/// Drops transcripts that were reached twice, by whatever spelling of their path.
pub fn dedup(sources: &mut Vec<TranscriptSource>) {
    let mut seen = HashSet::default();
    sources.retain(|TranscriptSource { head, bytes, changed_at, .. }| {
        seen.insert((head.actor.clone(), *bytes, *changed_at))
    });
}
