//! A conversation with its subagents, put together from threads so that nothing in it counts twice.

use foldhash::{HashMap, HashSet};

use super::totals;
use crate::agents::transcript::{Fact, Moment, Thread, Transcript, Wanted};
use crate::ledger::Damage;
use crate::rule::event::Actor;
use crate::rule::step::{Time, fingerprint};

#[derive(Debug)]
pub struct Conversation {
    pub id: String,
    /// Never empty. Its own come first, the longest copy before others, and then its subagents by age.
    pub threads: Vec<Thread>,
}

impl Conversation {
    /// Groups threads, and orders the groups so that an original comes before its copies.
    pub fn group(threads: Vec<Thread>) -> Vec<Self> {
        /// Deeper than subagents go; it ends a ring of parents in damaged files.
        const DEEPEST: usize = 64;
        let parents: HashMap<String, String> = (threads.iter().map(|thread| &thread.head.actor))
            .filter_map(|actor| Some((actor.id.clone(), actor.parent.clone()?)))
            .collect();
        let mut groups: HashMap<(&str, String), Vec<Thread>> = HashMap::default();
        for thread in threads {
            let Actor { id, parent } = &thread.head.actor;
            let above = std::iter::successors(parent.as_ref(), |id| parents.get(*id));
            let root = above.take(DEEPEST).last().unwrap_or(id).clone();
            groups.entry((thread.format.agent, root)).or_default().push(thread);
        }
        let conversation = |((_, id), mut threads): ((&str, String), Vec<Thread>)| {
            threads.sort_by_cached_key(|Thread { head, bytes, path, .. }| {
                let age = head.actor.parent.as_ref().map(|_| head.started_at);
                (age, std::cmp::Reverse(*bytes), path.clone(), head.actor.id.clone())
            });
            Self { id, threads }
        };
        let mut conversations: Vec<Self> = groups.into_iter().map(conversation).collect();
        // A copy that goes on starts at the same time as its original, and is longer.
        conversations
            .sort_by_cached_key(|it| (it.started_at(), it.threads[0].bytes, it.id.clone()));
        conversations
    }

    pub fn started_at(&self) -> Time {
        self.threads[0].head.started_at.unwrap_or(self.threads[0].changed_at)
    }

    pub fn bytes(&self) -> u64 {
        self.threads.iter().map(|thread| thread.bytes).sum()
    }

    pub fn read(&self, wanted: Wanted<'_>) -> Parts {
        let mut parts = Parts::default();
        for thread in &self.threads {
            match (thread.format.read)(thread, wanted) {
                Ok(transcript) => parts.transcripts.push(transcript),
                Err(cause) => {
                    parts.unreadable.push(format!("cannot read {}: {cause}", thread.path.display()))
                }
            }
        }
        // A subagent's own file has more than its parent's echo of it.
        let filed: HashSet<String> =
            parts.transcripts.iter().map(|it| it.actors[0].id.clone()).collect();
        for Transcript { moments, actors, .. } in &mut parts.transcripts {
            let echoed: Vec<bool> = actors.iter().map(|actor| filed.contains(&actor.id)).collect();
            moments.retain(|moment| moment.actor == 0 || !echoed[moment.actor]);
        }
        parts
    }
}

/// A conversation's threads, read and not yet joined.
#[derive(Debug, Default)]
pub struct Parts {
    transcripts: Vec<Transcript>,
    unreadable: Vec<String>,
}

/// For each prompt and reply that has been met, the thread that had it first.
#[derive(Debug, Default)]
pub struct Claims {
    owners: HashMap<u64, u32>,
    threads: u32,
}

impl Claims {
    /// Sets aside what an earlier thread has too.
    pub fn claim(&mut self, parts: &mut Parts) {
        let first_thread = self.threads;
        for transcript in &mut parts.transcripts {
            let thread = self.threads;
            self.threads += 1;
            self.owners.insert(fingerprint(&transcript.actors[0].id), thread);
            let (mut index, copied) = (0, self.copied(transcript));
            transcript.moments.retain_mut(|moment| {
                let owner = *self.owners.entry(moment.key).or_insert(thread);
                moment.counts &= owner == thread;
                index += 1;
                // A copy from another conversation stays, since the agent's own totals include it.
                index > copied && (owner == thread || owner < first_thread)
            });
        }
    }

    /// How many moments a thread opens with that are its parent's.
    fn copied(&self, transcript: &Transcript) -> usize {
        let Some(copy) = &transcript.copy else { return 0 };
        if !self.owners.contains_key(&fingerprint(&copy.of)) {
            return copy.guess;
        }
        let last = copy.replies.iter().rfind(|(_, key)| self.owners.contains_key(key));
        last.map_or(0, |(moments, _)| *moments)
    }
}

/// All that a conversation's threads hold, in order of time.
#[derive(Debug, Default)]
pub struct Story {
    pub moments: Vec<Moment>,
    pub actors: Vec<Actor>,
    pub folder: Option<String>,
    pub branch: Option<String>,
    pub damage: Vec<Damage>,
    pub unreadable: Vec<String>,
    pub unknown_usage: Option<&'static str>,
    pub gap: Option<&'static str>,
}

impl Story {
    pub fn of(parts: Parts) -> Self {
        let mut story = Self { unreadable: parts.unreadable, ..Self::default() };
        let mut threads = Vec::new();
        for mut transcript in parts.transcripts {
            transcript.moments.iter_mut().for_each(|moment| moment.actor += story.actors.len());
            threads.push(transcript.moments);
            story.actors.append(&mut transcript.actors);
            story.damage.append(&mut transcript.damage);
            story.folder = story.folder.or(transcript.folder);
            story.branch = story.branch.or(transcript.branch);
            story.unknown_usage = story.unknown_usage.or(transcript.unknown_usage);
            story.gap = story.gap.or(transcript.gap);
        }
        story.moments = interleave(threads);
        story
    }

    /// Drops what does not count, and turns the agent's own totals into the tokens that no reply has.
    pub fn settle(&mut self) {
        totals::settle(&mut self.moments);
        self.moments.retain(|moment| moment.counts);
    }
}

/// Each thread keeps its own order, whatever its clock did.
fn interleave(mut threads: Vec<Vec<Moment>>) -> Vec<Moment> {
    if threads.len() <= 1 {
        return threads.pop().unwrap_or_default();
    }
    let mut order: Vec<(Time, usize)> = Vec::new();
    for (thread, moments) in threads.iter().enumerate() {
        let mut due = Time::MIN_UTC;
        for (index, moment) in moments.iter().enumerate() {
            // A total may cover what subagents did up to its thread's next moment.
            due = due.max(match moment.fact {
                Fact::Total { .. } => moments.get(index + 1).map_or(Time::MAX_UTC, |next| next.at),
                _ => moment.at,
            });
            order.push((due, thread));
        }
    }
    order.sort();
    let mut threads: Vec<_> = threads.into_iter().map(Vec::into_iter).collect();
    let mut moments = Vec::with_capacity(order.len());
    moments.extend(order.into_iter().filter_map(|(_, thread)| threads[thread].next()));
    moments
}
