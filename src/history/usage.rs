//! The tokens of a governed run, read from the agents' own records so that the ledger can keep them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};

use super::conversation::{Claims, Conversation, Story};
use super::files;
use super::runs::Run;
use crate::agents::transcript::{self, FORMATS, Fact, Format, Thread, Wanted};
use crate::ledger::Ledger;
use crate::redact::summarise;
use crate::rule::event::Event;
use crate::rule::record::{Actor, ActorNumber, Entry, Record, Step, StepNumber, Usage};
use crate::rule::step::Time;

/// The records of tokens that `ledger` lacks, for what has happened since its last closing record.
pub fn missing_usage(ledger: &Ledger) -> Vec<Record> {
    let Some((run, records)) = Run::all(ledger).last() else { return Vec::new() };
    let Some(last) = records.last().filter(|last| !matches!(last.entry, Entry::End { .. })) else {
        return Vec::new();
    };
    let cast = Cast::of(ledger);
    let mut heard: BTreeMap<ActorNumber, Vec<(Time, &Step)>> = BTreeMap::new();
    let mut prompted = HashSet::default();
    for record in records {
        match &record.entry {
            Entry::Actor(Actor { actor, .. }) | Entry::Prompt { actor } => {
                heard.entry(cast.root(*actor)).or_default();
                prompted.extend(matches!(record.entry, Entry::Prompt { .. }).then_some(*actor));
            }
            Entry::Step(step) => {
                heard.entry(cast.root(step.actor)).or_default().push((record.at, step))
            }
            _ => {}
        }
    }
    let (mut found, mut claims) = (Vec::new(), Claims::default());
    for (root, steps) in heard {
        let Some(root) = cast.actors.get(&root) else { continue };
        let format = FORMATS.iter().find(|format| Some(format.agent) == root.agent.as_deref());
        let Some(format) = format else { continue };
        let trouble = match cast.conversation(format, root, run.start) {
            // An agent that was opened and left has spent nothing, and may have no transcript.
            None if steps.is_empty() && !prompted.contains(&root.actor) => None,
            None => Some("was not found".into()),
            Some(conversation) => {
                let mut parts =
                    conversation.read(Wanted { since: Some(run.start), text_of: &|_| false });
                claims.claim(&mut parts);
                let mut story = Story::of(parts);
                let times = run.times(&story.moments);
                story.moments.iter_mut().for_each(|it| it.counts &= times.contains(&it.at));
                story.settle();
                let replies = cast.replies(&story, root.actor, &steps);
                let trouble = trouble(&story, replies.is_empty() && !steps.is_empty());
                found.extend(replies);
                trouble
            }
        };
        found.extend(trouble.map(|trouble| {
            let reason =
                summarise(&format!("the transcript of {} {} {trouble}", format.agent, root.id));
            Record { at: last.at, entry: Entry::UsageUnknown { reason } }
        }));
    }
    without_known(found, records)
}

fn trouble(story: &Story, lacks_replies: bool) -> Option<String> {
    let damage = story.damage.first().map(|_| "has a damaged line");
    let other = damage.or(story.gap).or(lacks_replies.then_some("has no tokens for this run"));
    story
        .unreadable
        .first()
        .map(|cause| format!("is not all there: {cause}"))
        .or(other.map(String::from))
}

fn without_known(mut found: Vec<Record>, records: &[Record]) -> Vec<Record> {
    let key = |record: &Record| match &record.entry {
        Entry::Usage(usage) => Some(Ok((record.at, usage.actor, usage.model.clone()))),
        Entry::UsageUnknown { reason } => Some(Err(reason.clone())),
        _ => None,
    };
    let mut known: HashMap<_, u32> = HashMap::default();
    records.iter().filter_map(key).for_each(|key| *known.entry(key).or_default() += 1);
    found.retain(|record| {
        let left = key(record).and_then(|key| known.get_mut(&key)).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_none()
    });
    found
}

/// A ledger's actors.
struct Cast<'a> {
    actors: HashMap<ActorNumber, &'a Actor>,
    numbers: HashMap<&'a str, ActorNumber>,
}

impl<'a> Cast<'a> {
    fn of(ledger: &'a Ledger) -> Self {
        let actors = ledger.records.iter().filter_map(|record| match &record.entry {
            Entry::Actor(actor) => Some(actor),
            _ => None,
        });
        Self {
            actors: actors.clone().map(|actor| (actor.actor, actor)).collect(),
            numbers: actors.map(|actor| (actor.id.as_str(), actor.actor)).collect(),
        }
    }

    fn root(&self, actor: ActorNumber) -> ActorNumber {
        let parent = |actor: &ActorNumber| self.actors.get(actor)?.parent.filter(|it| it < actor);
        std::iter::successors(Some(actor), parent).last().unwrap_or(actor)
    }

    /// From the paths that hooks gave, or else from the agent's own folders.
    fn conversation(&self, format: &Format, root: &Actor, since: Time) -> Option<Conversation> {
        let among = |paths: Vec<PathBuf>| {
            let mut threads: Vec<Thread> =
                paths.iter().flat_map(|path| files::threads_in(path)).collect();
            let own = threads.iter().find(|thread| thread.head.actor.id == root.id)?.clone();
            threads.extend(files::relatives(&[own], since));
            files::each_once(&mut threads);
            Conversation::group(threads).into_iter().find(|conversation| conversation.id == root.id)
        };
        let family = self.actors.values().filter(|actor| self.root(actor.actor) == root.actor);
        let given: HashSet<&PathBuf> =
            family.filter_map(|actor| actor.transcript.as_ref()).collect();
        among(given.into_iter().cloned().collect()).or_else(|| {
            let short = &root.id[..root.id.floor_char_boundary(8)];
            let mut paths = (format.history)();
            paths.retain(|path| {
                transcript::stem(path).contains(short) || !transcript::is_named_as_transcript(path)
            });
            among(paths)
        })
    }

    /// Each reply, with the steps that it called.
    fn replies(&self, story: &Story, root: ActorNumber, steps: &[(Time, &Step)]) -> Vec<Record> {
        let numbers: Vec<_> =
            story.actors.iter().map(|it| self.numbers.get(it.id.as_str()).copied()).collect();
        // When each reply's calls were made: by id, and by actor. Hooks may not know a subagent's own id.
        let mut by_id: HashMap<_, Vec<(Time, u64)>> = HashMap::default();
        let mut by_actor: HashMap<_, Vec<(Time, u64)>> = HashMap::default();
        for moment in &story.moments {
            let Fact::Event(Event::Call(call)) = &moment.fact else { continue };
            let (actor, made) = (numbers[moment.actor], (moment.at, moment.key));
            by_id.entry((actor, call.id.as_ref())).or_default().push(made);
            by_actor.entry(actor).or_default().push(made);
        }
        by_actor.values_mut().for_each(|calls| calls.sort_unstable());
        let mut called: HashMap<u64, Vec<StepNumber>> = HashMap::default();
        for (at, step) in steps {
            let actor = Some(step.actor);
            let calls = by_id.get(&(actor, step.call.as_ref()));
            let Some(calls) =
                calls.or_else(|| by_actor.get(&actor)).or_else(|| by_actor.get(&None))
            else {
                continue;
            };
            // A call is dated before its hook runs.
            let (_, reply) = calls[calls.partition_point(|(made, _)| made <= at).saturating_sub(1)];
            called.entry(reply).or_default().push(step.step);
        }
        let reply = |moment: &transcript::Moment| {
            let Fact::Reply(usage) = &moment.fact else { return None };
            let (actor, steps) = (numbers[moment.actor].or(Some(root)), called.remove(&moment.key));
            let usage = Usage { actor, steps: steps.unwrap_or_default(), ..usage.clone() };
            Some(Record { at: moment.at, entry: Entry::Usage(usage) })
        };
        story.moments.iter().filter_map(reply).collect()
    }
}
