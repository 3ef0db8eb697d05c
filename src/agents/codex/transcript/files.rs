//! Where Codex keeps rollout files, and how one is recognised.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use chrono::Days;
use foldhash::HashMap;

use crate::agents::codex::home::home;
use crate::agents::files::{entries_in, files_under, stem};
use crate::agents::scan;
use crate::agents::transcript::{Head, TranscriptSource};
use crate::json::Json;
use crate::rule::event::Actor;
use crate::rule::step::Time;

pub fn history() -> Vec<PathBuf> {
    let under =
        |home: PathBuf| ["sessions", "archived_sessions"].map(|it| files_under(&home.join(it)));
    home().map(under).unwrap_or_default().concat()
}

/// The name that Codex or the user gave a thread on this machine. The last in the index counts.
pub fn thread_name(id: &str) -> Option<String> {
    static NAMES: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
        let mut names = HashMap::default();
        let add = |entry: Json<'_>| {
            names.extend(entry.get("id").string().zip(entry.get("thread_name").string()));
            ControlFlow::Continue(())
        };
        // There is no index until a thread is named.
        let _ = home().map(|home| scan(&home.join("session_index.jsonl"), None, add));
        names
    });
    NAMES.get(id).cloned()
}

pub fn recognise(record: Json<'_>, path: &Path) -> Option<Head> {
    let (meta, at) = (record.get("payload"), record.get("timestamp").time());
    let named = || {
        let name = stem(path);
        name.get(name.len().saturating_sub(36)..).map(String::from).unwrap_or(name)
    };
    let actor = match record.get("type").word() {
        b"session_meta" => {
            Actor { id: meta.get("id").string().unwrap_or_else(named), parent: parent(meta) }
        }
        // The first line is lost.
        b"response_item" | b"event_msg" | b"turn_context" | b"token_usage_record" => {
            Actor::root(named())
        }
        _ => return None,
    };
    meta.exists().then_some(Head { actor, started_at: at })
}

/// The thread that started this one, if this is a subagent. A fork that a person made has none.
pub fn parent(meta: Json<'_>) -> Option<String> {
    let source = meta.get("source").get("subagent");
    let named = source.get("thread_spawn").get("parent_thread_id").or(meta.get("parent_thread_id"));
    let is_subagent = source.exists() || meta.get("thread_source").is("subagent");
    let other = |key| meta.get(key).string().filter(|id| is_subagent && !meta.get("id").is(id));
    named.string().or_else(|| other("forked_from_id")).or_else(|| other("session_id"))
}

/// A subagent's file is filed under the local day on which it started, as any other.
pub fn related(source: &TranscriptSource, since: Time) -> Vec<PathBuf> {
    let folder = source.path.parent().unwrap_or(Path::new(""));
    let rollouts = |folder: &Path| entries_in(folder, |name| name.starts_with("rollout-"));
    let mut files = rollouts(folder);
    if let Some(sessions) = folder.ancestors().nth(3).filter(|it| it.ends_with("sessions")) {
        let first = since.max(source.head.started_at.unwrap_or(source.changed_at)).date_naive();
        let last = source.changed_at.date_naive() + Days::new(1);
        let days = (first - Days::new(1)).iter_days().take_while(|day| *day <= last);
        files.extend(
            days.flat_map(|day| rollouts(&sessions.join(day.format("%Y/%m/%d").to_string()))),
        );
    }
    files
}
