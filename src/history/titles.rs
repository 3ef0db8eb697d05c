//! The titles of conversations, which are read from the agents' own records each time that they are shown.

use foldhash::HashMap;

use super::files::sources_in;
use crate::agents;
use crate::agents::transcript::{EntryKind, ReadOptions, Transcript};
use crate::ledger::Ledger;
use crate::redact;
use crate::rule::event::Event;
use crate::rule::record::Entry;

/// By the id of each conversation whose record was found.
pub type Titles = HashMap<String, Option<String>>;

/// The name that it was given, or else the start of its first prompt.
pub fn title(transcript: &Transcript) -> Option<String> {
    let prompts = transcript.entries.iter().filter_map(|entry| match &entry.kind {
        EntryKind::Event(Event::Prompt(text)) if entry.actor == 0 => Some(text),
        _ => None,
    });
    let title = transcript.title.iter().chain(prompts).find(|text| !text.trim().is_empty())?;
    Some(redact::prose(title))
}

/// The titles of the conversations that a ledger governed.
pub fn of_ledger(ledger: &Ledger) -> Titles {
    let actors = ledger.records.iter().filter_map(|record| match &record.entry {
        Entry::Actor(actor) if actor.parent.is_none() => Some(actor),
        _ => None,
    });
    let found = actors.filter_map(|actor| {
        // An agent that keeps all its conversations in one database names none to its hooks.
        let everywhere =
            || Some((agents::named(actor.agent.as_deref()?)?.info().transcripts.history)());
        let paths = actor.transcript.clone().map(|path| vec![path]).or_else(everywhere)?;
        let mut sources = paths.iter().flat_map(|path| sources_in(path));
        let source = sources.find(|source| source.head.actor.id == actor.id)?;
        let options = ReadOptions { since: None, keeps_text: &|_| false };
        Some((actor.id.clone(), title(&(source.format.read)(&source, options).ok()?)))
    });
    found.collect()
}
