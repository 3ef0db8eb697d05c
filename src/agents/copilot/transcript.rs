//! Copilot CLI's `events.jsonl`: one event a line, those of its subagents among them.

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::{home, results, tools};
use crate::agents::files::{entries_in, read_text};
use crate::agents::scan;
use crate::agents::transcript::key::key_of;
use crate::agents::transcript::{
    CallEnd, EntryKind, Format, Head, ReadOptions, Transcript, TranscriptSource, has_null,
};
use crate::json::Json;
use crate::rule::event::{Actor, Event};
use crate::rule::messages::refusal_in;
use crate::rule::record::Usage;
use crate::rule::step::Time;

pub const FORMAT: Format = Format {
    history,
    recognise,
    other_output: |_| None,
    is_interrupt: Some(is_interrupt),
    database: None,
    related: |_, _| Vec::new(),
    read,
};

/// A conversation is a folder, or in early versions one file.
fn history() -> Vec<PathBuf> {
    let entries = home::sessions().map(|all| entries_in(&all, |_| true)).unwrap_or_default();
    let file = |entry: PathBuf| match entry.extension().is_some_and(|it| it == "jsonl") {
        true => entry,
        false => entry.join(home::TRANSCRIPT),
    };
    entries.into_iter().map(file).filter(|file| file.is_file()).collect()
}

fn recognise(record: Json<'_>, path: &Path) -> Option<Head> {
    let kinds = ["session.start", "session.resume", "user.message", "assistant.message"];
    kinds.iter().find(|kind| record.get("type").is(kind) && record.get("data").exists())?;
    // Only the first line has the id, and if that is lost the folder's name is the same.
    let named = if path.ends_with(home::TRANSCRIPT) { path.parent()? } else { path };
    let id = record.get("data").get("sessionId").string();
    let actor = Actor::root(id.unwrap_or_else(|| crate::agents::files::stem(named)));
    Some(Head { actor, started_at: record.get("timestamp").time() })
}

fn is_interrupt(record: Json<'_>) -> Option<bool> {
    match record.get("type").word() {
        b"abort" => Some(true),
        b"user.message" | b"assistant.turn_start" => Some(false),
        _ => None,
    }
}

struct Reader<'a> {
    out: Transcript,
    options: ReadOptions<'a>,
    at: Time,
    /// For each actor, the key of its current reply, and whether that has had its tokens.
    replies: Vec<(u64, bool)>,
    open: HashMap<String, usize>,
    /// A `Stop` hook has just made it go on, so the next prompt is that hook's.
    is_sent_on: bool,
    /// The chosen model, for versions whose replies name none.
    model: Option<String>,
    follows_report: bool,
    /// A prompt has come, and the model has not been asked yet.
    follows_prompt: bool,
    /// The tokens of the latest request.
    latest: Option<(u64, u64)>,
    /// This process records the tokens of each request. Older versions have only a total as they exit.
    has_usage: bool,
    /// A reply has come since that total.
    awaits_total: bool,
    /// A compaction has followed such a reply. In some versions the total then starts again.
    may_have_restarted: bool,
    /// The total at the last exit, and whether any was needed.
    totals: Vec<Usage>,
    used_totals: bool,
}

fn read(source: &TranscriptSource, options: ReadOptions<'_>) -> io::Result<Transcript> {
    let mut reader = Reader {
        out: Transcript::of(source),
        options,
        at: source.head.started_at.unwrap_or(source.changed_at),
        replies: vec![(key_of(&source.head.actor.id), false)],
        open: HashMap::default(),
        is_sent_on: false,
        model: None,
        follows_report: false,
        follows_prompt: false,
        latest: None,
        has_usage: false,
        awaits_total: false,
        may_have_restarted: false,
        totals: Vec::new(),
        used_totals: false,
    };
    reader.out.damage = scan(&source.path, options.since, |record| {
        reader.record(record);
        ControlFlow::Continue(())
    })?;
    // A total may include earlier runs, whose own totals were then skipped.
    if reader.used_totals && options.since.is_some() {
        return read(source, ReadOptions { since: None, ..options });
    }
    reader.end_process();
    let mut out = reader.out;
    out.title = name(&source.path);
    out.title_from_prompt();
    Ok(out)
}

/// The conversation's name, from the file beside its transcript.
fn name(transcript: &Path) -> Option<String> {
    let text = read_text(&transcript.with_file_name("workspace.yaml"));
    let value = |key| text.lines().find_map(|line| line.strip_prefix(key));
    let name = value("name: ").or_else(|| value("summary: "))?.trim_matches(['"', '\'']);
    // A name of several lines is only the first prompt.
    (!name.is_empty() && !name.starts_with(['|', '>'])).then(|| name.into())
}

impl Reader<'_> {
    fn record(&mut self, record: Json<'_>) {
        let (kind, data) = (record.get("type").word(), record.get("data"));
        if kind.starts_with(b"hook.") || kind.starts_with(b"model.") {
            let is_stop = data.get("hookType").is("agentStop") && !record.get("agentId").exists();
            self.is_sent_on |= is_stop && data.get("output").get("decision").is("block");
            return;
        }
        self.at = record.get("timestamp").time().unwrap_or(self.at);
        let (at, key) = (self.at, key_of((record.get("id").word(), self.at)));
        let (actor, follows_report) =
            (self.actor(record), std::mem::take(&mut self.follows_report));
        let mut event = |event| _ = self.out.add(at, actor, key, EntryKind::Event(event));
        match kind {
            b"session.start" | b"session.resume" => {
                self.end_process();
                self.model = data.get("selectedModel").string().or(self.model.take());
                let context = data.get("context");
                self.out.folder = self.out.folder.take().or(context.get("cwd").string());
                self.out.on_branch(at, 0, context.get("branch"));
            }
            b"session.context_changed" => self.out.on_branch(at, actor, data.get("branch")),
            b"abort" if actor == 0 => self.out.interrupt(at, key),
            b"session.model_change" if actor == 0 => self.model = data.get("newModel").string(),
            b"session.mode_changed" => self.out.plan_mode = data.get("newMode").is("plan"),
            b"user.message" if actor == 0 => self.prompt(data, key),
            b"system.notification" => {
                event(Event::Report);
                self.follows_report = true;
            }
            b"permission.requested" => event(Event::Asking),
            b"subagent.completed" | b"subagent.failed" if actor > 0 => event(Event::TurnEnd),
            b"session.compaction_start" => self.latest = None,
            b"session.compaction_complete" => {
                if data.get("success").is_true() {
                    event(Event::Compaction);
                    self.may_have_restarted |= self.awaits_total && actor == 0;
                }
                let usage = usage(data.get("compactionTokensUsed"), None);
                let usage = usage.filter(|it| self.latest != Some((it.input, it.output)));
                usage.map(|usage| self.out.add(at, actor, key, EntryKind::Reply(usage)));
            }
            b"assistant.turn_start" => {
                self.replies[actor] = (key, false);
                self.follows_prompt &= actor > 0;
            }
            b"session.usage_record" => {
                let Some(usage) = usage(data.get("usage"), None) else { return };
                (self.latest, self.has_usage) = (Some((usage.input, usage.output)), true);
                self.replies[actor].1 = true;
                self.out.add(at, actor, self.replies[actor].0, EntryKind::Reply(usage));
            }
            // After a report, Copilot reads the output by a call that it makes up, and that fires no hook.
            b"assistant.message" if follows_report && !data.get("turnId").exists() => {
                self.follows_report = true;
            }
            // The notice of a hook that has held the prompt back.
            b"assistant.message"
                if self.follows_prompt && actor == 0 && !data.get("outputTokens").exists() => {}
            b"assistant.message" => self.message(data, actor),
            b"tool.execution_start" if !follows_report => self.begin(data, actor),
            b"tool.execution_complete" => self.end(data),
            b"session.shutdown" => self.total(data.get("modelMetrics"), key),
            _ => {}
        }
    }

    /// Older versions know a subagent only by the call that started it.
    fn actor(&mut self, record: Json<'_>) -> usize {
        let data = record.get("data");
        let id = record.get("agentId").or(data.get("parentToolCallId"));
        if !id.exists() {
            return 0;
        }
        let actors = &mut self.out.actors;
        actors.iter().rposition(|actor| id.is(&actor.id)).unwrap_or_else(|| {
            let parent = data.get("parentId").string().unwrap_or_else(|| actors[0].id.clone());
            actors.push(Actor::child(String::from_utf8_lossy(id.word()), parent));
            self.replies.push((key_of(id.word()), false));
            actors.len() - 1
        })
    }

    fn prompt(&mut self, data: Json<'_>, key: u64) {
        self.follows_prompt = true;
        let is_hooks = std::mem::take(&mut self.is_sent_on);
        match data.get("source").word() {
            _ if is_hooks || data.get("isAutopilotContinuation").is_true() => {
                self.out.go_on(self.at, key, &data.get("content").text());
            }
            b"" | b"user" => {
                self.out.end_turn();
                self.out.event(self.at, key, Event::Prompt(data.get("content").text()));
            }
            source if source.starts_with(b"skill") => {}
            _ => _ = self.out.event(self.at, key, Event::Report),
        }
    }

    fn message(&mut self, data: Json<'_>, actor: usize) {
        let (key, has_tokens) = self.replies[actor];
        self.awaits_total |= !has_tokens;
        let model = || data.get("model").string().or(self.model.clone().filter(|_| actor == 0));
        let output = data.get("outputTokens").known_count().filter(|it| *it > 0 && !has_tokens);
        let usage = |output| Usage { model: model(), output, partial: true, ..Usage::default() };
        let kind = output.map(usage).map_or(EntryKind::Activity, EntryKind::Reply);
        self.out.add(self.at, actor, key, kind);
    }

    fn begin(&mut self, data: Json<'_>, actor: usize) {
        let (id, tool) = (data.get("toolCallId").text(), data.get("toolName").text());
        let mut call = tools::call(id.clone(), tool, self.options.input(data.get("arguments")));
        (call.folder, call.plan_mode) = (self.out.folder.clone(), self.out.plan_mode);
        let kind = EntryKind::Event(Event::Call(call));
        self.open.insert(id, self.out.add(self.at, actor, self.replies[actor].0, kind));
    }

    fn end(&mut self, data: Json<'_>) {
        let Some(index) = self.open.remove(&data.get("toolCallId").text()) else { return };
        let Some(call) = self.out.call_at(index) else { return };
        let (error, content) = (data.get("error"), data.get("result").get("content"));
        let end = match error.get("code").word() {
            b"denied" | b"rejected" => {
                refusal_in(&error.get("message").text()).map_or(CallEnd::Denied, CallEnd::Refused)
            }
            _ => results::ending(&call.tool, error.exists(), error.get("message").or(content)),
        };
        let leaves_plan_mode = results::leaves_plan_mode(&call.tool, content);
        self.out.plan_mode &= !leaves_plan_mode;
        self.out.end(self.at, index, end);
    }

    /// A total includes the one before it, unless it is lower.
    fn total(&mut self, metrics: Json<'_>, key: u64) {
        let of_model = |(model, it): (Json<'_>, Json<'_>)| usage(it.get("usage"), model.string());
        let totals = Vec::from_iter(metrics.entries().filter_map(of_model));
        let before = std::mem::replace(&mut self.totals, totals.clone());
        if self.has_usage || totals.iter().all(|it| it.input + it.cache_read + it.output == 0) {
            return;
        }
        let less_before = |now: &Usage| {
            let Some(then) = before.iter().find(|it| it.model == now.model) else {
                return Some(now.clone());
            };
            Some(Usage {
                input: now.input.checked_sub(then.input)?,
                cache_read: now.cache_read.checked_sub(then.cache_read)?,
                cache_write: now.cache_write.checked_sub(then.cache_write)?,
                output: now.output.checked_sub(then.output)?,
                reasoning: now.reasoning.map(|it| it.saturating_sub(then.reasoning.unwrap_or(0))),
                ..now.clone()
            })
        };
        let mut models = totals.iter().map(less_before).collect::<Option<_>>().unwrap_or(totals);
        let may_have_restarted = std::mem::take(&mut self.may_have_restarted);
        models.iter_mut().for_each(|usage| usage.partial |= may_have_restarted);
        self.out.end_turn();
        let at = self.out.entries.last().map_or(self.at, |last| last.at);
        self.out.add(at, 0, key, EntryKind::Total { models, running: false });
        (self.awaits_total, self.used_totals) = (false, true);
    }

    fn end_process(&mut self) {
        if std::mem::take(&mut self.awaits_total) && !self.has_usage {
            self.out.unknown_usage =
                Some("this version of Copilot CLI has recorded no total of its tokens");
        }
        (self.has_usage, self.is_sent_on, self.may_have_restarted) = (false, false, false);
        self.out.end_turn();
    }
}

/// The input includes both kinds of cached tokens, and the output includes reasoning.
fn usage(tokens: Json<'_>, model: Option<String>) -> Option<Usage> {
    let [cache_read, cache_write, output] =
        ["cacheReadTokens", "cacheWriteTokens", "outputTokens"].map(|it| tokens.get(it).count());
    Some(Usage {
        model: model.or(tokens.get("model").string()),
        input: tokens.get("inputTokens").known_count()?.saturating_sub(cache_read + cache_write),
        cache_read,
        cache_write,
        output,
        reasoning: tokens.get("reasoningTokens").known_count().map(|it| it.min(output)),
        partial: has_null(tokens, &["outputTokens"]),
        ..Usage::default()
    })
}
