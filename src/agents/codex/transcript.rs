//! Codex's rollout files.

mod code_mode;
mod counts;
mod files;
mod fork;

use std::io;
use std::ops::ControlFlow;

use foldhash::HashMap;

use super::results::{self, Output};
use super::tools::new_call;
use crate::agents::scan;
use crate::agents::transcript::key::key_of;
use crate::agents::transcript::{
    CallEnd, EntryKind, Format, ReadOptions, Transcript, TranscriptSource,
};
use crate::json::{Document, Json};
use crate::rule::event::{Action, Event};
use crate::rule::record::Usage;
use crate::rule::result::CallResult;
use crate::rule::step::Time;
use code_mode::Scripts;
use counts::Counts;
use fork::Fork;

pub const FORMAT: Format = Format {
    history: files::history,
    recognise: files::recognise,
    other_output: |record| {
        record.get("type").is("thread.started").then_some("the output of `codex exec --json`")
    },
    is_interrupt: None,
    database: None,
    related: files::related,
    read,
};

fn read(source: &TranscriptSource, options: ReadOptions<'_>) -> io::Result<Transcript> {
    let mut reader = Reader {
        out: Transcript::of(source),
        now: source.head.started_at.unwrap_or(source.changed_at),
        ..Reader::default()
    };
    reader.out.damage = scan(&source.path, options.since, |record| {
        reader.record(record);
        ControlFlow::Continue(())
    })?;
    forget_results_of_polls(&mut reader.out);
    reader.out.end_turn();
    reader.out.title = files::thread_name(&source.head.actor.id).or(reader.out.title);
    reader.out.title_from_prompt();
    reader.out.copy = reader.fork.and_then(|fork| fork.suspected_copy(&reader.out));
    Ok(reader.out)
}

#[derive(Default)]
struct Reader {
    out: Transcript,
    now: Time,
    has_meta: bool,
    fork: Option<Fork>,
    model: Option<String>,
    service_tier: Option<String>,
    /// The entry of each call by its id, until it has ended.
    calls: HashMap<String, Option<usize>>,
    /// This version of Codex records the end of each command, also of one that runs in the background.
    records_ends: bool,
    /// The last turn is over, and no other has begun.
    is_idle: bool,
    scripts: Scripts,
    /// The first entry whose reply has not been counted yet.
    uncounted: usize,
    /// The running total in the last `token_count`.
    total: Counts,
    /// The last `token_usage_record`, which a `token_count` then repeats.
    recorded: Option<Counts>,
}

impl Reader {
    fn record(&mut self, record: Json<'_>) {
        let (kind, payload) = (record.get("type"), record.get("payload"));
        self.now = record.get("timestamp").time().unwrap_or(self.now);
        let inner = payload.get("type");
        if kind.is("session_meta") {
            return self.meta(payload);
        } else if kind.is("turn_context") || inner.is("task_started") {
            self.turn(payload);
        } else if inner.is("thread_settings_applied") {
            self.set_service_tier(payload.get("thread_settings"));
        }
        if self.fork.as_ref().is_some_and(|fork| fork.is_copy(record, self.now)) {
            if inner.is("token_count") && payload.get("info").exists() {
                self.total = Counts::of(payload.get("info").get("total_token_usage"));
            }
            return;
        }
        match (kind.word(), inner.word()) {
            (b"token_usage_record", _) => {
                let counts = Counts::of(payload.get("usage"));
                self.recorded = Some(counts);
                let total = Counts::of(payload.get("thread_token_usage"));
                let mark = key_of((total.0, counts.0));
                let id = payload.get("response_id").string();
                let usage = counts.usage(payload.get("model").string());
                self.reply(
                    Usage { partial: Counts::are_partial(payload.get("usage")), ..usage },
                    mark,
                    id,
                );
            }
            (b"event_msg", b"token_count") => self.token_count(payload.get("info")),
            (b"event_msg", b"user_message") => self.prompt(payload.get("message").text()),
            (b"event_msg", b"item_completed") => self.item(payload),
            (b"event_msg", b"exec_command_end") => drop(self.end_as_recorded(payload)),
            (b"event_msg", b"thread_name_updated") => {
                self.out.title = payload.get("thread_name").string();
            }
            (b"compacted", _) => self.event(Event::Compaction),
            (b"event_msg", end @ (b"task_complete" | b"turn_aborted")) => {
                self.is_idle = true;
                let key = self.out.entries.last().map_or(self.own_key(), |last| last.key);
                match end == b"turn_aborted" && payload.get("reason").is("interrupted") {
                    true => self.out.interrupt(self.now, key),
                    false => drop(self.out.event(self.now, key, Event::TurnEnd)),
                }
            }
            (b"response_item", b"function_call" | b"custom_tool_call" | b"local_shell_call") => {
                self.call(payload);
            }
            (b"response_item", b"function_call_output" | b"custom_tool_call_output") => {
                self.output(payload);
            }
            (b"response_item", _) if results::is_report(payload) => self.event(Event::Report),
            (b"response_item", b"message") if payload.get("role").is("user") => {
                self.automatic_prompt(payload.get("content"))
            }
            _ => {}
        }
    }

    fn meta(&mut self, meta: Json<'_>) {
        if !std::mem::replace(&mut self.has_meta, true) {
            self.out.folder = meta.get("cwd").string();
            self.out.branch = meta.get("git").get("branch").string();
            self.fork = Fork::of(meta, self.now);
        } else if let Some(fork) = &mut self.fork {
            fork.has_parents_meta |= !meta.get("id").is(&self.out.actors[0].id);
        }
    }

    fn event(&mut self, event: Event) {
        self.out.event(self.now, self.own_key(), event);
    }

    fn set_service_tier(&mut self, settings: Json<'_>) {
        let is_special = |tier: &String| ["priority", "fast", "flex"].contains(&tier.as_str());
        self.service_tier = settings.get("service_tier").string().filter(is_special);
    }

    fn turn(&mut self, turn: Json<'_>) {
        self.is_idle = false;
        if turn.get("service_tier").exists() {
            self.set_service_tier(turn);
        }
        self.model = turn.get("model").string().or(self.model.take());
        let mode =
            turn.get("collaboration_mode_kind").or(turn.get("collaboration_mode").get("mode"));
        if mode.exists() {
            self.out.plan_mode = mode.is("plan");
        }
        // Whatever comes before a fork's first turn is the parent's too.
        if let Some(fork) = &mut self.fork
            && fork.start_turn(&self.out.actors[0].id, turn.get("turn_id").word())
        {
            self.out.entries.clear();
            (self.calls, self.scripts, self.uncounted) = Default::default();
        }
    }

    /// The key of something that no counted reply owns.
    fn own_key(&self) -> u64 {
        key_of((&self.out.actors[0].id, self.now))
    }

    fn token_count(&mut self, info: Json<'_>) {
        let (total, last) = (info.get("total_token_usage"), info.get("last_token_usage"));
        // It is sent again, unchanged, whenever the rate limits are.
        if total.exists() && Counts::of(total) == self.total || !info.exists() {
            return;
        }
        let before = std::mem::replace(&mut self.total, Counts::of(total));
        // A fork's total starts at its parent's, so the difference is only the second choice.
        let counts = if last.exists() { Counts::of(last) } else { self.total.since(before) };
        if self.recorded.take() != Some(counts) && counts != Counts::default() {
            let mark = key_of((self.total.0, counts.0));
            let undated = (!total.exists()).then(|| self.now.to_string());
            let partial = Counts::are_partial(last.or(total));
            self.reply(Usage { partial, ..counts.usage(None) }, mark, undated);
        }
    }

    /// Counts a reply, which made the calls since the one before. `mark` is the same in a fork's copy.
    fn reply(&mut self, mut usage: Usage, mark: u64, id: Option<String>) {
        let key = |source: &str| key_of((source, mark, &id));
        let own = key(&self.out.actors[0].id);
        usage.model = usage.model.or_else(|| self.model.clone());
        usage.service_tier = self.service_tier.clone();
        for entry in &mut self.out.entries[self.uncounted..] {
            if let EntryKind::Event(Event::Call(_)) = entry.kind {
                entry.key = own;
            }
        }
        self.scripts.counted(own);
        self.uncounted = 1 + self.out.add(self.now, 0, own, EntryKind::Reply(usage));
        if let Some(fork) = &mut self.fork {
            fork.replies.push((self.uncounted, key(&fork.parent)));
        }
    }

    fn prompt(&mut self, text: String) {
        let last = self.out.entries.last().map(|entry| &entry.kind);
        // Some versions record a prompt in both ways. A subagent's prompt comes from its parent.
        let is_repeat =
            matches!(last, Some(EntryKind::Event(Event::Prompt(last))) if *last == text);
        let is_own = self.out.actors[0].parent.is_none() && !is_repeat;
        if let Some(event) = results::prompt(text).filter(|_| is_own) {
            self.uncounted = 1 + self.out.event(self.now, self.own_key(), event);
        }
    }

    /// Only the model's own input shows the prompt of a goal or a hook.
    fn automatic_prompt(&mut self, content: Json<'_>) {
        const TAGS: [&str; 3] =
            [r#"<codex_internal_context source=\"goal"#, "<goal_context", "<hook_prompt"];
        let first = content.items().next().unwrap_or_default().get("text");
        if TAGS.iter().any(|tag| first.word().starts_with(tag.as_bytes())) {
            self.out.go_on(self.now, self.own_key(), &first.text());
        }
    }

    /// Ends a direct call by its record. Returns the end if it is that of some other call.
    fn end_as_recorded(&mut self, payload: Json<'_>) -> Option<CallEnd> {
        let (id, end) = results::recorded_end(payload)?;
        self.records_ends = true;
        let Some(entry) = self.calls.get_mut(&id) else { return Some(end) };
        // A command that outlives its turn is killed, or ends unseen.
        if let Some(index) = entry.take().filter(|_| !self.is_idle) {
            self.out.end(self.now, index, end);
        }
        None
    }

    fn item(&mut self, payload: Json<'_>) {
        let item = payload.get("item");
        if item.get("type").is("UserMessage") {
            (self.records_ends, self.scripts.leave_items) = (true, true);
            self.prompt(item.get("content").text());
        } else if let Some(end) = self.end_as_recorded(payload) {
            self.scripts.leave_items = true;
            let started_at = payload.get("started_at_ms").time().unwrap_or(self.now);
            let end = (!self.is_idle).then_some((self.now, end));
            let added = self.scripts.item(&mut self.out, item, started_at, end);
            // A call that a script made late belongs to the reply that wrote the script.
            if added && self.scripts.is_counted() {
                self.uncounted = self.out.entries.len();
            }
        }
    }

    fn call(&mut self, call: Json<'_>) {
        let (id, name) = (call.get("call_id").string().unwrap_or_default(), call.get("name"));
        let (key, free_form) = (self.own_key(), call.get("input"));
        if name.is("exec") && free_form.exists() {
            let script = free_form.text();
            return self.scripts.start(&mut self.out, self.now, key, id, &script);
        }
        let name = name.string().unwrap_or_else(|| "local_shell".into());
        let tool = match call.get("namespace").string() {
            Some(server) if server.starts_with("mcp__") => {
                format!("{}__{}", server.trim_end_matches('_'), name.trim_start_matches('_'))
            }
            Some(space) if space != "functions" => space + &name,
            _ => name,
        };
        let input = match call.get("arguments").str() {
            Some(arguments) => arguments,
            None if free_form.exists() => format!("{{\"input\":{}}}", free_form.raw()).into(),
            None => call.get("arguments").or(call.get("action")).raw(),
        };
        let input = Document::parse(&input);
        let call = new_call(Some(id.clone()), &tool, input.root(), self.out.plan_mode);
        self.calls.insert(id, Some(self.out.event(self.now, key, Event::Call(call))));
    }

    fn output(&mut self, payload: Json<'_>) {
        let Some(id) = payload.get("call_id").str() else { return };
        let output = payload.get("output");
        if self.scripts.end(&mut self.out, self.now, &id, output) {
            return;
        }
        let Some(entry) = self.calls.get_mut(&*id) else { return };
        let Some(index) = entry.take() else { return };
        let is_command = self.out.call_at(index).is_some_and(|call| call.tool == "Bash");
        match results::output(output) {
            Output::Ended(end) => self.out.end(self.now, index, end),
            Output::Malformed => self.out.discard(index),
            Output::Running if !is_command => {
                let result = CallResult::masked(false, &output.raw());
                self.out.end(self.now, index, CallEnd::Ran(Some(result)));
            }
            Output::Running if self.records_ends => *entry = Some(index),
            Output::Running => self.out.end(self.now, index, CallEnd::Ran(None)),
        }
    }
}

/// No hook tells of a poll, so a live run never learns that one has failed. A replay must judge as it did.
fn forget_results_of_polls(transcript: &mut Transcript) {
    let mut polls = Vec::new();
    for entry in &mut transcript.entries {
        match &mut entry.kind {
            EntryKind::Event(Event::Call(call)) if call.tool == "write_stdin" => {
                polls.extend(matches!(call.action, Action::Wait(_)).then(|| call.id.clone()));
            }
            EntryKind::Event(Event::Done(done)) => {
                if let Some(at) = polls.iter().rposition(|id| *id == done.call) {
                    polls.swap_remove(at);
                    done.result.take_if(|result| result.failed);
                    done.denied = false;
                }
            }
            _ => {}
        }
    }
}
