//! Claude Code's transcripts, and its `stream-json` output, whose messages have the same shape.

mod errors;
mod files;
mod line;
mod replies;
mod stream;
mod tokens;

use std::io;
use std::ops::ControlFlow;

use foldhash::HashMap;

use super::results::{self, Output, Results};
use super::tools;
use crate::agents::hook::prompts::Prompts;
use crate::agents::scan;
use crate::agents::tool_input::{ToolInput, title_from};
use crate::agents::transcript::key::key_of;
use crate::agents::transcript::{
    CallEnd, EntryKind, Format, ReadOptions, Transcript, TranscriptSource,
};
use crate::json::Json;
use crate::rule::event::{Action, Actor, Call, Event};
use crate::rule::record::Usage;
use crate::rule::step::{Time, fingerprint};
use line::Line;
use replies::Replies;
use stream::Stream;

/// The record of `/clear`, which opens the next conversation's transcript.
const CLEAR: &str = "<command-name>/clear<";

pub const FORMAT: Format = Format {
    history: files::history,
    recognise: files::recognise,
    other_output: |_| None,
    is_interrupt: None,
    database: None,
    related: files::related,
    read,
};

fn read(source: &TranscriptSource, options: ReadOptions<'_>) -> io::Result<Transcript> {
    let mut reader = Reader {
        out: Transcript::of(source),
        now: source.head.started_at.unwrap_or(source.changed_at),
        options,
        replies: Replies::default(),
        calls: HashMap::default(),
        subagents: HashMap::default(),
        prompts: Prompts::default(),
        results: Results::default(),
        has_custom_title: false,
        command: None,
        stream: Stream::default(),
    };
    reader.out.damage = scan(&source.path, options.since, |record| {
        // Marks that earlier records were skipped, so a later total covers more than is read here.
        if let Some(since) = options.since.filter(|_| reader.out.entries.is_empty())
            && let Some(at) = record.get("timestamp").time().filter(|at| *at < since)
        {
            reader.out.add(at, 0, key_of(at), EntryKind::Activity);
        }
        reader.record(record);
        ControlFlow::Continue(())
    })?;
    if reader.stream.awaits_result {
        reader.out.unknown_usage =
            Some("the output ends before its result, which alone counts the output tokens");
    }
    reader.out.end_turn();
    reader.replies.finish(&mut reader.out);
    Ok(reader.out)
}

struct Reader<'a> {
    options: ReadOptions<'a>,
    out: Transcript,
    /// The time of the latest record that had one.
    now: Time,
    replies: Replies,
    /// The entry of each open call by the fingerprint of its id.
    calls: HashMap<u64, usize>,
    subagents: HashMap<u64, usize>,
    prompts: Prompts,
    results: Results,
    has_custom_title: bool,
    /// A slash command that is a prompt unless Claude Code answers it itself.
    command: Option<usize>,
    stream: Stream,
}

impl Reader<'_> {
    fn record(&mut self, record: Json<'_>) {
        let line = Line::of(record);
        if line.mode.exists() {
            self.out.plan_mode = line.mode.is("plan");
        }
        match line.kind.word() {
            b"user" | b"assistant" => {
                if self.out.folder.is_none() {
                    self.out.folder = line.folder.string();
                }
                let is_subagent = self.out.actors[0].parent.is_some();
                let elsewhere = line.parent_call.exists() || line.sidechain && !is_subagent;
                let actor =
                    if elsewhere { self.subagent(line.agent.or(line.parent_call)) } else { 0 };
                self.message(line, actor);
            }
            // A subagent's messages are echoed here, which is all there is if its own file is gone.
            b"progress" if line.data.get("type").is("agent_progress") => {
                let actor = self.subagent(line.data.get("agentId"));
                self.message(Line::of(line.data.get("message")), actor);
            }
            b"attachment" => self.attachment(line),
            b"system" if record.get("subtype").is("init") => {
                let at = self.tick(line);
                self.stream.start_turn(&mut self.out, record, at, line.key());
            }
            b"system" if record.get("content").word().starts_with(b"<local-command-std") => {
                self.forget_command();
            }
            b"pr-link" => {
                if let Some(number) = record.get("prNumber").number() {
                    let name = format!("{}#{number}", record.get("prRepository").text());
                    self.out.name_pull_request(line.timestamp.time().unwrap_or(self.now), name);
                }
            }
            b"system" => {
                let is_report = self.stream.system(record);
                let is_compaction = record.get("subtype").is("compact_boundary");
                if is_report || is_compaction {
                    let event = if is_report { Event::Report } else { Event::Compaction };
                    let at = self.tick(line);
                    self.out.event(at, line.key(), event);
                }
            }
            kind @ (b"custom-title" | b"ai-title") => {
                let is_custom = kind == b"custom-title";
                if let Some(title) = record.get("customTitle").or(record.get("aiTitle")).string()
                    && (is_custom || !self.has_custom_title)
                {
                    (self.out.title, self.has_custom_title) = (Some(title), is_custom);
                }
            }
            b"result" => {
                let ended_at = self.stream.turn_ended_at(record).max(self.now);
                self.now = line.timestamp.time().unwrap_or(ended_at);
                let last_reply = self.replies.last();
                self.stream.has_side_work |= self.replies.has_advisors();
                let (models, running) =
                    self.stream.end_turn(&mut self.out, record, self.now, line.key(), last_reply);
                self.total(models, running);
            }
            b"stream_event" if record.get("event").get("type").is("message_delta") => {
                let key = key_of(record.get("api_message_id").word());
                self.replies.update(&mut self.out, self.now, key, record.get("event").get("usage"));
            }
            b"cost-state" => self.total(tokens::by_model(record.get("modelUsage")), true),
            _ => {}
        }
    }

    fn tick(&mut self, line: Line<'_>) -> Time {
        self.now = line.timestamp.time().unwrap_or(self.now);
        self.now
    }

    fn subagent(&mut self, id: Json<'_>) -> usize {
        self.stream.has_side_work = true;
        *self.subagents.entry(fingerprint(id.word())).or_insert_with(|| {
            let (own, id) = (&self.out.actors[0].id, id.string());
            self.out.actors.push(Actor::child(id.unwrap_or_else(|| "subagent".into()), own));
            self.out.actors.len() - 1
        })
    }

    fn message(&mut self, line: Line<'_>, actor: usize) {
        let (at, content) = (self.tick(line), line.message.get("content"));
        self.out.on_branch(at, actor, line.branch);
        if line.kind.is("assistant") {
            return self.reply(at, line, actor);
        }
        let mut results =
            content.items().filter(|block| block.get("type").is("tool_result")).peekable();
        if results.peek().is_some() {
            results.for_each(|result| self.tool_result(at, line, result));
        } else if actor == 0 {
            self.user_text(at, line, content.text());
        }
    }

    /// One content block of a reply.
    fn reply(&mut self, at: Time, line: Line<'_>, actor: usize) {
        let key = key_of(line.message.get("id").or(line.uuid).or(line.timestamp).word());
        self.command = None;
        // Claude Code records its own errors as replies, which cost no tokens.
        if line.message.get("model").is("<synthetic>") {
            // A request that failed is no stall.
            self.out.add(at, actor, key, EntryKind::Event(Event::Report));
            return;
        }
        let before = self.out.entries.len();
        self.replies.count(&mut self.out, at, actor, key, line.message);
        for block in line.message.get("content").items().filter(|it| it.get("type").is("tool_use"))
        {
            let (id, tool) = (block.get("id"), block.get("name").string().unwrap_or_default());
            // A line can be written twice, as when compaction keeps the latest messages.
            if self.calls.contains_key(&fingerprint((key, id.word()))) {
                continue;
            }
            if tools::schedules(&tool) {
                self.prompts.note_call(block.get("input"));
            }
            let (json, wanted) = (block.get("input"), self.options.keeps_text);
            // Any Rust file may hold tests, but an edit with no attribute in it changes none.
            let has_attribute = || memchr::memmem::find(json.bytes(), b"#[").is_some();
            let keeps_text =
                &|path: &str| (!path.ends_with(".rs") || has_attribute()) && wanted(path);
            let call = Call {
                plan_mode: self.out.plan_mode,
                folder: line.folder.string(),
                ..ToolInput { json, keeps_text }.call(id.string(), tool, tools::action)
            };
            self.stream.has_side_work |= matches!(call.action, Action::Spawn(_));
            let index = self.out.add(at, actor, key, EntryKind::Event(Event::Call(call)));
            self.calls
                .extend([(fingerprint(id.word()), index), (fingerprint((key, id.word())), index)]);
        }
        if self.out.entries.len() == before && self.is_latest(at) {
            self.out.add(at, actor, key, EntryKind::Activity);
        }
    }

    fn is_latest(&self, at: Time) -> bool {
        self.out.entries.last().is_none_or(|last| last.at < at)
    }

    fn tool_result(&mut self, at: Time, line: Line<'_>, result: Json<'_>) {
        let Some(index) = self.calls.remove(&fingerprint(result.get("tool_use_id").word())) else {
            return;
        };
        let Some(call) = self.out.call_at(index) else { return };
        let content = result.get("content");
        if !result.get("is_error").is_true() {
            let output = Output { fields: line.result, content };
            let result = self.results.of(&call.tool, call.input, output);
            match call.tool.as_str() {
                "EnterPlanMode" => self.out.plan_mode = true,
                "ExitPlanMode" | "exit_plan_mode" => self.out.plan_mode = false,
                _ => {}
            }
            return self.out.end(at, index, CallEnd::Ran(Some(result)));
        }
        let error = content.text();
        let ending = results::rejection(&call.action, content)
            .or_else(|| errors::not_run(&call.action, &error, line.denied))
            .unwrap_or_else(|| CallEnd::Ran(Some(results::failure(content))));
        self.out.end(at, index, ending.clone());
        if let Some((_, words)) =
            error.split_once("the user said:").filter(|_| ending == CallEnd::Denied)
        {
            self.out.event(at, line.key(), Event::Prompt(words.into()));
        }
    }

    fn user_text(&mut self, at: Time, line: Line<'_>, text: String) {
        let opens = |marks: &[&str]| marks.iter().any(|mark| text.trim_start().starts_with(mark));
        if line.reports
            || line.generated
            || opens(&["Stop hook feedback"])
            || self.out.actors[0].parent.is_some()
        {
            self.prompt(at, line, text, false);
        } else if opens(&["<local-command-std"]) {
            self.forget_command();
        } else if opens(&["[Request interrupted"]) {
            self.out.interrupt(at, line.key());
        } else if !opens(&["<bash-", "<local-command-caveat", CLEAR]) {
            self.out.end_turn();
            self.command = opens(&["<command-"]).then_some(self.out.entries.len());
            self.prompt(at, line, text, true);
        }
    }

    /// Claude Code has answered the latest slash command itself.
    fn forget_command(&mut self) {
        self.out.entries.truncate(self.command.take().unwrap_or(usize::MAX));
    }

    /// `may_be_typed` is false where the record shows that no person sent it.
    fn prompt(&mut self, at: Time, line: Line<'_>, text: String, may_be_typed: bool) {
        match if line.reports { Some(Event::Report) } else { self.prompts.event(text) } {
            Some(Event::Prompt(text)) if may_be_typed => {
                self.out.title = self.out.title.take().or_else(|| title_from(&text));
                self.out.event(at, line.key(), Event::Prompt(text));
            }
            Some(Event::TurnStart) => self.out.go_on(at, line.key(), ""),
            Some(Event::Report) => {
                if line.kind.is("user") {
                    self.out.end_turn();
                }
                self.out.event(at, line.key(), Event::Report);
            }
            _ => {}
        }
    }

    fn attachment(&mut self, line: Line<'_>) {
        match line.data.get("type").word() {
            b"plan_mode" => self.out.plan_mode = true,
            b"plan_mode_exit" => self.out.plan_mode = false,
            // What a person typed, or background work reported, while the agent was at work.
            b"queued_command" => {
                let (at, queued) = (self.tick(line), Line::of(line.data));
                let may_be_typed = !queued.generated && self.out.actors[0].parent.is_none();
                let line = Line { reports: queued.reports, ..line };
                self.prompt(at, line, line.data.get("prompt").text(), may_be_typed);
            }
            _ => {}
        }
    }

    fn total(&mut self, models: Vec<Usage>, running: bool) {
        self.out.end_turn();
        self.command = None;
        if let Some(key) = self.out.entries.last().map(|last| last.key) {
            self.out.add(self.now, 0, key, EntryKind::Total { models, running });
        }
    }
}
