//! Counts each reply's tokens once, though every block of the reply repeats them as far as they have grown.

use foldhash::HashMap;

use super::tokens;
use crate::agents::transcript::{EntryKind, Transcript};
use crate::json::Json;
use crate::rule::step::{Time, fingerprint};

/// Entries by their keys.
#[derive(Default)]
pub struct Replies {
    own: HashMap<u64, usize>,
    advisors: HashMap<u64, usize>,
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
        if self.own.contains_key(&key) {
            return self.update(out, at, key, counts);
        }
        if counts.exists() {
            let usage = tokens::usage(message.get("model").string(), counts);
            self.own.insert(key, out.add(at, actor, key, EntryKind::Reply(usage)));
            self.count_advisors(out, at, actor, key, counts);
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
            let (key, kind) = (fingerprint((reply, number)), EntryKind::Reply(usage));
            match self.advisors.get(&key) {
                Some(&index) => out.entries[index].kind = kind,
                None => _ = self.advisors.insert(key, out.add(at, actor, key, kind)),
            }
        }
    }
}
