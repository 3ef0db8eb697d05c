//! opencode's SQLite database, in which each session is a conversation or a subagent.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};

use super::tools;
use crate::agents::files::{entries_in, file_url};
use crate::agents::json::{Index, Json};
use crate::agents::transcript::{
    CallEnd, EntryKind, Format, Head, ReadOptions, Transcript, TranscriptSource,
};
use crate::config;
use crate::ledger::Damage;
use crate::rule::event::{Actor, Call, Event};
use crate::rule::messages::refusal_in;
use crate::rule::record::Usage;
use crate::rule::step::{Time, fingerprint};

pub const FORMAT: Format = Format {
    history,
    recognise: |_, _| None,
    other_output: |record| {
        record.get("type").is("step_start").then_some("the output of `opencode run --format json`")
    },
    database: Some(list_sessions),
    related: |_, _| Vec::new(),
    read,
};

/// There is one database for each release channel that has been used.
fn history() -> Vec<PathBuf> {
    let Some(data) = config::xdg_folder("XDG_DATA_HOME", ".local/share") else { return Vec::new() };
    let folder = data.join("opencode");
    let mut files =
        entries_in(&folder, |name| name.starts_with("opencode") && name.ends_with(".db"));
    files.extend(
        std::env::var_os("OPENCODE_DB").map(|path| folder.join(path)).filter(|it| it.is_file()),
    );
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

fn list_sessions(path: &Path) -> rusqlite::Result<Option<Vec<(Head, Time)>>> {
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
    query(&mut out, source, options).map_err(io::Error::other)?;
    out.end_turn();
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
    let folder =
        database.query_row("SELECT directory FROM session WHERE id = ?", [id], |row| row.get(0));
    out.folder = folder.ok();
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

/// A prompt, or the replies that one message holds. Earlier versions put a whole turn's in one.
struct Message<'a> {
    info: Json<'a>,
    at: Time,
    replies: u32,
    prompt: Option<String>,
    endings: Vec<(Time, usize, CallEnd)>,
}

impl<'a> Message<'a> {
    fn new(info: Json<'a>, at: Time) -> Self {
        Self { info, at, replies: 0, prompt: None, endings: Vec::new() }
    }

    /// A fork gives its copies new ids, but keeps their times and counts.
    fn key(&self, out: &Transcript) -> u64 {
        let (times, tokens) = (self.info.get("time"), self.info.get("tokens"));
        let times = ["created", "completed"].map(|name| times.get(name).number());
        // Parallel subagents can be alike in all of that, and are never forked.
        let subagent = out.actors[0].parent.as_ref().map(|_| &out.actors[0].id);
        let counts = ["input", "output"].map(|name| tokens.get(name).count());
        fingerprint((times, counts, self.replies, subagent, &self.prompt, self.at))
    }

    fn part(&mut self, out: &mut Transcript, part: Json<'_>, options: ReadOptions<'_>) {
        match part.get("type").word() {
            b"text" if self.info.get("role").is("user") && !part.get("synthetic").is_true() => {
                self.prompt.get_or_insert_default().push_str(&part.get("text").text());
            }
            b"tool" => self.tool(out, part, options),
            b"step-finish" => self.reply(out, part.get("tokens")),
            _ => {}
        }
    }

    fn tool(&mut self, out: &mut Transcript, part: Json<'_>, options: ReadOptions<'_>) {
        let (state, tool) = (part.get("state"), part.get("tool").string().unwrap_or_default());
        let (times, error) = (state.get("time"), state.get("error").text());
        // The model is still writing its arguments.
        if state.get("status").is("pending") {
            return;
        }
        let action = tools::action(&tool, options.input(state.get("input")));
        let plan_mode = self.info.get("agent").or(self.info.get("mode")).is("plan");
        let call = Call { plan_mode, ..Call::new(part.get("callID").string(), tool, action) };
        let at = times.get("start").time().unwrap_or(self.at);
        let index = out.event(at, self.key(out), Event::Call(call));
        let ending = match refusal_in(&error) {
            Some(refusal) => CallEnd::Refused(refusal),
            None if tools::is_denial(&error) => CallEnd::Denied,
            None => CallEnd::Ran(None),
        };
        if !state.get("status").is("running") {
            self.endings.push((times.get("end").time().unwrap_or(at), index, ending));
        }
    }

    fn end_calls(&mut self, out: &mut Transcript) {
        self.endings.sort_by_key(|(at, ..)| *at);
        self.endings.drain(..).for_each(|(at, index, ending)| out.end(at, index, ending));
    }

    fn reply(&mut self, out: &mut Transcript, tokens: Json<'_>) {
        let key = self.key(out);
        let first_call = self.endings.first().map(|(_, index, _)| out.entries[*index].at);
        let at = first_call.or(self.info.get("time").get("completed").time()).unwrap_or(self.at);
        if let Some(usage) = usage(tokens, self.info.get("modelID").string()) {
            out.add(at, 0, key, EntryKind::Reply(usage));
        }
        self.end_calls(out);
        self.replies += 1;
    }

    fn finish(mut self, out: &mut Transcript) {
        if self.info.get("role").is("assistant") && self.replies == 0 {
            let tokens = self.info.get("tokens");
            self.reply(out, tokens);
        }
        self.end_calls(out);
        let key = self.key(out);
        // A subagent's prompt comes from its parent.
        if let Some(prompt) = self.prompt.filter(|_| out.actors[0].parent.is_none()) {
            out.end_turn();
            out.event(self.at, key, Event::Prompt(prompt));
        }
    }
}

/// `input` leaves out the cache. `output` leaves out `reasoning`, though earlier versions had it in.
fn usage(tokens: Json<'_>, model: Option<String>) -> Option<Usage> {
    let [input, output, reasoning, total] =
        ["input", "output", "reasoning", "total"].map(|it| tokens.get(it).count());
    let [cache_read, cache_write] =
        ["read", "write"].map(|name| tokens.get("cache").get(name).count());
    let sum = input + output + cache_read + cache_write;
    let output = if total == sum && reasoning <= output { output } else { output + reasoning };
    // A request that failed, or is under way, has only zeros.
    (sum > 0).then(|| Usage {
        model,
        input,
        cache_read,
        cache_write,
        output,
        reasoning: Some(reasoning),
        ..Usage::default()
    })
}
