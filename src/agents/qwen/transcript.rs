//! Qwen Code's chat files: records in Claude Code's manner, around messages in Gemini's. A subagent has its own file.

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::{results, settings, tools};
use crate::agents::files::{entries_in, read_settings};
use crate::agents::outputs::Reads;
use crate::agents::scan;
use crate::agents::transcript::key::key_of;
use crate::agents::transcript::{
    CallEnd, EntryKind, Format, Head, ReadOptions, Transcript, TranscriptSource, has_null,
};
use crate::json::Json;
use crate::rule::event::{Actor, Event};
use crate::rule::record::Usage;
use crate::rule::step::Time;

pub const FORMAT: Format =
    Format { history, recognise, other_output, is_interrupt: None, database: None, related, read };

/// The names of the input, its cached part, the output, its reasoning and the total.
type Names = [&'static str; 5];
const IN_REPLY: Names = [
    "promptTokenCount",
    "cachedContentTokenCount",
    "candidatesTokenCount",
    "thoughtsTokenCount",
    "totalTokenCount",
];
const IN_TELEMETRY: Names = [
    "input_token_count",
    "cached_content_token_count",
    "output_token_count",
    "thoughts_token_count",
    "total_token_count",
];
/// How many requests may come between one's telemetry and its reply.
const REQUESTS_KEPT: usize = 16;

fn transcripts_in(folder: &Path) -> Vec<PathBuf> {
    // Other files beside them have a second extension.
    entries_in(folder, |name| name.strip_suffix(".jsonl").is_some_and(|it| !it.contains('.')))
}

fn history() -> Vec<PathBuf> {
    let projects = settings::runtime().map(|it| entries_in(&it.join("projects"), |_| true));
    let folders = |project: PathBuf| {
        let chats = [project.join("chats"), project.join("chats/archive")];
        chats.into_iter().chain(entries_in(&project.join("subagents"), |_| true))
    };
    projects.into_iter().flatten().flat_map(folders).flat_map(|it| transcripts_in(&it)).collect()
}

fn recognise(record: Json<'_>, _path: &Path) -> Option<Head> {
    let is_own =
        record.get("message").get("parts").exists() || record.get("systemPayload").exists();
    let session = record.get("sessionId").string().filter(|_| is_own)?;
    let actor = match record.get("agentId").string().filter(|_| record.get("isSidechain").is_true())
    {
        Some(id) => Actor::child(id, session),
        None => Actor::root(session),
    };
    Some(Head { actor, started_at: record.get("timestamp").time() })
}

/// It would otherwise pass for Claude Code's, whose tools have other names.
fn other_output(record: Json<'_>) -> Option<&'static str> {
    record.get("qwen_code_version").exists().then_some("Qwen Code's JSON output")
}

fn related(source: &TranscriptSource, _since: Time) -> Vec<PathBuf> {
    let project = source.path.ancestors().find(|it| it.ends_with("chats")).and_then(Path::parent);
    let (Some(project), id) = (project, &source.head.actor.id) else { return Vec::new() };
    if id.contains(['/', '.']) {
        Vec::new()
    } else {
        transcripts_in(&project.join("subagents").join(id))
    }
}

struct Reader<'a> {
    out: Transcript,
    options: ReadOptions<'a>,
    at: Time,
    /// The key of the current reply, and whether one is under way. A subagent's takes several records.
    reply: (u64, bool),
    replied_at: Time,
    /// The latest reply made no call, and nothing has prompted another. A hook's prompt is not recorded.
    has_stopped: bool,
    /// That of a subagent, whose records name none.
    model: Option<String>,
    /// The entries of the latest requests that telemetry has told of. Most come again with a reply.
    requests: Vec<usize>,
    open: HashMap<String, usize>,
    reads: Reads,
}

fn read(source: &TranscriptSource, options: ReadOptions<'_>) -> io::Result<Transcript> {
    let is_subagent = source.head.actor.parent.is_some();
    let about = is_subagent.then(|| read_settings(&source.path.with_extension("meta.json")));
    let mut reader = Reader {
        out: Transcript::of(source),
        options,
        at: source.head.started_at.unwrap_or(source.changed_at),
        reply: (0, false),
        replied_at: Time::MIN_UTC,
        has_stopped: false,
        model: about.and_then(|it| it["persistedCliFlags"]["model"].as_str().map(String::from)),
        requests: Vec::new(),
        open: HashMap::default(),
        reads: Reads::default(),
    };
    reader.out.damage = scan(&source.path, options.since, |record| {
        reader.record(record);
        ControlFlow::Continue(())
    })?;
    // A reply that is yet to be written would take the place of its telemetry.
    let awaited = reader.requests.iter().map(|&request| &reader.out.entries[request]);
    let awaited = awaited.filter(|request| request.at > reader.replied_at);
    reader.out.unsettled = awaited.map(|request| request.key).collect();
    reader.out.end_turn();
    reader.out.title_from_prompt();
    Ok(reader.out)
}

impl Reader<'_> {
    fn record(&mut self, record: Json<'_>) {
        self.at = record.get("timestamp").time().unwrap_or(self.at);
        let (at, key) = (self.at, key_of((record.get("uuid").word(), self.at)));
        let (payload, parts) = (record.get("systemPayload"), record.get("message").get("parts"));
        if self.out.folder.is_none() {
            self.out.folder = record.get("cwd").string();
        }
        self.out.on_branch(at, 0, record.get("gitBranch"));
        self.has_stopped &= !record.get("type").is("user");
        match (record.get("type").word(), record.get("subtype").word()) {
            (b"assistant", _) => self.reply(record, parts, key),
            (b"tool_result", _) => self.results(record.get("toolCallResult"), parts),
            // A subagent's prompts come from its parent.
            (b"user", _) if self.out.actors[0].parent.is_some() => self.reply.1 = false,
            (b"user", b"") => {
                let text = payload.get("displayText").string().unwrap_or_else(|| parts.text());
                self.out.end_turn();
                self.out.event(at, key, Event::Prompt(text));
            }
            (b"user", b"mid_turn_user_message") => {
                self.out.event(at, key, Event::Prompt(parts.text()));
            }
            (b"user", b"notification" | b"cron") => _ = self.out.event(at, key, Event::Report),
            (_, b"chat_compression") => _ = self.out.event(at, key, Event::Compaction),
            (_, b"custom_title") => self.out.title = payload.get("customTitle").string(),
            (_, b"ui_telemetry") => self.request(payload.get("uiEvent"), key),
            _ => {}
        }
    }

    /// Only telemetry has the requests that compress a conversation, or those of a subagent with no file.
    fn request(&mut self, event: Json<'_>, key: u64) {
        let is_response = event.get("event.name").is("qwen-code.api_response");
        let model = || event.get("model").string();
        let Some(usage) = is_response.then(|| usage(event, IN_TELEMETRY, model())).flatten() else {
            return;
        };
        let actors = &mut self.out.actors;
        let actor = event.get("subagent_id").string().map_or(0, |id| {
            actors.iter().rposition(|actor| actor.id == id).unwrap_or_else(|| {
                actors.push(Actor::child(id, actors[0].id.clone()));
                actors.len() - 1
            })
        });
        let entry = self.out.add(self.at, actor, key, EntryKind::Reply(usage));
        self.requests.extend((actor == 0).then_some(entry));
        self.requests.drain(..self.requests.len().saturating_sub(REQUESTS_KEPT));
    }

    fn reply(&mut self, record: Json<'_>, parts: Json<'_>, key: u64) {
        let is_last = parts.items().all(|part| !part.get("functionCall").exists());
        if std::mem::replace(&mut self.has_stopped, is_last) {
            self.out.go_on(self.at, key, "");
        }
        let model = record.get("model").string().or_else(|| self.model.clone());
        let usage = usage(record.get("usageMetadata"), IN_REPLY, model);
        if usage.is_some() || !self.reply.1 {
            self.reply = (key, true);
        }
        let (at, key) = (self.at, self.reply.0);
        self.replied_at = at;
        let counts = |it: &Usage| (it.input, it.cache_read, it.output);
        let is_same = |entry: &usize| match (&self.out.entries[*entry].kind, &usage) {
            (EntryKind::Reply(told), Some(usage)) => counts(told) == counts(usage),
            _ => false,
        };
        if let Some(told) = self.requests.iter().rposition(is_same) {
            self.out.discard(self.requests.remove(told));
        }
        self.out.add(at, 0, key, usage.map_or(EntryKind::Activity, EntryKind::Reply));
        for called in parts.items().map(|part| part.get("functionCall")).filter(|it| it.exists()) {
            let (id, input) = (called.get("id").text(), self.options.input(called.get("args")));
            let tool = called.get("name").text();
            let mut call = tools::call(id.clone(), tool, input, self.out.folder.as_deref());
            call.plan_mode = self.out.plan_mode;
            self.open.insert(id, self.out.event(at, key, Event::Call(call)));
        }
    }

    fn results(&mut self, about: Json<'_>, parts: Json<'_>) {
        self.reply.1 = false;
        for answer in parts.items().map(|part| part.get("functionResponse")) {
            let Some(index) = self.open.remove(&answer.get("id").text()) else { continue };
            let Some(call) = self.out.call_at(index) else { continue };
            let (output, error) =
                (answer.get("response").get("output"), answer.get("response").get("error"));
            let status = about.get("executionStatus");
            // A subagent's record does not say whether the call started.
            let may_not_have_run = status.is("not_started") || about.get("status").is("cancelled");
            let end = match results::rejection(&call.action, about.get("errorType"), error) {
                _ if !error.exists() => {
                    let (called, display) = ((&*call.tool, call.input), about.get("resultDisplay"));
                    CallEnd::Ran(Some(results::success(&mut self.reads, called, output, display)))
                }
                end @ CallEnd::Refused(_) if may_not_have_run || !status.exists() => end,
                end if may_not_have_run => end,
                _ => CallEnd::Ran(Some(results::failure(error))),
            };
            match (&*call.tool, output.word()) {
                ("enter_plan_mode", text) if !error.exists() => {
                    self.out.plan_mode = !text.starts_with(b"Plan mode was not entered");
                }
                ("exit_plan_mode", text) => {
                    self.out.plan_mode &= !text.starts_with(b"User approved")
                }
                _ => {}
            }
            self.out.end(self.at, index, end);
        }
    }
}

/// The input includes its cached part. Whether the output includes reasoning depends on the provider, but the
/// total does.
fn usage(tokens: Json<'_>, names: Names, model: Option<String>) -> Option<Usage> {
    let [input, cached, output, reasoning, total] = names.map(|name| tokens.get(name).count());
    let output = output.max(total.saturating_sub(input));
    (input + output > 0).then(|| Usage {
        model,
        input: input.saturating_sub(cached),
        cache_read: cached,
        output,
        reasoning: Some(reasoning.min(output)),
        partial: has_null(tokens, &[names[0], names[2]]),
        ..Usage::default()
    })
}
