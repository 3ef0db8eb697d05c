//! How a scan uses the archive, and how it adds to it.

mod migration;

use std::io;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use foldhash::{HashMap, HashSet};

use super::archive::{Archive, Archived, Body, FORMAT, Head, Saved, start_key};
use super::conversation::Conversation;
use crate::agents::transcript::{EntryKind, Transcript, TranscriptEntry, TranscriptSource};
use crate::ledger::Ledger;
use crate::rule::record::{Entry, Record};

/// Splits the archived conversations into those whose transcripts are all still there, and the rest.
pub fn by_presence<'a>(
    archived: &'a [Archived],
    sources: &[TranscriptSource],
) -> (Vec<&'a Archived>, Vec<Archived>) {
    let mut by_id = HashMap::<_, Vec<&TranscriptSource>>::default();
    for source in sources.iter().filter(|_| !archived.is_empty()) {
        by_id.entry((source.agent, source.head.actor.id.as_str())).or_default().push(source);
    }
    let is_present = |Archived { head, .. }: &&Archived| {
        let has = |(id, bytes): (&String, &u64)| {
            let copies = head.agent.as_deref().and_then(|agent| by_id.get(&(agent, id.as_str())));
            // One that starts after the archived conversation ended was deleted and made again.
            let is_same = |it: &&TranscriptSource| {
                it.bytes >= *bytes && it.head.started_at <= Some(head.ended_at)
            };
            copies.is_some_and(|copies| copies.iter().any(is_same))
        };
        !head.rewritten && head.sources.iter().all(has)
    };
    let (present, gone): (_, Vec<_>) =
        archived.iter().filter(|it| it.head.agent.is_some()).partition(is_present);
    let mut gone: Vec<Archived> = gone.into_iter().cloned().collect();
    migration::find_new_keys(&mut gone, sources);
    (present, gone)
}

/// The tokens that a ledger has not saved: those just `read` from transcripts, unless the archive has more.
pub fn fullest_tokens(archive: &Archive, ledger: &Ledger, read: Vec<Record>) -> Vec<Record> {
    let is_usage = |record: &Record| matches!(record.entry, Entry::Usage(_));
    let kept = || archive.tokens_of(&ledger.header)?.body().ok();
    let Some(mut kept) = (!read.is_empty()).then(kept).flatten() else { return read };
    let saved_until = ledger.records.iter().filter(|it| is_usage(it)).map(|it| it.at).max();
    kept.tokens.retain(|record| Some(record.at) > saved_until);
    if kept.tokens.len() <= read.iter().filter(|it| is_usage(it)).count() {
        return read;
    }
    let has_grown = kept.ledger_records != ledger.records.len();
    kept.tokens.extend(read.into_iter().filter(|it| has_grown && !is_usage(it)));
    kept.tokens
}

/// What is known of a conversation before it is replayed.
pub(super) struct Begun {
    head: Head,
    body: Body,
    /// With those that count for another conversation.
    all_keys: HashSet<u64>,
}

/// Saves what a scan reads.
pub struct Archiver<'a> {
    archive: &'a Archive,
    results: Mutex<Vec<io::Result<Saved>>>,
}

impl<'a> Archiver<'a> {
    pub fn new(archive: &'a Archive) -> Self {
        Self { archive, results: Mutex::default() }
    }

    /// Brings the files of earlier formats to today's.
    pub fn migrate(&self) -> io::Result<()> {
        migration::rewrite(self.archive)
    }

    pub fn results(self) -> Vec<io::Result<Saved>> {
        self.results.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, result: io::Result<Saved>) {
        self.results.lock().unwrap_or_else(PoisonError::into_inner).push(result);
    }

    /// `None` if there is nothing to keep, or if a part that the archive may have could not be read.
    pub(super) fn begin(conversation: &Conversation, timeline: &Transcript) -> Option<Begun> {
        let own = || timeline.entries.iter().filter(|entry| entry.counts);
        let ended_at =
            own().map(|entry| entry.at).max().filter(|_| timeline.unreadable.is_empty())?;
        own().find(|entry| entry.is_work())?;
        // The longest copy of a transcript comes first, and so is collected last.
        let sources = conversation.sources.iter().rev();
        let head = Head {
            gov_archive: FORMAT,
            agent: Some(conversation.sources[0].agent.into()),
            id: conversation.id.clone(),
            ended_at,
            sources: sources.map(|it| (it.head.actor.id.clone(), it.bytes)).collect(),
            rewritten: false,
        };
        let mut seen = HashSet::default();
        let keys = own().map(|entry| entry.key).filter(|key| seen.insert(*key)).collect();
        let is_finished = |entry: &&TranscriptEntry| {
            matches!(entry.kind, EntryKind::Reply(_)) && !timeline.unsettled.contains(&entry.key)
        };
        let replies = own().filter(is_finished).map(|entry| entry.key).collect();
        let all_keys = timeline.entries.iter().map(|entry| entry.key).collect();
        Some(Begun { head, body: Body { keys, replies, ..Body::default() }, all_keys })
    }

    pub(super) fn conversation(
        &self,
        Begun { head, mut body, all_keys }: Begun,
        ledgers: Vec<Ledger>,
        replaces: &[&Path],
    ) {
        let old = replaces.iter().filter_map(|path| Archived::open(path.into()).ok());
        let has_more = |old: &Archived| {
            old.body().is_ok_and(|it| !it.replies.iter().all(|key| all_keys.contains(key)))
        };
        let fuller: Vec<Archived> = old.filter(has_more).collect();
        if !fuller.is_empty() {
            let keep = |old: &Archived| old.rewrite(&Head { rewritten: true, ..old.head.clone() });
            return self.note(fuller.iter().try_for_each(keep).map(|()| Saved::PutOff));
        }
        for Ledger { header, mut records, damage, .. } in ledgers {
            if !damage.is_empty() {
                let entry = Entry::Gap { reason: "its transcript had damaged lines".into() };
                records.insert(0, Record { at: header.started_at, entry });
            }
            body.sessions.push((header, records));
        }
        self.note(self.archive.save(&head, body.keys[0], &body, replaces));
    }

    pub(super) fn tokens(&self, ledger: &Ledger, unsaved: &[Record]) {
        let tokens = unsaved.iter().filter(|it| matches!(it.entry, Entry::Usage(_)));
        let Some(ended_at) = tokens.clone().map(|record| record.at).max() else { return };
        let (id, sources) = (ledger.header.session.clone(), Default::default());
        let (tokens, ledger_records) = (tokens.cloned().collect(), ledger.records.len());
        let head =
            Head { gov_archive: FORMAT, agent: None, id, ended_at, sources, rewritten: false };
        let (body, old) = (
            Body { tokens, ledger_records, ..Body::default() },
            self.archive.tokens_of(&ledger.header),
        );
        let replaces = Vec::from_iter(old.iter().map(|it| it.path.as_path()));
        self.note(self.archive.save(&head, start_key(&ledger.header), &body, &replaces));
    }
}
