//! `--by`: the time and tokens of sessions, split into groups. A session may fall into several.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Datelike, IsoWeek, Local, NaiveDate};
use schemars::JsonSchema;
use serde::Serialize;

use super::breakdown::{Breakdown, Position, TokenShare};
use super::context::Reply;
use super::sums::{Figures, Sums};
use super::why::{Why, WhySums};
use crate::history::{Session, worktrees};
use crate::rule::record::{ActorNumber, Entry};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum By {
    Turn,
    Day,
    Week,
    Agent,
    Model,
    Repo,
    Branch,
    Pr,
    User,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Group {
    /// A turn's number, a local day (2026-12-25), an ISO week (2026-W52) or a name. Null where it is unknown.
    pub key: Option<String>,
    /// The session to which a turn belongs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// How many sessions have a part in the group.
    pub sessions: u64,
    pub loops: u64,
    pub stalls: u64,
    #[serde(flatten)]
    pub figures: Figures,
    /// With `--why`.
    #[serde(flatten)]
    pub why: Option<Why>,
}

/// One session's part in one group.
#[derive(Clone, Debug)]
pub struct Part {
    key: Option<String>,
    session: Option<String>,
    sums: Sums,
    why: Option<Box<WhySums>>,
    /// The key is a repository's name without its owner, which was not known.
    lacks_owner: bool,
}

impl Part {
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }
}

/// What a step, an interval or a token share can be grouped by.
#[derive(Clone, Copy)]
pub(super) struct Labels<'a> {
    pub position: Position,
    pub actor: Option<ActorNumber>,
    pub model: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Turn(u32),
    Day(NaiveDate),
    Week(IsoWeek),
    Name(Option<&'a str>),
}

impl<'a> Breakdown<'a> {
    /// Zero sums, with the flags that say whether the session's tokens are known and complete.
    fn empty_sums(&self) -> Sums {
        let unread = self.entries().any(|entry| matches!(entry, Entry::UsageUnknown { .. }));
        let mut sums = Sums::default();
        sums.tokens_known = !self.token_shares.is_empty() || !self.elsewhere.is_empty();
        let spent_nothing = self.started_nothing() || self.replayed && self.steps.is_empty();
        sums.tokens_missing = unread || !sums.tokens_known && !spent_nothing;
        sums
    }

    pub fn sums(&self) -> Sums {
        let mut sums = self.empty_sums();
        self.steps.iter().for_each(|timed| sums.add_step(timed));
        self.intervals.iter().for_each(|interval| sums.add_interval(interval));
        self.token_shares.iter().for_each(|share| sums.add_tokens(share));
        sums.stalls += self.stalled_turns.len() as u64;
        sums
    }

    /// Time that belongs to no reply is put under the model that used the most tokens.
    pub(super) fn sums_by<K: Ord>(&self, key: impl Fn(Labels<'a>) -> K) -> BTreeMap<K, Sums> {
        let (empty, main_model) = (self.empty_sums(), self.main_model());
        let mut by_key = BTreeMap::new();
        let key = |position, actor, model| key(Labels { position, actor, model });
        for it in &self.steps {
            let model = if it.used.is_some() { it.model } else { main_model };
            by_key
                .entry(key(it.position, Some(it.step.actor), model))
                .or_insert(empty)
                .add_step(it);
        }
        for it in &self.intervals {
            by_key.entry(key(it.position, None, main_model)).or_insert(empty).add_interval(it);
        }
        for it in self.token_shares.iter().filter(|it| it.used.tokens.total > 0 || it.used.partial)
        {
            by_key.entry(key(it.position, it.actor, it.model)).or_insert(empty).add_tokens(it);
        }
        for it in &self.stalled_turns {
            by_key.entry(key(it.position, Some(it.actor), main_model)).or_insert(empty).stalls += 1;
        }
        if by_key.is_empty() {
            by_key.insert(key(self.boundaries[0].0, None, main_model), empty);
        }
        by_key
    }

    fn key(&self, by: By, agent: Option<&'a str>, labels: Labels<'a>) -> Key<'a> {
        let (header, Labels { position, actor, model }) = (&self.ledger.header, labels);
        let day = || position.at.with_timezone(&Local).date_naive();
        match by {
            By::Turn => Key::Turn(position.turn),
            By::Day => Key::Day(day()),
            By::Week => Key::Week(day().iso_week()),
            By::Agent => Key::Name(actor.and_then(|actor| self.agent_of(actor)).or(agent)),
            By::Model => Key::Name(model),
            By::Repo => Key::Name(header.repo.as_deref().or(header.workspace.as_deref())),
            By::Branch => Key::Name(self.branches.at(actor, position.at)),
            By::Pr => Key::Name(self.branches.pull_request(actor, position.at)),
            By::User => Key::Name(header.user.as_deref()),
        }
    }

    pub fn parts(&self, by: By) -> Vec<Part> {
        self.parts_with(by, |_| None)
    }

    /// As [`Self::parts`], with the causes of each part's cost.
    pub fn parts_and_why(
        &self,
        by: By,
        session: &Session,
        contexts: &[Vec<Reply<'a>>],
    ) -> Vec<Part> {
        let agent = self.agent();
        let key = |&TokenShare { position, actor, model, .. }: &TokenShare<'a>| {
            self.key(by, agent, Labels { position, actor, model })
        };
        let mut whys = self.why_by(session, contexts, key);
        let spent_nothing = || WhySums::nothing(!contexts.is_empty());
        self.parts_with(by, |key| Some(whys.remove(&key).unwrap_or_else(spent_nothing).into()))
    }

    fn parts_with(
        &self,
        by: By,
        mut why: impl FnMut(Key<'a>) -> Option<Box<WhySums>>,
    ) -> Vec<Part> {
        let (header, agent) = (&self.ledger.header, self.agent());
        let part = |(key, sums)| Part {
            key: match key {
                Key::Turn(turn) => Some(turn.to_string()),
                Key::Day(day) => Some(day.to_string()),
                Key::Week(week) => Some(format!("{}-W{:02}", week.year(), week.week())),
                Key::Name(name) => name.map(String::from),
            },
            session: (by == By::Turn).then(|| header.session.clone()),
            sums,
            why: why(key),
            lacks_owner: by == By::Repo && worktrees::lacks_owner(header),
        };
        self.sums_by(|labels| self.key(by, agent, labels)).into_iter().map(part).collect()
    }
}

/// Gives a repository whose owner is not known the full name of the only one that it can be.
pub fn add_owners(parts: &mut [Part]) {
    let full_names: BTreeSet<String> = parts.iter().filter_map(|part| part.key.clone()).collect();
    for part in parts.iter_mut().filter(|part| part.lacks_owner) {
        let fits = |full: &&String| full.split_once('/').map(|(_, name)| name) == part.key();
        if let [only] = Vec::from_iter(full_names.iter().filter(fits))[..] {
            part.key = Some(only.clone());
        }
    }
}

/// Turns stay in their order. Other groups are in order of their keys, the unknown one last.
pub fn merge(mut parts: Vec<Part>) -> Vec<Group> {
    add_owners(&mut parts);
    // Stable, and all turns sort alike.
    fn order(part: &Part) -> Option<(bool, Option<&str>)> {
        part.session.is_none().then(|| (part.key.is_none(), part.key()))
    }
    parts.sort_by(|a, b| order(a).cmp(&order(b)));
    let group = |parts: &[Part]| {
        let (mut sums, mut why) = (Sums::default(), None::<WhySums>);
        for part in parts {
            sums += &part.sums;
            part.why.iter().for_each(|more| why.get_or_insert_default().add(more));
        }
        Group {
            key: parts[0].key.clone(),
            session: parts[0].session.clone(),
            sessions: parts.len() as u64,
            loops: sums.loops,
            stalls: sums.stalls,
            figures: sums.figures(),
            why: why.map(Why::new),
        }
    };
    parts.chunk_by(|a, b| a.session.is_none() && a.key == b.key).map(group).collect()
}
