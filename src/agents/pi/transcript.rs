//! pi's session files: a header, and then an entry a line. A fork starts with a copy of its origin's entries.

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::{args, tools};
use crate::agents::files::{files_under, stem};
use crate::agents::scan;
use crate::agents::transcript::key::key_of;
use crate::agents::transcript::{
    CallEnd, EntryKind, Format, Head, ReadOptions, Transcript, TranscriptSource, has_null,
    is_too_few,
};
use crate::json::Json;
use crate::rule::event::{Actor, Event};
use crate::rule::messages::{is_sent_back, refusal_in};
use crate::rule::record::Usage;
use crate::rule::step::Time;

pub const FORMAT: Format = Format {
    history,
    recognise,
    other_output: |_| None,
    is_interrupt: None,
    database: None,
    related: |_, _| Vec::new(),
    read,
};

fn history() -> Vec<PathBuf> {
    let mut files = args::sessions().map(|folder| files_under(&folder)).unwrap_or_default();
    files.retain(|path| path.extension().is_some_and(|it| it == "jsonl") && !is_other_log(path));
    files
}

/// Extensions keep logs of their own among the sessions. Those are not named `TIME_ID`, and have no header.
fn is_other_log(path: &Path) -> bool {
    let name = stem(path);
    if name.starts_with(|first: char| first.is_ascii_digit()) && name.contains("Z_") {
        return false;
    }
    let mut is_session = false;
    let read = scan(path, None, |first| {
        is_session = recognise(first, path).is_some();
        ControlFlow::Break(())
    });
    read.is_ok() && !is_session
}

fn recognise(record: Json<'_>, _path: &Path) -> Option<Head> {
    let is_header = record.get("type").is("session") && record.get("cwd").exists();
    let id = record.get("id").string().filter(|_| is_header)?;
    Some(Head { actor: Actor::root(&id), started_at: record.get("timestamp").time() })
}

struct Reader<'a> {
    out: Transcript,
    options: ReadOptions<'a>,
    /// The index of each call that has not ended, by its id.
    open: HashMap<String, usize>,
    /// How many of the prompts to come were sent by an extension.
    automatic: u32,
    /// The model has ended its turn, and no person has spoken since.
    has_stopped: bool,
}

fn read(source: &TranscriptSource, options: ReadOptions<'_>) -> io::Result<Transcript> {
    let mut reader = Reader {
        out: Transcript::of(source),
        options,
        open: HashMap::default(),
        automatic: 0,
        has_stopped: false,
    };
    let damage = scan(&source.path, None, |entry| {
        reader.entry(entry, entry.get("timestamp").time().unwrap_or(source.changed_at));
        ControlFlow::Continue(())
    })?;
    let mut out = Transcript { damage, ..reader.out };
    out.end_turn();
    out.title_from_prompt();
    Ok(out)
}

impl Reader<'_> {
    fn entry(&mut self, entry: Json<'_>, at: Time) {
        let (key, message) = (key_of((entry.get("id").word(), at)), entry.get("message"));
        if message.get("role").is("assistant")
            && std::mem::replace(&mut self.has_stopped, message.get("stopReason").is("stop"))
        {
            self.out.go_on(at, key, "");
        }
        // Beside a reply, a compaction, a tool or an extension may have spent tokens.
        let spender = message.or(entry);
        if let Some(usage) = usage(spender) {
            self.out.add(at, 0, key, EntryKind::Reply(usage));
        }
        match message.get("role").or(entry.get("type")).word() {
            b"session" => self.out.folder = entry.get("cwd").string(),
            b"session_info" => self.out.title = entry.get("name").string(),
            b"compaction" => drop(self.out.event(at, key, Event::Compaction)),
            b"agent_start" => {
                self.out.gap =
                    Some("it is the output of `pi --mode json`. Give gov the session's own file")
            }
            b"custom" if entry.get("customType").is("gov-next-prompt-is-automatic") => {
                self.automatic += 1
            }
            role @ (b"user" | b"custom" | b"custom_message")
                if self.automatic > 0 || role != b"user" =>
            {
                self.automatic -= u32::from(role == b"user");
                self.has_stopped &= !is_sent_back(&spender.get("content").text());
            }
            b"user" => {
                let content = message.get("content");
                let text = content
                    .string()
                    .unwrap_or_else(|| content.items().map(|it| it.get("text").text()).collect());
                self.has_stopped = false;
                self.out.end_turn();
                self.out.event(at, key, Event::Prompt(text));
            }
            b"assistant" => self.reply(message, at, key),
            b"toolResult" => self.result(message, at),
            _ => {}
        }
    }

    fn reply(&mut self, message: Json<'_>, at: Time, key: u64) {
        // The calls of a reply that broke off are not run.
        match message.get("stopReason").word() {
            b"aborted" => return self.out.interrupt(at, key),
            // A request that failed is no stall.
            b"error" => {
                self.out.event(at, key, Event::Report);
                return;
            }
            _ => {}
        }
        for block in message.get("content").items().filter(|it| it.get("type").is("toolCall")) {
            let index = self.call(block, at, key);
            self.open.insert(block.get("id").text(), index);
        }
    }

    fn call(&mut self, block: Json<'_>, at: Time, key: u64) -> usize {
        let input = self.options.input(block.get("arguments"));
        let call = tools::new_call(block.get("id").string(), &block.get("name").text(), input);
        self.out.event(at, key, Event::Call(call))
    }

    fn result(&mut self, message: Json<'_>, at: Time) {
        let Some(index) = self.open.remove(&message.get("toolCallId").text()) else { return };
        let (made_at, key) = (self.out.entries[index].at, self.out.entries[index].key);
        // A script's calls are listed with its result, and without their own.
        let nested = message.get("nestedCalls");
        for call in nested.get("calls").items() {
            let index = self.call(call, made_at, key);
            let refusal = refusal_in(&call.get("error").text());
            self.out.end(at, index, refusal.map_or(CallEnd::Ran(None), CallEnd::Refused));
        }
        if nested.get("complete").raw() == "false" {
            self.out.gap = Some("pi did not record every call of a script");
        }
        self.out.end(at, index, tools::end(&message.get("toolName").text(), message));
    }
}

/// `input` leaves out the cache, and `output` includes reasoning.
fn usage(spender: Json<'_>) -> Option<Usage> {
    let tokens = spender.get("usage");
    let [input, output, cache_read, cache_write, cache_write_1h] =
        ["input", "output", "cacheRead", "cacheWrite", "cacheWrite1h"]
            .map(|it| tokens.get(it).count());
    let size = |block: Json<'_>| block.get("text").or(block.get("arguments")).bytes().len();
    let written = spender.get("content").items().filter(|_| spender.get("role").is("assistant"));
    // A request that failed has only zeros.
    (input + output + cache_read + cache_write > 0).then(|| Usage {
        model: spender.get("responseModel").or(spender.get("model")).string(),
        input,
        cache_read,
        cache_write,
        cache_write_1h,
        output,
        reasoning: tokens.get("reasoning").known_count(),
        cost_usd: tokens.get("cost").get("total").dollars(),
        partial: has_null(tokens, &["input", "output", "cacheRead", "cacheWrite"])
            || is_too_few(output, written.map(size).sum()),
        ..Usage::default()
    })
}
