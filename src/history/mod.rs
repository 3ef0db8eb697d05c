//! Where sessions come from: ledgers, and agents' transcripts replayed into the same records.
//!
//! Nothing counts twice. Ledgers are loaded first, and the segments of a conversation that they cover are
//! left out of its transcript. Transcripts are then read oldest first, and a prompt or reply belongs to
//! the first that has it. Archived conversations whose transcripts are gone come before those.

pub mod archive;
mod archiving;
mod branches;
mod conversation;
mod detect;
mod files;
mod interrupt;
mod pipeline;
mod replay;
mod runs;
mod session;
mod titles;
mod totals;
mod usage;
mod window;
pub mod worktrees;

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::agents::transcript::{ReadOptions, Transcript, TranscriptEntry, TranscriptSource};
use crate::config::Settings;
use crate::ledger::Ledger;
use crate::rule::event::Action;
use crate::rule::record::Entry;
use crate::rule::step::Time;
use crate::testing::paths::may_hold_tests;
use archive::Archived;
pub use archiving::Archiver;
pub use branches::Branches;
use conversation::{Conversation, Deduplicator, merge};
pub use files::{ConversationSources, Inputs};
pub use interrupt::interrupted_at;
use replay::Replay;
use runs::Run;
pub use session::Session;
pub use titles::{Titles, of_ledger as titles_of};
pub use usage::{finished_usage, missing_usage};
pub use window::Window;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The rules by which transcripts are judged.
    pub settings: &'a Settings,
    pub window: Window,
    /// Whether replayed steps need a summary and a reason.
    pub describes: bool,
    pub titles: bool,
    /// Saves what is read.
    pub archiver: Option<&'a Archiver<'a>>,
    /// Called with the bytes of transcripts that have been read, and the total.
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
}

#[derive(Debug)]
pub struct Loaded<T> {
    /// In order of start.
    pub sessions: Vec<T>,
    /// Files that could not be read, and damaged lines.
    pub problems: Vec<String>,
    /// Empty unless they were asked for.
    pub titles: Titles,
}

impl<T> Loaded<T> {
    fn new(sessions: Vec<T>, problems: Vec<String>) -> Self {
        Self { sessions, problems, titles: Titles::default() }
    }
}

/// Calls `each` with every session, in parallel. A file that cannot be read does not stop the others.
pub fn load<T: Send>(
    inputs: &Inputs,
    options: Options<'_>,
    each: impl Fn(Session) -> T + Sync,
) -> Loaded<T> {
    let emit_with = |ledger: Ledger, replayed: bool, path: PathBuf, actions: Vec<Action>| {
        let earlier = options.window.earlier_replies(&ledger);
        let mut ledger = options.window.cut(ledger)?;
        if inputs.branch.as_ref().is_some_and(|name| !branches::is_on(&ledger, name)) {
            return None;
        }
        ledger.only_branch = inputs.branch.clone();
        worktrees::name_repository(&mut ledger.header);
        Some((ledger.header.started_at, each(Session { ledger, replayed, path, earlier, actions })))
    };
    let emit = |ledger, replayed, path| emit_with(ledger, replayed, path, Vec::new());
    let files::Found { ledgers, sources, nearby, mut problems } = files::find(inputs);
    let (mut loaded, covered): (Vec<_>, Vec<_>) = distinct(ledgers)
        .into_par_iter()
        .map(|path| load_ledger(path, inputs, options, emit))
        .unzip();
    let mut runs: HashMap<String, Vec<Run>> = HashMap::default();
    covered.into_iter().flatten().for_each(|(id, run)| runs.entry(id).or_default().push(run));

    let (present, gone) = archiving::by_presence(&inputs.archived, &sources);
    let (mut deduplicator, mut archived_parts) = (Deduplicator::default(), HashMap::default());
    for (file, (sessions, keys)) in
        gone.iter().zip(gone.par_iter().map(|it| load_archived(it, emit)).collect::<Vec<_>>())
    {
        deduplicator.claim(keys, file.head.sources.keys());
        *archived_parts.entry(file.head.id.as_str()).or_default() += sessions.sessions.len();
        loaded.push(sessions);
    }
    let mut replaced: HashMap<&str, Vec<_>> = HashMap::default();
    present.iter().for_each(|it| replaced.entry(&it.head.id).or_default().push(it.path.as_path()));

    let mut conversations = conversations(sources, nearby, options.window);
    // A governed conversation goes before its forks, or they would count what its ledger has.
    let first_run = |it: &Conversation| runs.get(&it.id)?.iter().map(|run| run.start).min();
    conversations.sort_by_key(|conversation| first_run(conversation).unwrap_or(Time::MAX_UTC));
    let replay = Replay::new(options.settings, options.describes, inputs.history);
    let keeps_text =
        &|path: &str| replay.classifier.is_plan_file(path, None) || may_hold_tests(Path::new(path));
    let finish = |conversation: &Conversation, parts: Vec<Transcript>| {
        let runs = runs.get(&conversation.id).map_or(&[][..], Vec::as_slice);
        let (id, timeline) = (conversation.id.as_str(), merge(parts));
        let title = options.titles.then(|| (id.to_owned(), titles::title(&timeline)));
        let saving =
            options.archiver.and_then(|it| Some((it, Archiver::begin(conversation, &timeline)?)));
        let first_part = archived_parts.get(id).copied().unwrap_or(0);
        let (ledgers, problems) =
            load_conversation(conversation, timeline, runs, &replay, !inputs.history, first_part);
        if let Some((archiver, begun)) = saving {
            archiver.conversation(
                begun,
                ledgers.iter().map(|(ledger, _)| ledger.clone()).collect(),
                replaced.get(id).map_or(&[], Vec::as_slice),
            );
        }
        let path = &conversation.sources[0].path;
        let emit = |(ledger, actions)| emit_with(ledger, true, path.clone(), actions);
        let sessions = ledgers.into_iter().filter_map(emit).collect();
        Loaded { sessions, problems, titles: title.into_iter().collect() }
    };
    let (mut done, all) = (0, conversations.iter().map(Conversation::bytes).sum());
    let deduplicate = |conversation: &Conversation, parts: &mut Vec<Transcript>| {
        deduplicator.mark_duplicates(parts);
        done += conversation.bytes();
        (options.progress)(done, all);
    };
    let read = |it: &Conversation| it.read(ReadOptions { since: None, keeps_text });
    loaded.extend(pipeline::run(&conversations, Conversation::bytes, read, deduplicate, finish));

    problems.extend(loaded.iter_mut().flat_map(|loaded| loaded.problems.drain(..)));
    let titles = loaded.iter_mut().flat_map(|loaded| std::mem::take(&mut loaded.titles)).collect();
    let mut sessions: Vec<_> = loaded.into_iter().flat_map(|loaded| loaded.sessions).collect();
    sessions.sort_by_key(|(started_at, _)| *started_at);
    Loaded {
        sessions: sessions.into_iter().map(|(_, session)| session).collect(),
        problems,
        titles,
    }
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
    inputs: &Inputs,
    options: Options<'_>,
    emit: impl Fn(Ledger, bool, PathBuf) -> Option<(Time, T)>,
) -> (Loaded<(Time, T)>, Covered) {
    let mut ledger = match Ledger::read(&path) {
        Ok(ledger) => ledger,
        Err(error) => {
            return (Loaded::new(vec![], vec![error.to_string()]), vec![]);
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
    let mut unsaved = missing_usage(&ledger);
    if let Some(archive) = &inputs.archive {
        unsaved = archiving::fullest_tokens(archive, &ledger, unsaved);
    }
    options.archiver.inspect(|archiver| archiver.tokens(&ledger, &unsaved));
    ledger.records.extend(unsaved);
    // A scan of the history meets the transcripts anyway.
    let titles = (options.titles && !inputs.history).then(|| titles::of_ledger(&ledger));
    let problems = ledger.damage.iter().map(ToString::to_string).collect();
    let sessions = emit(ledger, false, path).into_iter().collect();
    (Loaded { sessions, problems, titles: titles.unwrap_or_default() }, covered)
}

/// The sessions in a file of the archive, and the keys of their prompts and replies.
fn load_archived<T>(
    file: &Archived,
    emit: impl Fn(Ledger, bool, PathBuf) -> Option<T>,
) -> (Loaded<T>, Vec<u64>) {
    let session = |(header, records)| {
        emit(Ledger { header, records, ..Ledger::default() }, true, file.path.clone())
    };
    match file.body() {
        Ok(body) => (
            Loaded::new(body.sessions.into_iter().filter_map(session).collect(), vec![]),
            body.keys,
        ),
        Err(error) => (Loaded::new(vec![], vec![error.to_string()]), vec![]),
    }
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
/// They are numbered from `first_part`. Returns them, and what could not be read.
fn load_conversation(
    conversation: &Conversation,
    mut timeline: Transcript,
    runs: &[Run],
    replay: &Replay<'_>,
    keeps_empty: bool,
    first_part: usize,
) -> (Vec<(Ledger, Vec<Action>)>, Vec<String>) {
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
        let (mut ledger, actions) = replay.ledger(header, &timeline, entries);
        branches::add(&mut ledger, &timeline);
        (ledger, actions)
    };
    let sessions = (first_part..).zip(segments).map(session).collect();
    timeline.unreadable.extend(timeline.damage.iter().map(ToString::to_string));
    (sessions, timeline.unreadable)
}
