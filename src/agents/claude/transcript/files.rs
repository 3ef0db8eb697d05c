//! Where Claude Code keeps transcripts, and how one is recognised.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::agents::files::{entries_in, files_under, stem};
use crate::agents::transcript::{Head, TranscriptSource};
use crate::config;
use crate::json::Json;
use crate::rule::event::Actor;
use crate::rule::step::Time;

pub fn history() -> Vec<PathBuf> {
    let homes: Vec<PathBuf> = match config::path_variable("CLAUDE_CONFIG_DIR") {
        // People who keep several set it to a list, as ccusage allows.
        Some(home) if !home.exists() => {
            let list = std::env::var("CLAUDE_CONFIG_DIR").unwrap_or_default();
            list.split(',').map(|home| home.trim().into()).collect()
        }
        Some(home) => vec![home],
        None => {
            let xdg = config::xdg_folder("XDG_CONFIG_HOME", ".config").map(|it| it.join("claude"));
            config::home().map(|home| home.join(".claude")).into_iter().chain(xdg).collect()
        }
    };
    let mut files: Vec<_> =
        homes.iter().flat_map(|home| files_under(&home.join("projects"))).collect();
    // Memory notes, long tool results and the like lie between them.
    files.retain(|path| path.extension().is_none_or(|extension| extension == "jsonl"));
    files.retain(|path| !is_journal(path));
    files
}

/// A Workflow keeps its own notes beside the transcripts of its subagents.
fn is_journal(path: &Path) -> bool {
    path.ends_with("journal.jsonl")
}

pub fn recognise(record: Json<'_>, path: &Path) -> Option<Head> {
    let (kind, in_stream) = (record.get("type"), record.get("session_id").string());
    let at = record.get("timestamp").or(record.get("written_at")).time();
    let is_message =
        matches!(kind.word(), b"user" | b"assistant") && record.get("message").exists();
    if let Some(id) = in_stream.filter(|_| is_message || kind.is("system") || kind.is("result")) {
        return Some(Head { actor: Actor::root(id), started_at: at });
    }
    let session = record.get("sessionId").string().filter(|_| kind.exists());
    let has_no_session = matches!(kind.word(), b"summary" | b"file-history-snapshot")
        || is_message && record.get("message").get("usage").get("input_tokens").exists();
    // Qwen Code's records are alike, but for what they hold.
    let is_foreign =
        record.get("message").get("parts").exists() || record.get("systemPayload").exists();
    if session.is_none() && !has_no_session || is_foreign {
        return None;
    }
    let subagent = record.get("agentId").string().filter(|_| record.get("isSidechain").is_true());
    let name = stem(path);
    let actor = match (session, subagent.or_else(|| name.strip_prefix("agent-").map(String::from)))
    {
        (Some(session), Some(subagent)) => Actor::child(subagent, session),
        // Lines that were copied from an earlier conversation may keep its id.
        (Some(session), None) if name != session => {
            Actor::root(last_session(path).unwrap_or(session))
        }
        _ => Actor::root(name),
    };
    Some(Head { actor, started_at: at })
}

fn last_session(path: &Path) -> Option<String> {
    const KEY: &[u8] = b"\"sessionId\":\"";
    let file = File::open(path).ok()?;
    let size = file.metadata().ok()?.len();
    let mut tail = vec![0; size.min(1 << 16) as usize];
    let offset = size - tail.len() as u64;
    file.read_exact_at(&mut tail, offset).ok()?;
    let ids = memchr::memmem::rfind_iter(&tail, KEY).map(|at| &tail[at + KEY.len()..]);
    let id = ids.filter_map(|rest| Some(&rest[..memchr::memchr(b'"', rest)?])).next()?;
    String::from_utf8(id.into()).ok().filter(|id| !id.is_empty())
}

pub fn related(source: &TranscriptSource, _since: Time) -> Vec<PathBuf> {
    let mut files = files_under(&source.path.with_extension("").join("subagents"));
    // Earlier versions kept every conversation's subagents in the project's folder.
    let folder = source.path.parent().unwrap_or(Path::new(""));
    files.extend(entries_in(folder, |name| name.starts_with("agent-")));
    files.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    files.retain(|path| !is_journal(path));
    files
}
