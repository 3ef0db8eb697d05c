//! The tokens of a governed run, read from the agents' own records so that the ledger can keep them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};

use super::conversation::{Conversation, Deduplicator, merge};
use super::runs::Run;
use super::{detect, files, totals};
use crate::agents;
use crate::agents::files::stem;
use crate::agents::transcript::{
    EntryKind, Format, PullRequest, ReadOptions, Transcript, TranscriptEntry, TranscriptSource,
};
use crate::ledger::Ledger;
use crate::redact;
use crate::rule::event::{Action, Event};
use crate::rule::record::{Actor, ActorNumber, Entry, Record, Step, StepNumber, Usage};
use crate::rule::step::Time;
use crate::text;

/// The records of tokens, and of calls that no hook told of, that `ledger` lacks, for what has happened since its last closing record.
pub fn missing_usage(ledger: &Ledger) -> Vec<Record> {
    unsaved(ledger, true)
}

/// The replies that `ledger` lacks and that can no longer change, for saving while the agent goes on.
pub fn finished_usage(ledger: &Ledger) -> Vec<Record> {
    let mut records = unsaved(ledger, false);
    records.retain(|it| matches!(it.entry, Entry::Usage(_) | Entry::PullRequest { .. }));
    records
}

fn unsaved(ledger: &Ledger, with_unsettled: bool) -> Vec<Record> {
    let Some((run, records)) = Run::all(ledger).last() else { return Vec::new() };
    let last = records.iter().rfind(|record| record.entry.is_of_run());
    let Some(last) = last.filter(|last| !matches!(last.entry, Entry::End { .. })) else {
        return Vec::new();
    };
    let actors = ActorIndex::of(ledger);
    let mut steps_by_root: BTreeMap<ActorNumber, Vec<(Time, &Step)>> = BTreeMap::new();
    let mut prompted = HashSet::default();
    for record in records {
        match &record.entry {
            Entry::Actor(Actor { actor, .. }) | Entry::Prompt { actor } => {
                steps_by_root.entry(actors.root(*actor)).or_default();
                prompted.extend(matches!(record.entry, Entry::Prompt { .. }).then_some(*actor));
            }
            Entry::Step(step) => {
                steps_by_root.entry(actors.root(step.actor)).or_default().push((record.at, step))
            }
            _ => {}
        }
    }
    let (mut found, mut deduplicator) = (Vec::new(), Deduplicator::default());
    for (root, mut steps) in steps_by_root {
        let Some(root) = actors.actors.get(&root) else { continue };
        let Some(agent) = root.agent.as_deref().and_then(agents::named) else { continue };
        let problem = match actors.conversation(agent.info().transcripts, root, run.start) {
            // An agent that was opened and left has spent nothing, and may have no transcript.
            None if steps.is_empty() && !prompted.contains(&root.actor) => None,
            None => Some("was not found".into()),
            Some(conversation) => {
                let mut parts = conversation
                    .read(ReadOptions { since: Some(run.start), keeps_text: &|_| false });
                deduplicator.mark_duplicates(&mut parts);
                let mut timeline = merge(parts);
                let times = run.times(&timeline.entries);
                timeline.entries.iter_mut().for_each(|it| it.counts &= times.contains(&it.at));
                totals::apply_totals(&mut timeline.entries);
                let mut undecided = HashSet::default();
                if !with_unsettled {
                    timeline.entries.retain(|it| !timeline.unsettled.contains(&it.key));
                    // A step that is later than the transcript's end may or may not be a call of the last reply.
                    let written = timeline.entries.iter().map(|it| it.at).max();
                    let late = steps.extract_if(.., |(at, _)| Some(*at) > written);
                    undecided.extend(late.map(|(_, step)| Some(step.actor)));
                }
                let named = timeline.pull_requests.iter().filter(|it| times.contains(&it.at));
                found.extend(named.map(PullRequest::record));
                let mut replies = actors.replies(&timeline, root.actor, &steps);
                for actor in undecided {
                    let is_its =
                        |it: &Record| matches!(&it.entry, Entry::Usage(it) if it.actor == actor);
                    replies.iter().rposition(is_its).map(|last| replies.remove(last));
                }
                let problem = problem(&timeline, replies.is_empty() && !steps.is_empty());
                found.extend(replies);
                let ran = calls_that_ran(&timeline);
                if ran > steps.len() {
                    let (title, heard) = (agent.info().title, steps.len());
                    let reason = format!(
                        "the transcript of {title} shows {} that ran, and its hooks told gov of {heard}",
                        text::count(ran, "call")
                    );
                    // While it runs, a hook may be on its way.
                    found.extend(
                        (!ledger.live)
                            .then_some(Record { at: last.at, entry: Entry::Gap { reason } }),
                    );
                }
                problem
            }
        };
        found.extend(problem.map(|problem| {
            let reason = redact::names(&format!(
                "the transcript of {} {} {problem}",
                agent.info().name,
                root.id
            ));
            Record { at: last.at, entry: Entry::UsageUnknown { reason } }
        }));
    }
    without_known(found, records)
}

/// Only commands, reads and edits count, since an agent may have other tools that fire no hook.
fn calls_that_ran(timeline: &Transcript) -> usize {
    let mut open = HashSet::default();
    let has_run = |entry: &&TranscriptEntry| match &entry.kind {
        EntryKind::Event(Event::Call(call)) => {
            let is_hooked =
                matches!(call.action, Action::Shell(_) | Action::Look { .. } | Action::Files(_));
            if is_hooked && !call.invalid {
                open.insert((entry.actor, call.id.clone()));
            }
            false
        }
        EntryKind::Event(Event::Done(done)) => {
            open.remove(&(entry.actor, done.call.clone()))
                && !done.denied
                && !done.result.as_ref().is_some_and(|it| it.failed)
        }
        _ => false,
    };
    timeline.entries.iter().filter(|entry| entry.counts).filter(has_run).count()
}

fn problem(timeline: &Transcript, lacks_replies: bool) -> Option<String> {
    let damage = timeline.damage.first().map(|_| "has a damaged line");
    let other = damage.or(timeline.gap).or(lacks_replies.then_some("has no tokens for this run"));
    timeline
        .unreadable
        .first()
        .map(|cause| format!("is not all there: {cause}"))
        .or(other.map(String::from))
}

fn without_known(mut found: Vec<Record>, records: &[Record]) -> Vec<Record> {
    let key = |record: &Record| match &record.entry {
        Entry::Usage(usage) => Some(Ok((record.at, usage.actor, usage.model.clone()))),
        Entry::UsageUnknown { reason } | Entry::Gap { reason } => Some(Err(reason.clone())),
        Entry::PullRequest { name, .. } => Some(Err(name.clone())),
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
struct ActorIndex<'a> {
    actors: HashMap<ActorNumber, &'a Actor>,
    numbers: HashMap<&'a str, ActorNumber>,
}

impl<'a> ActorIndex<'a> {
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
            let mut sources: Vec<TranscriptSource> =
                paths.iter().flat_map(|path| files::sources_in(path)).collect();
            let own = sources.iter().find(|source| source.head.actor.id == root.id)?.clone();
            sources.extend(files::related(&[own], since));
            files::dedup(&mut sources);
            Conversation::group(sources).into_iter().find(|conversation| conversation.id == root.id)
        };
        let family = self.actors.values().filter(|actor| self.root(actor.actor) == root.actor);
        let given: HashSet<&PathBuf> =
            family.filter_map(|actor| actor.transcript.as_ref()).collect();
        among(given.into_iter().cloned().collect()).or_else(|| {
            let short = &root.id[..root.id.floor_char_boundary(8)];
            let mut paths = (format.history)();
            paths
                .retain(|path| stem(path).contains(short) || !detect::is_named_as_transcript(path));
            among(paths)
        })
    }

    /// Each reply, with the steps that it called.
    fn replies(
        &self,
        timeline: &Transcript,
        root: ActorNumber,
        steps: &[(Time, &Step)],
    ) -> Vec<Record> {
        let numbers: Vec<_> =
            timeline.actors.iter().map(|it| self.numbers.get(it.id.as_str()).copied()).collect();
        // When each reply's calls were made: by id, and by actor. Hooks may not know a subagent's own id.
        let mut by_id: HashMap<_, Vec<(Time, u64)>> = HashMap::default();
        let mut by_actor: HashMap<_, Vec<(Time, u64)>> = HashMap::default();
        for entry in &timeline.entries {
            let EntryKind::Event(Event::Call(call)) = &entry.kind else { continue };
            let (actor, made) = (numbers[entry.actor], (entry.at, entry.key));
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
        let reply = |entry: &TranscriptEntry| {
            let EntryKind::Reply(usage) = &entry.kind else { return None };
            let (actor, steps) = (numbers[entry.actor].or(Some(root)), called.remove(&entry.key));
            let usage = Usage { actor, steps: steps.unwrap_or_default(), ..usage.clone() };
            Some(Record { at: entry.at, entry: Entry::Usage(usage) })
        };
        timeline.entries.iter().filter_map(reply).collect()
    }
}
