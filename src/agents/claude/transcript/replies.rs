//! Counts each reply's tokens once, though every block of the reply repeats them as far as they have grown.

use foldhash::HashMap;

use super::tokens;
use crate::agents::transcript::key::key_of;
use crate::agents::transcript::{EntryKind, Transcript, is_too_few};
use crate::json::Json;
use crate::rule::step::Time;

/// Entries by their keys.
#[derive(Default)]
pub struct Replies {
    own: HashMap<u64, usize>,
    advisors: HashMap<u64, usize>,
    /// What is known of each actor's latest reply.
    latest: Vec<Latest>,
}

#[derive(Clone, Copy, Default)]
struct Latest {
    key: u64,
    /// The bytes of text and tool input in its blocks so far.
    written: usize,
    has_stopped: bool,
}

impl Replies {
    pub fn last(&self) -> Option<usize> {
        self.own.values().max().copied()
    }

    pub fn has_advisors(&self) -> bool {
        !self.advisors.is_empty()
    }

    /// Takes the counts of one block's message.
    pub fn count(
        &mut self,
        out: &mut Transcript,
        at: Time,
        actor: usize,
        key: u64,
        message: Json<'_>,
    ) {
        let counts = message.get("usage");
        self.follow(out, actor, key, message);
        if self.own.contains_key(&key) {
            return self.update(out, at, key, counts);
        }
        if counts.exists() {
            let usage = tokens::usage(message.get("model").string(), counts);
            self.own.insert(key, out.add(at, actor, key, EntryKind::Reply(usage)));
            self.count_advisors(out, at, actor, key, counts);
        }
    }

    fn follow(&mut self, out: &mut Transcript, actor: usize, key: u64, message: Json<'_>) {
        self.latest.resize(self.latest.len().max(actor + 1), Latest::default());
        if self.latest[actor].key != key {
            self.check_output(out, self.latest[actor]);
            self.latest[actor] = Latest { key, ..Latest::default() };
        }
        let size = |block: Json<'_>| block.get("text").or(block.get("input")).bytes().len();
        // Claude Code itself fills in the plan, from its file.
        let blocks = message.get("content").items().filter(|it| !it.get("name").is("ExitPlanMode"));
        self.latest[actor].written += blocks.map(size).sum::<usize>();
        self.latest[actor].has_stopped = message.get("stop_reason").exists();
    }

    /// Some versions keep the count from the start of the stream, and never write the final one.
    fn check_output(&self, out: &mut Transcript, reply: Latest) {
        let entry = self.own.get(&reply.key).and_then(|&index| out.entries.get_mut(index));
        if let Some(EntryKind::Reply(usage)) = entry.map(|entry| &mut entry.kind) {
            usage.partial |= is_too_few(usage.output, reply.written);
        }
    }

    /// Call it once the whole file is read.
    pub fn finish(&self, out: &mut Transcript) {
        for reply in &self.latest {
            self.check_output(out, *reply);
            out.unsettled.extend((!reply.has_stopped).then_some(reply.key));
        }
    }

    /// Takes later counts for a reply that is known.
    pub fn update(&mut self, out: &mut Transcript, at: Time, key: u64, counts: Json<'_>) {
        let Some(entry) = self.own.get(&key).map(|&index| &mut out.entries[index]) else { return };
        let actor = entry.actor;
        if let EntryKind::Reply(known) = &mut entry.kind
            && counts.get("output_tokens").count() >= known.output
        {
            tokens::update(known, counts);
            self.count_advisors(out, at, actor, key, counts);
        }
    }

    fn count_advisors(
        &mut self,
        out: &mut Transcript,
        at: Time,
        actor: usize,
        reply: u64,
        counts: Json<'_>,
    ) {
        for (number, usage) in tokens::advisors(counts).enumerate() {
            let (key, kind) = (key_of((reply, number)), EntryKind::Reply(usage));
            match self.advisors.get(&key) {
                Some(&index) => out.entries[index].kind = kind,
                None => _ = self.advisors.insert(key, out.add(at, actor, key, kind)),
            }
        }
    }
}
