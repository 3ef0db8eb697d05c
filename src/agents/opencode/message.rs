//! One of opencode's messages with its parts, as its database and its exports both hold them.

use super::tools;
use crate::agents::transcript::key::key_of;
use crate::agents::transcript::{CallEnd, EntryKind, ReadOptions, Transcript, has_null};
use crate::json::Json;
use crate::rule::event::{Call, Event};
use crate::rule::record::Usage;
use crate::rule::step::Time;

/// Marks that well-known plugins put on their prompts. They tell where `gov`'s plugin was not there to see.
const PLUGIN_MARKS: [&str; 2] = ["[SYSTEM DIRECTIVE: ", "<!-- OMO_INTERNAL_INITIATOR -->"];

/// What the text parts of a user's message are to the rule.
#[derive(Default)]
struct Prompt {
    typed: Option<String>,
    /// The first text that a plugin or opencode itself sent.
    automatic: Option<String>,
    reports: bool,
}

impl Prompt {
    fn add(&mut self, part: Json<'_>) {
        if !part.get("type").is("text") || part.get("ignored").is_true() {
            return;
        }
        let text = part.get("text").text();
        let is_automatic = part.get("synthetic").is_true()
            || part.get("metadata").get("sentByPlugin").is_true()
            || PLUGIN_MARKS.iter().any(|it| text.starts_with(it) || text.trim_end().ends_with(it));
        if is_automatic {
            let start = text[..text.floor_char_boundary(200)].to_lowercase();
            self.reports |= part.get("metadata").get("background").is_true();
            self.reports |= start.starts_with("<task") || start.contains("background task");
            self.automatic.get_or_insert(text);
        } else {
            let typed = self.typed.get_or_insert_default();
            typed.extend([if typed.is_empty() { "" } else { "\n" }, &text]);
        }
    }

    /// A subagent's prompt comes from its parent.
    fn event(self, is_subagent: bool) -> Option<Event> {
        let prompt = self.typed.filter(|_| !is_subagent).map(Event::Prompt);
        prompt.or(self.reports.then_some(Event::Report))
    }
}

/// The event of a message that the plugin sends.
pub fn prompt(payload: Json<'_>) -> Option<Event> {
    let mut prompt = Prompt::default();
    payload.get("parts").items().for_each(|part| prompt.add(part));
    prompt.event(payload.get("parent").str().is_some())
}

/// A session's title, unless it is the one that stands in until the model has made one.
pub fn title(title: Option<String>) -> Option<String> {
    title.filter(|title| !title.is_empty() && !title.starts_with("New session - "))
}

/// A prompt, or the replies that one message holds. Earlier versions put a whole turn's in one.
pub struct Message<'a> {
    info: Json<'a>,
    at: Time,
    replies: u32,
    prompt: Prompt,
    endings: Vec<(Time, usize, CallEnd)>,
}

impl<'a> Message<'a> {
    pub fn new(info: Json<'a>, at: Time) -> Self {
        Self { info, at, replies: 0, prompt: Prompt::default(), endings: Vec::new() }
    }

    /// A fork gives its copies new ids, but keeps their times and counts.
    fn key(&self, out: &Transcript) -> u64 {
        let (times, tokens) = (self.info.get("time"), self.info.get("tokens"));
        let times = ["created", "completed"].map(|name| times.get(name).number());
        // Parallel subagents can be alike in all of that, and are never forked.
        let subagent = out.actors[0].parent.as_ref().map(|_| &out.actors[0].id);
        let counts = ["input", "output"].map(|name| tokens.get(name).count());
        key_of((times, counts, self.replies, subagent, &self.prompt.typed, self.at))
    }

    pub fn part(&mut self, out: &mut Transcript, part: Json<'_>, options: ReadOptions<'_>) {
        match part.get("type").word() {
            b"text" if self.info.get("role").is("user") => self.prompt.add(part),
            b"compaction" => drop(out.event(self.at, self.key(out), Event::Compaction)),
            b"tool" => self.tool(out, part, options),
            b"step-finish" => self.reply(out, part),
            _ => {}
        }
    }

    fn tool(&mut self, out: &mut Transcript, part: Json<'_>, options: ReadOptions<'_>) {
        let (state, tool) = (part.get("state"), part.get("tool").string().unwrap_or_default());
        let times = state.get("time");
        // The model is still writing its arguments.
        if state.get("status").is("pending") {
            return;
        }
        let plan_mode = self.info.get("agent").or(self.info.get("mode")).is("plan");
        let (id, input) = (part.get("callID").string(), options.input(state.get("input")));
        let call = Call { plan_mode, ..tools::new_call(id, &tool, input) };
        let at = times.get("start").time().unwrap_or(self.at);
        let index = out.event(at, self.key(out), Event::Call(call));
        if !state.get("status").is("running") {
            self.endings.push((
                times.get("end").time().unwrap_or(at),
                index,
                tools::end(&tool, state),
            ));
        }
    }

    fn end_calls(&mut self, out: &mut Transcript) {
        self.endings.sort_by_key(|(at, ..)| *at);
        self.endings.drain(..).for_each(|(at, index, ending)| out.end(at, index, ending));
    }

    /// `counted` is the part or message that has the reply's tokens and cost.
    fn reply(&mut self, out: &mut Transcript, counted: Json<'_>) {
        let key = self.key(out);
        let first_call = self.endings.first().map(|(_, index, _)| out.entries[*index].at);
        let completed = self.info.get("time").get("completed").time();
        // Its time and its key change once the message is complete.
        out.unsettled.extend(completed.is_none().then_some(key));
        let at = first_call.or(completed).unwrap_or(self.at);
        if let Some(usage) = usage(counted, self.info.get("modelID").string()) {
            out.add(at, 0, key, EntryKind::Reply(usage));
        }
        self.end_calls(out);
        self.replies += 1;
    }

    pub fn finish(mut self, out: &mut Transcript) {
        if self.info.get("role").is("assistant") && self.replies == 0 {
            self.reply(out, self.info);
        }
        self.end_calls(out);
        let key = self.key(out);
        if self.info.get("error").get("name").is("MessageAbortedError") {
            let last = out.entries.last().map_or(self.at, |last| last.at.max(self.at));
            out.interrupt(self.info.get("time").get("completed").time().unwrap_or(last), key);
        }
        let is_subagent = out.actors[0].parent.is_some();
        let automatic = self.prompt.automatic.take();
        if let Some(event) = self.prompt.event(is_subagent) {
            if event != Event::Report {
                out.end_turn();
            }
            out.event(self.at, key, event);
        } else if let Some(text) = automatic.filter(|_| has_stopped(out)) {
            out.go_on(self.at, key, &text);
        }
    }
}

/// Whether the last thing that happened is a reply with no call: a call would have ended after it.
fn has_stopped(out: &Transcript) -> bool {
    let mut latest = out.entries.iter().rev().map(|entry| &entry.kind);
    let is_compaction = |kind: &EntryKind| matches!(kind, EntryKind::Event(Event::Compaction));
    // opencode itself goes on after the reply that sums a conversation up.
    matches!(latest.next(), Some(EntryKind::Reply(_))) && !latest.next().is_some_and(is_compaction)
}

/// `input` leaves out the cache. `output` leaves out `reasoning`, though earlier versions had it in.
fn usage(counted: Json<'_>, model: Option<String>) -> Option<Usage> {
    let tokens = counted.get("tokens");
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
        cost_usd: counted.get("cost").dollars(),
        partial: has_null(tokens, &["input", "output"]),
        ..Usage::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Document;
    use crate::rule::event::Actor;

    #[test]
    fn a_reply_is_unsettled_until_its_message_is_complete() {
        for (times, unsettled) in
            [(r#""created": 1000"#, 1), (r#""created": 1000, "completed": 2000"#, 0)]
        {
            let text = format!(
                r#"{{"role": "assistant", "time": {{{times}}}, "tokens": {{"output": 5}}}}"#
            );
            let mut out = Transcript { actors: vec![Actor::root("s")], ..Transcript::default() };
            Message::new(Document::parse(&text).root(), Time::default()).finish(&mut out);
            assert!(matches!(out.entries[0].kind, EntryKind::Reply(_)));
            assert_eq!(out.unsettled, vec![out.entries[0].key; unsettled]);
        }
    }
}
