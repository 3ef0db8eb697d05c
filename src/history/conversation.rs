//! A conversation with its subagents, put together from transcripts so that nothing in it counts twice.

use foldhash::{HashMap, HashSet};

use crate::agents::transcript::{
    EntryKind, ReadOptions, Transcript, TranscriptEntry, TranscriptSource,
};
use crate::rule::event::Actor;
use crate::rule::step::{Time, fingerprint};

#[derive(Debug)]
pub struct Conversation {
    pub id: String,
    /// Never empty. Its own come first, the longest copy before others, and then its subagents by age.
    pub sources: Vec<TranscriptSource>,
}

impl Conversation {
    /// Groups transcripts, and orders the groups so that an original comes before its copies.
    pub fn group(sources: Vec<TranscriptSource>) -> Vec<Self> {
        /// Deeper than subagents nest. It ends a cycle of parents in damaged files.
        const DEEPEST: usize = 64;
        let parents: HashMap<String, String> = (sources.iter().map(|source| &source.head.actor))
            .filter_map(|actor| Some((actor.id.clone(), actor.parent.clone()?)))
            .collect();
        let mut groups: HashMap<(&str, String), Vec<TranscriptSource>> = HashMap::default();
        for source in sources {
            let Actor { id, parent } = &source.head.actor;
            let above = std::iter::successors(parent.as_ref(), |id| parents.get(*id));
            let root = above.take(DEEPEST).last().unwrap_or(id).clone();
            groups.entry((source.agent, root)).or_default().push(source);
        }
        let conversation = |((_, id), mut sources): ((&str, String), Vec<TranscriptSource>)| {
            sources.sort_by_cached_key(|TranscriptSource { head, bytes, path, .. }| {
                let age = head.actor.parent.as_ref().map(|_| head.started_at);
                (age, std::cmp::Reverse(*bytes), path.clone(), head.actor.id.clone())
            });
            Self { id, sources }
        };
        let mut conversations: Vec<Self> = groups.into_iter().map(conversation).collect();
        // A copy that goes on starts at the same time as its original, and is longer.
        conversations
            .sort_by_cached_key(|it| (it.started_at(), it.sources[0].bytes, it.id.clone()));
        conversations
    }

    pub fn started_at(&self) -> Time {
        self.sources[0].head.started_at.unwrap_or(self.sources[0].changed_at)
    }

    pub fn bytes(&self) -> u64 {
        self.sources.iter().map(|source| source.bytes).sum()
    }

    /// One transcript for each source. That of an unreadable file has only the error.
    pub fn read(&self, options: ReadOptions<'_>) -> Vec<Transcript> {
        let read = |source: &TranscriptSource| {
            (source.format.read)(source, options).unwrap_or_else(|cause| Transcript {
                unreadable: vec![format!("cannot read {}: {cause}", source.path.display())],
                ..Transcript::default()
            })
        };
        let mut parts: Vec<Transcript> = self.sources.iter().map(read).collect();
        // A subagent's own file has more than the copy of its messages in its parent's file.
        let filed: HashSet<String> =
            parts.iter().filter_map(|it| Some(it.actors.first()?.id.clone())).collect();
        for Transcript { entries, actors, .. } in &mut parts {
            let echoed: Vec<bool> = actors.iter().map(|actor| filed.contains(&actor.id)).collect();
            entries.retain(|entry| entry.actor == 0 || !echoed[entry.actor]);
        }
        parts
    }
}

/// For each prompt and reply seen so far, the transcript that had it first.
#[derive(Debug, Default)]
pub struct Deduplicator {
    owners: HashMap<u64, u32>,
    sources: u32,
}

impl Deduplicator {
    /// Gives these keys, and the actors with these ids, to a transcript that is no longer there.
    pub fn claim<'a>(&mut self, keys: Vec<u64>, actors: impl Iterator<Item = &'a String>) {
        let source = self.sources;
        self.sources += 1;
        self.owners
            .extend(keys.into_iter().chain(actors.map(fingerprint)).map(|key| (key, source)));
    }

    /// Drops, or marks as not counting, what an earlier transcript also has.
    pub fn mark_duplicates(&mut self, parts: &mut [Transcript]) {
        let first_source = self.sources;
        for transcript in parts.iter_mut().filter(|it| it.unreadable.is_empty()) {
            let source = self.sources;
            self.sources += 1;
            self.owners.insert(fingerprint(&transcript.actors[0].id), source);
            let (mut index, copied) = (0, self.copied(transcript));
            transcript.entries.retain_mut(|entry| {
                let owner = *self.owners.entry(entry.key).or_insert(source);
                entry.counts &= owner == source;
                index += 1;
                // A copy from another conversation stays, since the agent's own totals include it.
                index > copied && (owner == source || owner < first_source)
            });
        }
    }

    /// How many entries a transcript opens with that are its parent's.
    fn copied(&self, transcript: &Transcript) -> usize {
        let Some(copy) = &transcript.copy else { return 0 };
        if !self.owners.contains_key(&fingerprint(&copy.of)) {
            return copy.guess;
        }
        let last = copy.replies.iter().rfind(|(_, key)| self.owners.contains_key(key));
        last.map_or(0, |(entries, _)| *entries)
    }
}

/// Joins a conversation's transcripts into one, in order of time.
pub fn merge(parts: Vec<Transcript>) -> Transcript {
    let (mut all, mut lists) = (Transcript::default(), Vec::new());
    for mut part in parts {
        part.entries.iter_mut().for_each(|entry| entry.actor += all.actors.len());
        part.switches.iter_mut().for_each(|switch| switch.actor += all.actors.len());
        lists.push(part.entries);
        all.switches.append(&mut part.switches);
        all.pull_requests.append(&mut part.pull_requests);
        all.unsettled.append(&mut part.unsettled);
        all.actors.append(&mut part.actors);
        all.damage.append(&mut part.damage);
        all.unreadable.append(&mut part.unreadable);
        all.folder = all.folder.or(part.folder);
        all.title = all.title.or(part.title);
        all.branch = all.branch.or(part.branch);
        all.unknown_usage = all.unknown_usage.or(part.unknown_usage);
        all.gap = all.gap.or(part.gap);
    }
    Transcript { entries: interleave(lists), ..all }
}

/// Each transcript keeps its own order, whatever its clock did.
fn interleave(mut sources: Vec<Vec<TranscriptEntry>>) -> Vec<TranscriptEntry> {
    if sources.len() <= 1 {
        return sources.pop().unwrap_or_default();
    }
    let mut order: Vec<(Time, usize)> = Vec::new();
    for (source, entries) in sources.iter().enumerate() {
        let mut due = Time::MIN_UTC;
        for (index, entry) in entries.iter().enumerate() {
            // A total may cover what subagents did up to its transcript's next entry.
            let next_at = entries.get(index + 1).map_or(Time::MAX_UTC, |next| next.at);
            let is_total = matches!(entry.kind, EntryKind::Total { .. });
            due = due.max(if is_total { next_at } else { entry.at });
            order.push((due, source));
        }
    }
    order.sort();
    let mut sources: Vec<_> = sources.into_iter().map(Vec::into_iter).collect();
    let mut entries = Vec::with_capacity(order.len());
    entries.extend(order.into_iter().filter_map(|(_, source)| sources[source].next()));
    entries
}
