//! Where sessions come from: ledgers, and agents' transcripts replayed into the same records.
//!
//! Nothing counts twice. Ledgers are loaded first, and the segments of a conversation that they cover are
//! left out of its transcript. Transcripts are then read oldest first, and a prompt or reply belongs to
//! the first that has it.

mod conversation;
mod detect;
mod files;
mod pipeline;
mod replay;
mod runs;
mod totals;
mod usage;
mod window;

use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::agents::transcript::{ReadOptions, Transcript, TranscriptEntry, TranscriptSource};
use crate::config::Settings;
use crate::ledger::Ledger;
use crate::rule::record::Entry;
use crate::rule::step::Time;
use conversation::{Conversation, Deduplicator, merge};
pub use files::{ConversationSources, Inputs};
use replay::Replay;
use runs::Run;
pub use usage::missing_usage;
pub use window::Window;

/// One session, already cut to the window that was asked for.
#[derive(Clone, Debug)]
pub struct Session {
    pub ledger: Ledger,
    /// It comes from a transcript, so it was not governed.
    pub replayed: bool,
    /// The ledger, or the transcript of the main conversation.
    pub path: PathBuf,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The rules by which transcripts are judged.
    pub settings: &'a Settings,
    pub window: Window,
    /// Whether replayed steps need a summary and a reason.
    pub describes: bool,
    /// Called with the bytes of transcripts that have been read, and the total.
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
}

#[derive(Debug)]
pub struct Loaded<T> {
    /// In order of start.
    pub sessions: Vec<T>,
    /// Files that could not be read, and damaged lines.
    pub problems: Vec<String>,
}

/// Calls `each` with every session, in parallel. A file that cannot be read does not stop the others.
pub fn load<T: Send>(
    inputs: &Inputs,
    options: Options<'_>,
    each: impl Fn(Session) -> T + Sync,
) -> Loaded<T> {
    let emit = |mut session: Session| {
        session.ledger = options.window.cut(session.ledger)?;
        Some((session.ledger.header.started_at, each(session)))
    };
    let files::Found { ledgers, sources, nearby, mut problems } = files::find(inputs);
    let (mut loaded, covered): (Vec<_>, Vec<_>) =
        distinct(ledgers).into_par_iter().map(|path| load_ledger(path, emit)).unzip();
    let mut runs: HashMap<String, Vec<Run>> = HashMap::default();
    covered.into_iter().flatten().for_each(|(id, run)| runs.entry(id).or_default().push(run));

    let mut conversations = conversations(sources, nearby, options.window);
    // A governed conversation goes before its forks, or they would count what its ledger has.
    let first_run = |it: &Conversation| runs.get(&it.id)?.iter().map(|run| run.start).min();
    conversations.sort_by_key(|conversation| first_run(conversation).unwrap_or(Time::MAX_UTC));
    let replay = Replay::new(options.settings, options.describes, inputs.history);
    let keeps_text = &|path: &str| replay.classifier.is_plan_file(path, None);
    let finish = |conversation: &Conversation, parts: Vec<Transcript>| {
        let runs = runs.get(&conversation.id).map_or(&[][..], Vec::as_slice);
        load_conversation(conversation, merge(parts), runs, &replay, !inputs.history, emit)
    };
    let (mut done, all) = (0, conversations.iter().map(Conversation::bytes).sum());
    let mut deduplicator = Deduplicator::default();
    let deduplicate = |conversation: &Conversation, parts: &mut Vec<Transcript>| {
        deduplicator.mark_duplicates(parts);
        done += conversation.bytes();
        (options.progress)(done, all);
    };
    let read = |it: &Conversation| it.read(ReadOptions { since: None, keeps_text });
    loaded.extend(pipeline::run(&conversations, Conversation::bytes, read, deduplicate, finish));

    problems.extend(loaded.iter_mut().flat_map(|loaded| loaded.problems.drain(..)));
    let mut sessions: Vec<_> = loaded.into_iter().flat_map(|loaded| loaded.sessions).collect();
    sessions.sort_by_key(|(started_at, _)| *started_at);
    Loaded { sessions: sessions.into_iter().map(|(_, session)| session).collect(), problems }
}

/// Of several copies of one ledger, the longest.
fn distinct(mut ledgers: Vec<PathBuf>) -> Vec<PathBuf> {
    if ledgers.len() > 1 {
        let size = |path: &PathBuf| path.metadata().map_or(0, |file| file.len());
        ledgers.sort_by_cached_key(|path| (std::cmp::Reverse(size(path)), path.clone()));
        let mut seen = HashSet::default();
        ledgers.retain(|path| {
            Ledger::read_header(path).ok().is_none_or(|it| seen.insert((it.session, it.started_at)))
        });
    }
    ledgers
}

/// The conversations that a ledger covers, by id, and when.
type Covered = Vec<(String, Run)>;

fn load_ledger<T>(
    path: PathBuf,
    emit: impl Fn(Session) -> Option<(Time, T)>,
) -> (Loaded<(Time, T)>, Covered) {
    let mut ledger = match Ledger::read(&path) {
        Ok(ledger) => ledger,
        Err(error) => {
            return (Loaded { sessions: vec![], problems: vec![error.to_string()] }, vec![]);
        }
    };
    let mut covered = Vec::new();
    let runs: Vec<Run> = Run::all(&ledger).map(|(run, _)| run).collect();
    for record in &ledger.records {
        if let Entry::Actor(actor) = &record.entry
            && actor.agent.is_some()
            && actor.parent.is_none()
        {
            covered.extend(runs.iter().map(|run| (actor.id.clone(), *run)));
        }
    }
    // A session that is running or was interrupted has not saved its tokens.
    ledger.records.extend(missing_usage(&ledger));
    let problems = ledger.damage.iter().map(ToString::to_string).collect();
    let sessions = emit(Session { ledger, replayed: false, path }).into_iter().collect();
    (Loaded { sessions, problems }, covered)
}

/// The conversations that `sources` are of, less those that were over before the window.
fn conversations(
    mut sources: Vec<TranscriptSource>,
    nearby: Vec<TranscriptSource>,
    window: Window,
) -> Vec<Conversation> {
    let asked_for: HashSet<String> = sources.iter().map(|it| it.head.actor.id.clone()).collect();
    sources.extend(nearby);
    files::dedup(&mut sources);
    let mut conversations = Conversation::group(sources);
    conversations.retain(|it| it.sources.iter().any(|it| asked_for.contains(&it.head.actor.id)));
    // One that starts at the same time as a later one may be its original, and is needed to find the duplicates.
    let is_over = |it: &Conversation| {
        it.sources.iter().all(|source| (it.started_at()..window.since).contains(&source.changed_at))
    };
    let starts: HashSet<Time> =
        conversations.iter().filter(|it| !is_over(it)).map(Conversation::started_at).collect();
    conversations.retain(|conversation| starts.contains(&conversation.started_at()));
    conversations
}

/// Makes a session of each part of a conversation that lies before, between or after its governed runs.
fn load_conversation<T>(
    conversation: &Conversation,
    mut timeline: Transcript,
    runs: &[Run],
    replay: &Replay<'_>,
    keeps_empty: bool,
    emit: impl Fn(Session) -> Option<(Time, T)>,
) -> Loaded<(Time, T)> {
    let is_empty = timeline.entries.is_empty() && timeline.unreadable.is_empty();
    for times in runs.iter().map(|run| run.times(&timeline.entries)).collect::<Vec<_>>() {
        timeline.entries.iter_mut().for_each(|entry| entry.counts &= !times.contains(&entry.at));
    }
    totals::apply_totals(&mut timeline.entries);
    let mut segments = vec![std::mem::take(&mut timeline.entries)];
    if !runs.is_empty() {
        segments.resize_with(runs.len() + 1, Vec::new);
        for entry in std::mem::take(&mut segments[0]) {
            segments[runs.iter().filter(|run| run.start <= entry.at).count()].push(entry);
        }
    }
    segments.retain(|it| it.iter().any(TranscriptEntry::is_work) || is_empty && keeps_empty);
    let session = |(number, entries): (usize, Vec<TranscriptEntry>)| {
        let suffix = if number == 0 { String::new() } else { format!("+{number}") };
        let id = conversation.id.clone() + &suffix;
        let started_at = entries.first().map_or(conversation.started_at(), |first| first.at);
        let header = replay.header(conversation, &timeline, id, started_at);
        let ledger = replay.ledger(header, &timeline, entries);
        emit(Session { ledger, replayed: true, path: conversation.sources[0].path.clone() })
    };
    let sessions = segments.into_iter().enumerate().filter_map(session).collect();
    timeline.unreadable.extend(timeline.damage.iter().map(ToString::to_string));
    Loaded { sessions, problems: timeline.unreadable }
}
