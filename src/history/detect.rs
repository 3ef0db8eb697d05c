//! Detects the format of a file from its contents.

use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::Path;

use crate::agents::transcript::{Head, TranscriptSource};
use crate::agents::{self, Agent, scan};
use crate::json::Json;
use crate::ledger::{Damage, Ledger};

/// Records that are looked at to tell a file's format.
const RECORDS_TO_RECOGNISE: usize = 200;

/// What a file turns out to hold.
#[derive(Debug)]
pub enum Contents {
    Ledger,
    Transcripts(Vec<TranscriptSource>),
    Empty,
    /// What it is instead, as the rest of a sentence that starts with its path.
    Unknown(String),
}

/// Tells a file's format by what is in it.
pub fn recognise(path: &Path) -> io::Result<Contents> {
    let (mut file, mut start) = (File::open(path)?, Vec::with_capacity(512));
    let found = file.metadata()?;
    (&mut file).take(512).read_to_end(&mut start)?;
    if Ledger::recognises(&start) {
        return Ok(Contents::Ledger);
    } else if start.starts_with(b"SQLite format 3\0") {
        return recognise_database(path, found.len());
    } else if [&b"\x1f\x8b"[..], b"PK\x03\x04"].iter().any(|it| start.starts_with(it)) {
        return Ok(Contents::Unknown("is compressed. Unpack it first".into()));
    }
    let (mut known, mut other, mut records) = (None::<(&dyn Agent, Head)>, None, 0);
    let damage = scan(path, None, |record| {
        records += 1;
        other = other.or_else(|| other_format(record));
        let candidates = agents::ALL.iter().filter(|_| other.is_none());
        let mut heads = candidates
            .filter_map(|it| Some((*it, (it.info().transcripts.recognise)(record, path)?)));
        known = heads.next().or(known.take());
        let dated = known.as_ref().is_some_and(|(_, head)| head.started_at.is_some());
        let enough = dated || other.is_some() || records == RECORDS_TO_RECOGNISE;
        if enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let unknown = |what: String| {
        let titles = agents::listed(|info| info.title, "and");
        Contents::Unknown(format!(
            "is {what} gov reads its own ledgers, and the transcripts of {titles}"
        ))
    };
    Ok(match (known, other, damage.first()) {
        (Some((agent, head)), ..) => {
            let (bytes, changed_at) = (found.len(), found.modified()?.into());
            Contents::Transcripts(vec![agent.info().source(path, head, bytes, changed_at)])
        }
        (_, Some(other), _) => unknown(format!("{other}, an unknown format:")),
        (.., None) if records == 0 && found.len() < 512 && start.trim_ascii().is_empty() => {
            Contents::Empty
        }
        (.., Some(Damage { line, cause, .. })) if records == 0 => {
            unknown(format!("of an unknown format, or damaged at line {line}: {cause}."))
        }
        _ => unknown("of an unknown format:".into()),
    })
}

fn recognise_database(path: &Path, size: u64) -> io::Result<Contents> {
    let mut tried = Vec::new();
    // A fork is listed after its origin, which would take the fork's database for its own.
    for info in agents::ALL.iter().rev().map(|agent| agent.info()) {
        let Some(list) = info.transcripts.database else { continue };
        if let Some(found) = list(path).map_err(io::Error::other)? {
            // The size only paces the work, and a true one would take a scan of the database.
            let bytes = size / found.len().max(1) as u64;
            let sources = found.into_iter().map(|(head, at)| info.source(path, head, bytes, at));
            return Ok(Contents::Transcripts(sources.collect()));
        }
        tried.push(format!("{}'s", info.title));
    }
    let tried = tried.join(" or ");
    Ok(Contents::Unknown(format!("is an SQLite database of an unknown format, not {tried}")))
}

/// Names the unsupported formats that people are likely to try.
fn other_format(record: Json<'_>) -> Option<&'static str> {
    agents::ALL.iter().find_map(|agent| (agent.info().transcripts.other_output)(record))
}

/// Whether a file is named as a transcript is, so that not knowing its format is worth a message.
pub fn is_named_as_transcript(path: &Path) -> bool {
    // The agents keep these beside their transcripts.
    const OTHERS: [&str; 3] = ["history.jsonl", "journal.jsonl", "session_index.jsonl"];
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let endings = [".jsonl", ".ndjson", ".jsonl.zst", ".jsonl.gz"];
    endings.iter().any(|ending| name.ends_with(ending)) && !OTHERS.contains(&&*name)
        || name.starts_with("session-") && name.ends_with(".json")
}
