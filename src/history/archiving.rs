//! How a scan uses the archive, and how it adds to it.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use foldhash::{HashMap, HashSet};

use super::archive::{Archive, Archived, Body, FORMAT, Head, Saved};
use super::conversation::Conversation;
use crate::agents::transcript::{Transcript, TranscriptSource};
use crate::ledger::Ledger;
use crate::rule::record::{Entry, Record};

/// Splits the archived conversations into those whose transcripts are all still there, and the rest.
pub fn by_presence<'a>(
    archived: &'a [Archived],
    sources: &[TranscriptSource],
) -> (Vec<&'a Archived>, Vec<&'a Archived>) {
    let mut sizes = HashMap::<_, u64>::default();
    for source in sources.iter().filter(|_| !archived.is_empty()) {
        let size = sizes.entry((source.agent, source.head.actor.id.as_str())).or_default();
        *size = source.bytes.max(*size);
    }
    archived.iter().filter(|it| it.head.agent.is_some()).partition(|Archived { head, .. }| {
        let size = |id: &str| sizes.get(&(head.agent.as_deref()?, id)).copied();
        head.sources.iter().all(|(id, bytes)| size(id) >= Some(*bytes))
    })
}

/// The tokens that a ledger has not saved: those just `read` from transcripts, unless the archive has more.
pub fn fullest_tokens(archive: &Archive, ledger: &Ledger, read: Vec<Record>) -> Vec<Record> {
    let is_usage = |record: &Record| matches!(record.entry, Entry::Usage(_));
    let kept = || Archived::open(archive.path(&ledger.header.session, None)).ok()?.body().ok();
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

/// Saves what a scan reads.
pub struct Archiver<'a> {
    archive: &'a Archive,
    results: Mutex<Vec<std::io::Result<Saved>>>,
}

impl<'a> Archiver<'a> {
    pub fn new(archive: &'a Archive) -> Self {
        Self { archive, results: Mutex::default() }
    }

    pub fn results(self) -> Vec<std::io::Result<Saved>> {
        self.results.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn save(&self, head: &Head, body: &Body, replaces: &[&Path]) {
        let result = self.archive.save(head, body, replaces);
        self.results.lock().unwrap_or_else(PoisonError::into_inner).push(result);
    }

    /// `None` if there is nothing to keep, or if a part that the archive may have could not be read.
    pub(super) fn begin(
        conversation: &Conversation,
        timeline: &Transcript,
    ) -> Option<(Head, Body)> {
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
        };
        let mut seen = HashSet::default();
        let keys = own().map(|entry| entry.key).filter(|key| seen.insert(*key)).collect();
        Some((head, Body { keys, ..Body::default() }))
    }

    pub(super) fn conversation(
        &self,
        (head, mut body): (Head, Body),
        ledgers: Vec<Ledger>,
        replaces: &[&Path],
    ) {
        for Ledger { header, mut records, damage, .. } in ledgers {
            if !damage.is_empty() {
                let entry = Entry::Gap { reason: "its transcript had damaged lines".into() };
                records.insert(0, Record { at: header.started_at, entry });
            }
            body.sessions.push((header, records));
        }
        self.save(&head, &body, replaces);
    }

    pub(super) fn tokens(&self, ledger: &Ledger, unsaved: &[Record]) {
        let tokens = unsaved.iter().filter(|it| matches!(it.entry, Entry::Usage(_)));
        let Some(ended_at) = tokens.clone().map(|record| record.at).max() else { return };
        let (id, sources) = (ledger.header.session.clone(), Default::default());
        let (tokens, ledger_records) = (tokens.cloned().collect(), ledger.records.len());
        let head = Head { gov_archive: FORMAT, agent: None, id, ended_at, sources };
        self.save(&head, &Body { tokens, ledger_records, ..Body::default() }, &[]);
    }
}
