//! `--by`: the time and tokens of sessions, split into groups. A session may fall into several.

use std::collections::BTreeMap;

use chrono::{Datelike, IsoWeek, Local, NaiveDate};
use schemars::JsonSchema;
use serde::Serialize;

use super::breakdown::{Breakdown, Position};
use super::sums::{Figures, Sums};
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
}

/// One session's part in one group.
#[derive(Clone, Debug)]
pub struct Part {
    key: Option<String>,
    session: Option<String>,
    sums: Sums,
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
        sums.tokens_known = !self.token_shares.is_empty();
        let spent_nothing = self.started_nothing() || self.replayed && self.steps.is_empty();
        sums.tokens_missing = unread || self.token_shares.is_empty() && !spent_nothing;
        sums
    }

    pub fn sums(&self) -> Sums {
        let mut sums = self.empty_sums();
        self.steps.iter().for_each(|timed| sums.add_step(timed));
        self.intervals.iter().for_each(|interval| sums.add_interval(interval));
        self.token_shares.iter().for_each(|share| sums.add_tokens(share));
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
        for it in self.token_shares.iter().filter(|it| it.used.tokens.total > 0) {
            by_key.entry(key(it.position, it.actor, it.model)).or_insert(empty).add_tokens(it);
        }
        if by_key.is_empty() {
            by_key.insert(key(self.boundaries[0].0, None, main_model), empty);
        }
        by_key
    }

    pub fn parts(&self, by: By) -> Vec<Part> {
        let (header, agent) = (&self.ledger.header, self.agent());
        let day = |labels: Labels<'_>| labels.position.at.with_timezone(&Local).date_naive();
        let by_key = self.sums_by(|labels| match by {
            By::Turn => Key::Turn(labels.position.turn),
            By::Day => Key::Day(day(labels)),
            By::Week => Key::Week(day(labels).iso_week()),
            By::Agent => Key::Name(labels.actor.and_then(|actor| self.agent_of(actor)).or(agent)),
            By::Model => Key::Name(labels.model),
            By::Repo => Key::Name(header.repo.as_deref().or(header.workspace.as_deref())),
            By::Branch => Key::Name(header.branch.as_deref()),
            By::User => Key::Name(header.user.as_deref()),
        });
        let part = |(key, sums)| Part {
            key: match key {
                Key::Turn(turn) => Some(turn.to_string()),
                Key::Day(day) => Some(day.to_string()),
                Key::Week(week) => Some(format!("{}-W{:02}", week.year(), week.week())),
                Key::Name(name) => name.map(String::from),
            },
            session: (by == By::Turn).then(|| header.session.clone()),
            sums,
        };
        by_key.into_iter().map(part).collect()
    }
}

/// Turns stay in their order. Other groups are in order of their keys, the unknown one last.
pub fn merge(parts: impl IntoIterator<Item = Part>) -> Vec<Group> {
    let mut groups = Vec::new();
    let mut by_key = BTreeMap::<_, (u64, Sums)>::new();
    let group = |key, session, sessions, sums: Sums| Group {
        key,
        session,
        sessions,
        loops: sums.loops,
        stalls: sums.stalls,
        figures: sums.figures(),
    };
    for Part { key, session, sums } in parts {
        if session.is_some() {
            groups.push(group(key, session, 1, sums));
        } else {
            let (sessions, sum) = by_key.entry((key.is_none(), key)).or_default();
            *sessions += 1;
            *sum += &sums;
        }
    }
    groups.extend(by_key.into_iter().map(|((_, key), (count, sum))| group(key, None, count, sum)));
    groups
}
