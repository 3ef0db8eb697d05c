//! Finds the read-only conversation that a new one goes on from: by a fork, or by `/clear` and its like.
//!
//! No agent tells a hook this directly, so the transcript, the agent's process and its command line do.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::agents::HookInput;
use crate::json::Document;
use crate::ledger::Store;
use crate::process::table::{self, Pid, ProcessId};
use crate::session::Session;
use crate::storage;

const LONGEST_LINE: u64 = 16 << 20;

/// The ids of the conversations that this one may go on from. Mostly there is none, or one.
pub fn parents(session: &Session, input: &HookInput) -> Vec<String> {
    let transcript = input.transcript.as_deref();
    let known = input.forked_from.clone().or_else(|| named_in(transcript?));
    match known.or_else(|| fs::read_to_string(process_file(session)?).ok()) {
        Some(parent) => vec![parent],
        None => transcript.map(|it| by_flags(&command_line(session), it)).unwrap_or_default(),
    }
}

/// The first line of a fork's transcript names its parent, in most agents.
fn named_in(transcript: &Path) -> Option<String> {
    let mut line = String::new();
    BufReader::new(File::open(transcript).ok()?.take(LONGEST_LINE)).read_line(&mut line).ok()?;
    let document = Document::parse(&line);
    let first = document.root();
    let id =
        first.get("forkedFrom").get("sessionId").or(first.get("payload").get("forked_from_id"));
    // pi gives the path of a file whose name ends with the id.
    let in_path = || {
        let path = first.get("parentSession").string()?;
        Some(path.strip_suffix(".jsonl")?.rsplit_once('_')?.1.to_owned())
    };
    id.string().or_else(in_path)
}

/// Claude Code writes the transcript of a `--fork-session` only later. Its parent's lies beside it, and
/// may be any of those if the person picked it from a list or by its title.
fn by_flags(argv: &[OsString], transcript: &Path) -> Vec<String> {
    let has = |flag: &str| argv.iter().any(|word| word == flag);
    let Some(folder) = transcript.parent().filter(|_| has("--fork-session")) else {
        return Vec::new();
    };
    let id = |path: &Path| Some(path.file_name()?.to_str()?.strip_suffix(".jsonl")?.to_owned());
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut beside: Vec<PathBuf> = paths.filter(|path| path != transcript).collect();
    beside.sort_by_cached_key(|path| storage::modified(path));
    let mut ids = Vec::from_iter(beside.iter().filter_map(|path| id(path)));
    let is_named = |id: &String| argv.iter().any(|word| word.to_string_lossy().contains(id));
    if ids.iter().any(is_named) {
        ids.retain(is_named);
    } else if has("--continue") || has("-c") {
        ids = Vec::from_iter(ids.pop());
    }
    ids
}

/// Under `gov run`, the agent's command line is the end of `gov`'s own.
fn command_line(session: &Session) -> Vec<OsString> {
    match session.state.process.and_then(|process| Pid::from_raw(process.pid)) {
        Some(agent) => table::command_line(agent),
        None => std::env::args_os().collect(),
    }
}

/// Notes the read-only conversation in which the agent's process last had a prompt, or that it was another.
pub fn note_latest(session: &Session, read_only: Option<&str>) {
    let Some((store, file)) = session.store.as_ref().zip(process_file(session)) else { return };
    let Some(conversation) = read_only else { return drop(fs::remove_file(file)) };
    forget_ended(store);
    if let Err(error) = storage::replace(&file, conversation.as_bytes()) {
        tracing::warn!(%error, "read-only will not hold through /clear");
    }
}

/// One process may serve several workspaces, as in an editor. A run needs no file: its phase is one.
fn process_file(session: &Session) -> Option<PathBuf> {
    let ProcessId { pid, started } = session.state.process?;
    let workspace = session.recorder.header.workspace.as_deref().unwrap_or_default();
    let name = format!("{pid}-{started}-{}", &blake3::hash(workspace.as_bytes()).to_hex()[..16]);
    Some(folder(session.store.as_ref()?).join(name))
}

fn folder(store: &Store) -> PathBuf {
    store.root().join("agents")
}

fn forget_ended(store: &Store) {
    let process = |name: &str| {
        let mut parts = name.split('-');
        Some(ProcessId { pid: parts.next()?.parse().ok()?, started: parts.next()?.parse().ok()? })
    };
    for entry in fs::read_dir(folder(store)).into_iter().flatten().flatten() {
        if entry.file_name().to_str().and_then(process).is_some_and(|it| !it.is_alive()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
