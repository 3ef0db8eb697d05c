//! The branch on which each part of a session was done, and the pull request that it led to.

use foldhash::HashMap;

use crate::agents::transcript::Transcript;
use crate::ledger::Ledger;
use crate::rule::record::{ActorNumber, Entry, Record};
use crate::rule::step::Time;

/// A session's branches, by time. Its records need not be in order.
#[derive(Debug)]
pub struct Branches<'a> {
    first: Option<&'a str>,
    /// Those under no actor hold for every actor that has none of its own.
    switches: HashMap<Option<ActorNumber>, Vec<(Time, Option<&'a str>)>>,
    /// By branch.
    pull_requests: HashMap<Option<&'a str>, Vec<(Time, &'a str)>>,
}

impl<'a> Branches<'a> {
    pub fn of(ledger: &'a Ledger) -> Self {
        let mut all = Self {
            first: ledger.header.branch.as_deref(),
            switches: HashMap::default(),
            pull_requests: HashMap::default(),
        };
        for Record { at, entry } in &ledger.records {
            match entry {
                Entry::Branch { actor, name } => {
                    all.switches.entry(*actor).or_default().push((*at, name.as_deref()));
                }
                Entry::PullRequest { name, branch } => {
                    all.pull_requests.entry(branch.as_deref()).or_default().push((*at, name));
                }
                _ => {}
            }
        }
        all.switches.values_mut().for_each(|list| list.sort_by_key(|(at, _)| *at));
        all.pull_requests.values_mut().for_each(|list| list.sort_by_key(|(at, _)| *at));
        all
    }

    pub fn at(&self, actor: Option<ActorNumber>, at: Time) -> Option<&'a str> {
        let latest = |actor: Option<ActorNumber>| {
            let switches = self.switches.get(&actor)?;
            let earlier = switches.partition_point(|(since, _)| *since <= at);
            switches[..earlier].last().map(|(_, name)| *name)
        };
        latest(actor).or_else(|| latest(None)).unwrap_or(self.first)
    }

    /// Where the conversation is now, or was at its end.
    pub fn latest(&self) -> Option<&'a str> {
        self.at(None, Time::MAX_UTC)
    }

    pub fn pull_requests_of(&self, branch: Option<&str>) -> impl Iterator<Item = &'a str> {
        let named = self.pull_requests.iter().find(|(of, _)| **of == branch);
        named.into_iter().flat_map(|(_, named)| named).map(|(_, name)| *name)
    }

    /// The next pull request that was named on the branch, or else its last: work comes before its pull
    /// request, and answers to a review after it.
    pub fn pull_request(&self, actor: Option<ActorNumber>, at: Time) -> Option<&'a str> {
        let named = self.pull_requests.get(&self.at(actor, at))?;
        let next = named.get(named.partition_point(|(named_at, _)| *named_at < at));
        next.or(named.last()).map(|(_, name)| *name)
    }
}

/// Whether anything of a session was done on a branch.
pub(super) fn is_on(ledger: &Ledger, branch: &str) -> bool {
    let branches = Branches::of(ledger);
    let work = ledger.records.iter().filter_map(|record| match &record.entry {
        Entry::Prompt { actor } => Some(branches.at(Some(*actor), record.at)),
        Entry::Step(step) => Some(branches.at(Some(step.actor), record.at)),
        Entry::Usage(usage) => Some(branches.at(usage.actor, record.at)),
        _ => None,
    });
    let mut work = work.peekable();
    match work.peek() {
        Some(_) => work.any(|name| name == Some(branch)),
        None => branches.first == Some(branch),
    }
}

/// Gives a replayed part of a conversation the branches and pull requests that its transcript names.
pub(super) fn add(ledger: &mut Ledger, timeline: &Transcript) {
    let Some(closing) = ledger.records.pop() else { return };
    let (start, end) = (ledger.header.started_at, closing.at);
    let numbers = ledger.records.iter().filter_map(|record| match &record.entry {
        Entry::Actor(actor) => Some((actor.id.as_str(), actor.actor)),
        _ => None,
    });
    let numbers: HashMap<&str, ActorNumber> = numbers.collect();
    let mut records = Vec::new();
    for switch in timeline.switches.iter().filter(|switch| switch.at <= end) {
        let (actor, name) = (&timeline.actors[switch.actor], Some(switch.name.clone()));
        let actor = match numbers.get(actor.id.as_str()) {
            _ if switch.actor == 0 && switch.at <= start => {
                ledger.header.branch = name;
                continue;
            }
            _ if switch.actor == 0 => None,
            Some(number) => Some(*number),
            None => continue,
        };
        records.push(Record { at: switch.at.max(start), entry: Entry::Branch { actor, name } });
    }
    let named = timeline.pull_requests.iter();
    records.extend(named.map(|it| Record { at: it.at.clamp(start, end), ..it.record() }));
    ledger.records.extend(records.into_iter().chain([closing]));
}
