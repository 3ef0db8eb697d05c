//! opencode's SQLite database, in which each session is a conversation or a subagent.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::export;
use super::message::{Message, title};
use crate::agents::files::{entries_in, file_url};
use crate::agents::transcript::{Format, Head, ReadOptions, Transcript, TranscriptSource};
use crate::config;
use crate::json::Index;
use crate::ledger::Damage;
use crate::rule::event::Actor;
use crate::rule::step::Time;

pub const FORMAT: Format = Format {
    history: || history("opencode", "OPENCODE_DB"),
    recognise: export::recognise,
    other_output: |record| {
        record.get("type").is("step_start").then_some("the output of `opencode run --format json`")
    },
    is_interrupt: None,
    database: Some(list_sessions),
    related: |_, _| Vec::new(),
    read,
};

/// There is one database for each release channel that has been used.
pub fn history(agent: &str, variable: &str) -> Vec<PathBuf> {
    let Some(data) = config::xdg_folder("XDG_DATA_HOME", ".local/share") else { return Vec::new() };
    let folder = data.join(agent);
    let mut files = entries_in(&folder, |name| name.starts_with(agent) && name.ends_with(".db"));
    files
        .extend(std::env::var_os(variable).map(|path| folder.join(path)).filter(|it| it.is_file()));
    files
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let path = std::path::absolute(path).unwrap_or(path.into());
    let database = Connection::open_with_flags(&path, flags)?;
    match database.query_row("PRAGMA schema_version", [], |_| Ok(())) {
        // In a folder that cannot be written to, SQLite cannot make the index for its log. With no log, none is needed.
        Err(_) if !Path::new(&format!("{}-wal", path.display())).exists() => {
            let url = format!("{}?immutable=1", file_url(&path));
            Connection::open_with_flags(url, flags | OpenFlags::SQLITE_OPEN_URI)
        }
        checked => checked.map(|()| database),
    }
}

pub fn list_sessions(path: &Path) -> rusqlite::Result<Option<Vec<(Head, Time)>>> {
    const TABLES: &str =
        "SELECT count(*) FROM sqlite_master WHERE name IN ('session', 'message', 'part')";
    const SESSIONS: &str = "SELECT id, parent_id, time_created, time_updated FROM session";
    let database = open(path)?;
    if database.query_row(TABLES, [], |row| row.get::<_, u32>(0))? < 3 {
        return Ok(None);
    }
    let mut sessions = database.prepare(SESSIONS)?;
    let sessions = sessions.query_map([], |row| {
        let actor = Actor { id: row.get(0)?, parent: row.get(1)? };
        Ok((Head { actor, started_at: time(row.get(2)?) }, time(row.get(3)?).unwrap_or_default()))
    })?;
    sessions.collect::<rusqlite::Result<_>>().map(Some)
}

fn time(ms: i64) -> Option<Time> {
    Time::from_timestamp_millis(ms).filter(|_| (0..1 << 47).contains(&ms))
}

fn read(source: &TranscriptSource, options: ReadOptions<'_>) -> io::Result<Transcript> {
    let mut out = Transcript::of(source);
    match query(&mut out, source, options) {
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => {
            export::read(&mut out, source, options)?;
        }
        queried => queried.map_err(io::Error::other)?,
    }
    out.end_turn();
    out.title_from_prompt();
    Ok(out)
}

fn query(
    out: &mut Transcript,
    source: &TranscriptSource,
    options: ReadOptions<'_>,
) -> rusqlite::Result<()> {
    const MESSAGES: &str = "SELECT id, time_created, data, rowid FROM message \
                            WHERE session_id = ? AND time_created >= ? ORDER BY time_created, id";
    const PARTS: &str = "SELECT data, rowid FROM part WHERE message_id = ? ORDER BY id";
    let (database, id) = (open(&source.path)?, &source.head.actor.id);
    let column = |name: &str| {
        let query = format!("SELECT {name} FROM session WHERE id = ?");
        database.query_row(&query, [id], |row| row.get(0)).ok()
    };
    (out.folder, out.title) = (column("directory"), title(column("title")));
    let (mut messages, mut parts) = (database.prepare(MESSAGES)?, database.prepare(PARTS)?);
    let (mut message_index, mut part_index) = (Index::default(), Index::default());
    let damaged = |table: &str, row: i64| Damage {
        path: source.path.clone(),
        line: row.unsigned_abs(),
        cause: format!("that row of the table `{table}` is not JSON"),
    };
    let mut rows =
        messages.query((id, options.since.map_or(0, |since| since.timestamp_millis())))?;
    while let Some(row) = rows.next()? {
        let Ok((info, _)) = message_index.parse(row.get_ref(2)?.as_bytes()?, 0) else {
            out.damage.push(damaged("message", row.get(3)?));
            continue;
        };
        let created_at = info.get("time").get("created").time().or(time(row.get(1)?));
        let mut message = Message::new(info, created_at.unwrap_or(source.changed_at));
        let mut rows = parts.query([row.get::<_, String>(0)?])?;
        while let Some(row) = rows.next()? {
            match part_index.parse(row.get_ref(0)?.as_bytes()?, 0) {
                Ok((part, _)) => message.part(out, part, options),
                Err(_) => out.damage.push(damaged("part", row.get(1)?)),
            }
        }
        message.finish(out);
    }
    const NEWER: &str = "SELECT 1 FROM session_message WHERE session_id = ? AND type = 'assistant'";
    if out.entries.is_empty() && database.query_row(NEWER, [id], |_| Ok(())).is_ok() {
        out.gap =
            Some("opencode keeps this session in the table `session_message`, an unknown format");
    }
    Ok(())
}
