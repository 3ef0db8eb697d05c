//! Claude Code's transcripts, and its `stream-json` output, whose messages have the same shape.

mod files;
mod stream;
mod tokens;

use std::io;
use std::ops::ControlFlow;

use foldhash::HashMap;

use super::tools;
use super::transcript::stream::Stream;
use crate::agents::transcript::{Ending, Fact, Format, Json, Thread, Transcript, Wanted, scan};
use crate::rule::event::{Action, Actor, Call, Event};
use crate::rule::messages::refusal_in;
use crate::rule::record::Usage;
use crate::rule::step::{Time, fingerprint};

pub static FORMAT: Format = Format {
    agent: "claude",
    history: files::history,
    recognise: files::recognise,
    relatives: files::relatives,
    read,
};

fn read(thread: &Thread, wanted: Wanted<'_>) -> io::Result<Transcript> {
    let mut reader = Reader {
        out: Transcript::of(thread),
        now: thread.head.started_at.unwrap_or(thread.changed_at),
        wanted,
        plan_mode: false,
        replies: HashMap::default(),
        calls: HashMap::default(),
        subagents: HashMap::default(),
        command: None,
        stream: Stream::default(),
    };
    reader.out.damage = scan(&thread.path, wanted.since, |record| {
        // Shows that a total which follows has more in it than what is read here.
        if let Some(since) = wanted.since.filter(|_| reader.out.moments.is_empty())
            && let Some(at) = record.get("timestamp").time().filter(|at| *at < since)
        {
            reader.out.add(at, 0, fingerprint(at), Fact::Nothing);
        }
        reader.record(record);
        ControlFlow::Continue(())
    })?;
    if reader.stream.awaits_result {
        reader.out.unknown_usage =
            Some("the output ends before its result, which alone counts the output tokens");
    }
    reader.out.end_turn();
    Ok(reader.out)
}

struct Reader<'a> {
    wanted: Wanted<'a>,
    out: Transcript,
    /// The time of the latest record that had one.
    now: Time,
    plan_mode: bool,
    /// The moment of each reply by its key, and of each open call by the fingerprint of its id.
    replies: HashMap<u64, usize>,
    calls: HashMap<u64, usize>,
    subagents: HashMap<u64, usize>,
    /// A slash command that is a prompt unless Claude Code answers it itself.
    command: Option<usize>,
    stream: Stream,
}

/// The fields of a record that matter, found in one walk.
#[derive(Clone, Copy, Default)]
struct Line<'a> {
    kind: Json<'a>,
    message: Json<'a>,
    timestamp: Json<'a>,
    uuid: Json<'a>,
    data: Json<'a>,
    mode: Json<'a>,
    agent: Json<'a>,
    parent_call: Json<'a>,
    sidechain: bool,
    /// Claude Code wrote it in the user's name.
    own_words: bool,
    denied: bool,
}

impl<'a> Line<'a> {
    fn of(record: Json<'a>) -> Self {
        let mut line = Self::default();
        for (key, value) in record.entries() {
            match key.word() {
                b"type" => line.kind = value,
                b"message" => line.message = value,
                b"timestamp" | b"written_at" => line.timestamp = value,
                b"uuid" => line.uuid = value,
                b"data" | b"attachment" => line.data = value,
                b"permissionMode" => line.mode = value,
                b"agentId" | b"agent_id" => line.agent = value,
                b"parent_tool_use_id" => line.parent_call = value,
                b"isSidechain" => line.sidechain = value.is_true(),
                b"isMeta" | b"isCompactSummary" | b"isSynthetic" => {
                    line.own_words |= value.is_true()
                }
                b"toolDenialKind" => line.denied = value.exists(),
                b"tool_result_meta" => {
                    line.denied = value.items().any(|it| it.get("non_execution_kind").exists());
                }
                _ => {}
            }
        }
        line
    }

    fn key(&self) -> u64 {
        fingerprint((self.uuid.word(), self.timestamp.word()))
    }
}

impl Reader<'_> {
    fn record(&mut self, record: Json<'_>) {
        let line = Line::of(record);
        if line.mode.exists() {
            self.plan_mode = line.mode.is("plan");
        }
        match line.kind.word() {
            b"user" | b"assistant" => {
                if self.out.folder.is_none() {
                    self.out.folder = record.get("cwd").string();
                    self.out.branch = record.get("gitBranch").string();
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
            b"system" => self.system(record, line),
            b"result" => self.result(record, line),
            b"stream_event" if record.get("event").get("type").is("message_delta") => {
                let key = fingerprint(record.get("api_message_id").word());
                self.count_again(key, record.get("event").get("usage"));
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
        if line.kind.is("assistant") {
            return self.reply(at, line, actor);
        }
        let mut results =
            content.items().filter(|block| block.get("type").is("tool_result")).peekable();
        if results.peek().is_some() {
            results.for_each(|result| self.tool_result(at, line, result));
        } else if actor == 0 && self.out.actors[0].parent.is_none() && !line.own_words {
            self.user_text(at, line.key(), content.text());
        }
    }

    /// One content block of a reply. Each repeats the reply's usage, as far as it has grown.
    fn reply(&mut self, at: Time, line: Line<'_>, actor: usize) {
        let (model, usage) = (line.message.get("model"), line.message.get("usage"));
        let key = fingerprint(line.message.get("id").or(line.uuid).or(line.timestamp).word());
        self.command = None;
        // Claude Code words its own errors as replies, which no model was paid for.
        if model.is("<synthetic>") {
            return;
        }
        let first = !self.count_again(key, usage);
        if first && usage.exists() {
            let index =
                self.out.add(at, actor, key, Fact::Reply(tokens::usage(model.string(), usage)));
            self.replies.insert(key, index);
        }
        let before = self.out.moments.len();
        for block in line.message.get("content").items().filter(|it| it.get("type").is("tool_use"))
        {
            let (id, tool) = (block.get("id"), block.get("name").string().unwrap_or_default());
            // A line can be written twice, as when compaction keeps the latest messages.
            if self.calls.contains_key(&fingerprint((key, id.word()))) {
                continue;
            }
            let action = tools::action(&tool, &self.wanted.input(block.get("input")));
            self.stream.has_side_work |= matches!(action, Action::Spawn(_));
            let call = Call { plan_mode: self.plan_mode, ..Call::new(id.string(), tool, action) };
            let index = self.out.add(at, actor, key, Fact::Event(Event::Call(call)));
            self.calls
                .extend([(fingerprint(id.word()), index), (fingerprint((key, id.word())), index)]);
        }
        if self.out.moments.len() == before && !(first && usage.exists()) && self.is_latest(at) {
            self.out.add(at, actor, key, Fact::Nothing);
        }
    }

    fn is_latest(&self, at: Time) -> bool {
        self.out.moments.last().is_none_or(|last| last.at < at)
    }

    /// Takes in a later count for a reply, if it is one that has been met.
    fn count_again(&mut self, key: u64, usage: Json<'_>) -> bool {
        let Some(&index) = self.replies.get(&key) else { return false };
        if let Fact::Reply(known) = &mut self.out.moments[index].fact
            && usage.get("output_tokens").count() >= known.output
        {
            tokens::raise(known, usage);
        }
        true
    }

    fn tool_result(&mut self, at: Time, line: Line<'_>, result: Json<'_>) {
        const REJECTED: &str = "The user doesn't want to";
        let Some(index) = self.calls.remove(&fingerprint(result.get("tool_use_id").word())) else {
            return;
        };
        let Some(call) = self.out.call_at(index) else { return };
        if !result.get("is_error").is_true() {
            match call.tool.as_str() {
                "EnterPlanMode" => self.plan_mode = true,
                "ExitPlanMode" | "exit_plan_mode" => self.plan_mode = false,
                _ => {}
            }
            return self.out.end(at, index, Ending::Ran);
        }
        let error = result.get("content").text();
        let ending = match refusal_in(&error) {
            Some(refusal) if !error.starts_with("Exit code") => Ending::Refused(refusal),
            _ if error.starts_with("<tool_use_error>") => Ending::Invalid,
            // Turning a plan down is a verdict on it.
            _ if error.starts_with(REJECTED) && call.action == Action::Ask => Ending::Ran,
            _ if line.denied || error.starts_with(REJECTED) || is_denial(&error) => Ending::Denied,
            _ => Ending::Ran,
        };
        self.out.end(at, index, ending);
        if let Some((_, words)) =
            error.split_once("the user said:").filter(|_| ending == Ending::Denied)
        {
            self.out.add(at, 0, line.key(), Fact::Event(Event::Prompt(words.into())));
        }
    }

    fn user_text(&mut self, at: Time, key: u64, text: String) {
        let opens = |marks: &[&str]| marks.iter().any(|mark| text.trim_start().starts_with(mark));
        if opens(&["<local-command-std"]) {
            let command = self.command.take();
            self.out.moments.truncate(command.unwrap_or(usize::MAX));
        } else if opens(&["[Request interrupted"]) {
            self.out.add(at, 0, key, Fact::Event(Event::TurnEnd));
        } else if !opens(&["<bash-", "<local-command-caveat", "Stop hook feedback"]) {
            self.out.end_turn();
            self.command = opens(&["<command-"]).then_some(self.out.moments.len());
            if tools::is_from_person(&text) {
                self.out.add(at, 0, key, Fact::Event(Event::Prompt(text)));
            }
        }
    }

    fn attachment(&mut self, line: Line<'_>) {
        match line.data.get("type").word() {
            b"plan_mode" => self.plan_mode = true,
            b"plan_mode_exit" => self.plan_mode = false,
            // What a person typed while the agent was at work.
            b"queued_command" if self.out.actors[0].parent.is_none() => {
                let (at, text) = (self.tick(line), line.data.get("prompt").text());
                if tools::is_from_person(&text) && !line.data.get("isMeta").is_true() {
                    self.out.add(at, 0, line.key(), Fact::Event(Event::Prompt(text)));
                }
            }
            _ => {}
        }
    }

    fn total(&mut self, models: Vec<Usage>, running: bool) {
        self.out.end_turn();
        self.command = None;
        if let Some(key) = self.out.moments.last().map(|last| last.key) {
            self.out.add(self.now, 0, key, Fact::Total { models, running });
        }
    }
}

/// The words of earlier versions, which have no field for it.
fn is_denial(error: &str) -> bool {
    let starts =
        ["Claude requested permissions", "Permission to use", "Permission for this", "PreToolUse:"];
    starts.iter().any(|start| error.starts_with(start)) || error.ends_with("requires approval")
}
