//! Where sessions come from: ledgers, and agents' transcripts replayed into the same records.
//!
//! Nothing counts twice. Ledgers are loaded first, and the stretches of a conversation that they cover are
//! left out of its transcript. Transcripts are then taken oldest first, and a prompt or reply belongs to
//! the first that has it.

mod conversation;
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

use crate::agents::transcript::{Moment, Thread, Wanted};
use crate::config::Settings;
use crate::ledger::Ledger;
use crate::rule::record::Entry;
use crate::rule::step::Time;
use conversation::{Claims, Conversation, Parts, Story};
pub use files::Named;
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

/// The files and folders to load.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub paths: Vec<PathBuf>,
    /// Conversations that were named by their id.
    pub conversations: Vec<Named>,
    /// Also every transcript in the agents' own folders.
    pub history: bool,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The rules by which transcripts are judged.
    pub settings: &'a Settings,
    pub window: Window,
    /// Whether replayed steps need a summary and a reason.
    pub describes: bool,
    /// Is told how many bytes of transcripts have been read, and how many there are.
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
}

#[derive(Debug)]
pub struct Loaded<T> {
    /// In order of start.
    pub sessions: Vec<T>,
    /// Files that could not be read, and damaged lines.
    pub problems: Vec<String>,
}

/// What came of one ledger or conversation.
struct Taken<T> {
    sessions: Vec<(Time, T)>,
    problems: Vec<String>,
}

/// Hands each session to `each`, on several threads. A file that cannot be read does not stop the others.
pub fn load<T: Send>(
    inputs: &Inputs,
    options: Options<'_>,
    each: impl Fn(Session) -> T + Sync,
) -> Loaded<T> {
    let hand_on = |mut session: Session| {
        session.ledger = options.window.cut(session.ledger)?;
        Some((session.ledger.header.started_at, each(session)))
    };
    let files::Found { ledgers, threads, nearby, mut problems } = files::find(inputs);
    let (mut taken, covered): (Vec<_>, Vec<_>) =
        distinct(ledgers).into_par_iter().map(|path| take_ledger(path, hand_on)).unzip();
    let mut runs: HashMap<String, Vec<Run>> = HashMap::default();
    covered.into_iter().flatten().for_each(|(id, run)| runs.entry(id).or_default().push(run));

    let mut conversations = conversations(threads, nearby, options.window);
    // A governed conversation goes before its forks, or they would count what its ledger has.
    let first_run = |it: &Conversation| runs.get(&it.id)?.iter().map(|run| run.start).min();
    conversations.sort_by_key(|conversation| first_run(conversation).unwrap_or(Time::MAX_UTC));
    let replay = Replay::new(options, inputs.history);
    let wanted = Wanted { since: None, text_of: &|path| replay.sorter.is_plan_file(path) };
    let take = |conversation: &Conversation, parts: Parts| {
        let runs = runs.get(&conversation.id).map_or(&[][..], Vec::as_slice);
        take_conversation(conversation, Story::of(parts), runs, &replay, !inputs.history, hand_on)
    };
    let (mut done, all) = (0, conversations.iter().map(Conversation::bytes).sum());
    let mut claims = Claims::default();
    let claim = |conversation: &Conversation, parts: &mut Parts| {
        claims.claim(parts);
        done += conversation.bytes();
        (options.progress)(done, all);
    };
    taken.extend(pipeline::run(
        &conversations,
        Conversation::bytes,
        |it| it.read(wanted),
        claim,
        take,
    ));

    problems.extend(taken.iter_mut().flat_map(|taken| taken.problems.drain(..)));
    let mut sessions: Vec<_> = taken.into_iter().flat_map(|taken| taken.sessions).collect();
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

/// Also returns the conversations that the ledger covers, and when.
fn take_ledger<T>(
    path: PathBuf,
    hand_on: impl Fn(Session) -> Option<(Time, T)>,
) -> (Taken<T>, Vec<(String, Run)>) {
    let mut ledger = match Ledger::read(&path) {
        Ok(ledger) => ledger,
        Err(error) => {
            return (Taken { sessions: Vec::new(), problems: vec![error.to_string()] }, Vec::new());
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
    let sessions = hand_on(Session { ledger, replayed: false, path }).into_iter().collect();
    (Taken { sessions, problems }, covered)
}

/// The conversations that `threads` are of, less those that were over before the window.
fn conversations(
    mut threads: Vec<Thread>,
    nearby: Vec<Thread>,
    window: Window,
) -> Vec<Conversation> {
    let asked_for: HashSet<String> = threads.iter().map(|it| it.head.actor.id.clone()).collect();
    threads.extend(nearby);
    files::each_once(&mut threads);
    let mut conversations = Conversation::group(threads);
    conversations.retain(|it| it.threads.iter().any(|it| asked_for.contains(&it.head.actor.id)));
    // One that starts with a later one may be its original, and must lay claim to what they share.
    let is_over = |it: &Conversation| {
        it.threads.iter().all(|thread| (it.started_at()..window.since).contains(&thread.changed_at))
    };
    let starts: HashSet<Time> =
        conversations.iter().filter(|it| !is_over(it)).map(Conversation::started_at).collect();
    conversations.retain(|conversation| starts.contains(&conversation.started_at()));
    conversations
}

/// What lies before, between and after a conversation's governed runs is a session each.
fn take_conversation<T>(
    conversation: &Conversation,
    mut story: Story,
    runs: &[Run],
    replay: &Replay<'_>,
    keeps_empty: bool,
    hand_on: impl Fn(Session) -> Option<(Time, T)>,
) -> Taken<T> {
    let is_empty = story.moments.is_empty() && story.unreadable.is_empty();
    for times in runs.iter().map(|run| run.times(&story.moments)).collect::<Vec<_>>() {
        story.moments.iter_mut().for_each(|moment| moment.counts &= !times.contains(&moment.at));
    }
    story.settle();
    let mut stretches = vec![std::mem::take(&mut story.moments)];
    if !runs.is_empty() {
        let moments = std::mem::take(&mut stretches[0]);
        stretches.resize_with(runs.len() + 1, Vec::new);
        let stretch = |moment: &Moment| runs.iter().filter(|run| run.start <= moment.at).count();
        moments.into_iter().for_each(|moment| stretches[stretch(&moment)].push(moment));
    }
    stretches.retain(|moments| moments.iter().any(Moment::is_work) || is_empty && keeps_empty);
    let session = |(number, moments): (usize, Vec<Moment>)| {
        let id = if number == 0 {
            conversation.id.clone()
        } else {
            format!("{}+{number}", conversation.id)
        };
        let started_at = moments.first().map_or(conversation.started_at(), |first| first.at);
        let ledger =
            replay.ledger(replay.header(conversation, &story, id, started_at), &story, moments);
        hand_on(Session { ledger, replayed: true, path: conversation.threads[0].path.clone() })
    };
    let sessions = stretches.into_iter().enumerate().filter_map(session).collect();
    story.unreadable.extend(story.damage.iter().map(ToString::to_string));
    Taken { sessions, problems: story.unreadable }
}
