//! Lists files, and tells what each holds.

use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::{FORMATS, Format, Head, Json, Thread, opencode, scan};
use crate::ledger::{Damage, Ledger};

/// Records that are looked at to tell a file's format.
const RECORDS_TO_RECOGNISE: usize = 200;

/// What a file turns out to hold.
#[derive(Debug)]
pub enum Contents {
    Ledger,
    Threads(Vec<Thread>),
    Empty,
    /// Words for what it is instead, which follow its name.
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
        return opencode::transcript::recognise_database(path);
    } else if [&b"\x1f\x8b"[..], b"\x28\xb5\x2f\xfd", b"PK\x03\x04"]
        .iter()
        .any(|it| start.starts_with(it))
    {
        return Ok(Contents::Unknown("is compressed. Unpack it first".into()));
    }
    let (mut known, mut other, mut records) = (None::<(&Format, Head)>, None, 0);
    let damage = scan(path, None, |record| {
        records += 1;
        other = other.or_else(|| other_format(record));
        let formats = FORMATS.iter().filter(|_| other.is_none());
        let mut heads = formats.filter_map(|it| Some((*it, (it.recognise)(record, path)?)));
        known = heads.next().or(known.take());
        let dated = known.as_ref().is_some_and(|(_, head)| head.started_at.is_some());
        let enough = dated || other.is_some() || records == RECORDS_TO_RECOGNISE;
        if enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    const KNOWN: &str = "gov reads its own ledgers, and the transcripts of Claude Code, Codex, \
                         Gemini CLI and opencode";
    Ok(match (known, other, damage.first()) {
        (Some((format, head)), ..) => {
            let (bytes, changed_at) = (found.len(), found.modified()?.into());
            Contents::Threads(vec![Thread { format, path: path.into(), head, bytes, changed_at }])
        }
        (_, Some(other), _) => Contents::Unknown(format!("is {other}, an unknown format: {KNOWN}")),
        (.., None) if records == 0 && found.len() < 512 && start.trim_ascii().is_empty() => {
            Contents::Empty
        }
        (.., Some(Damage { line, cause, .. })) if records == 0 => Contents::Unknown(format!(
            "is of an unknown format, or damaged at line {line}: {cause}. {KNOWN}"
        )),
        _ => Contents::Unknown(format!("is of an unknown format: {KNOWN}")),
    })
}

/// Names the formats that people are likely to try.
fn other_format(record: Json<'_>) -> Option<&'static str> {
    match record.get("type").word() {
        b"session.start" => Some("a Copilot CLI transcript"),
        b"thread.started" => Some("the output of `codex exec --json`"),
        b"init" if record.get("session_id").exists() => Some("Gemini CLI's stream-json output"),
        b"step_start" => Some("the output of `opencode run --format json`"),
        _ => None,
    }
}

/// Every file at or under `path`, in order of name. A folder that cannot be listed stands for its
/// files, so that trying to read it tells why. Links to folders below `path` are followed once.
pub fn files_under(path: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![(path.to_owned(), false)]);
    while let Some((folder, linked)) = folders.pop() {
        let Ok(entries) = folder.read_dir() else {
            files.extend(folder.exists().then_some(folder));
            continue;
        };
        for entry in entries.flatten().filter(|entry| entry.file_name() != ".git") {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_file() || kind.is_symlink() && path.is_file() {
                files.push(path);
            } else if kind.is_dir() || !linked && path.is_dir() {
                folders.push((path, linked || kind.is_symlink()));
            }
        }
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    files
}

/// The entries of a folder whose names `fit`.
pub fn entries_in(folder: &Path, fit: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(&fit))
        .map(|it| it.path())
        .collect()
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

/// A file's name without its extension.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
