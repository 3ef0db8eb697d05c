//! `--by`: the charges of sessions, sorted into groups. A session may fall into several.

use std::collections::BTreeMap;

use chrono::{Datelike, IsoWeek, Local, NaiveDate};
use schemars::JsonSchema;
use serde::Serialize;

use super::Books;
use super::tally::{Figures, Place, Tally};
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
    #[serde(flatten)]
    pub figures: Figures,
}

/// One session's part in one group.
#[derive(Clone, Debug)]
pub struct Part {
    key: Option<String>,
    session: Option<String>,
    tally: Tally,
}

/// What is known of one charge.
#[derive(Clone, Copy)]
pub(super) struct About<'a> {
    pub place: Place,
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

impl<'a> Books<'a> {
    /// A tally with nothing in it but what is known of the session's tokens.
    fn blank(&self) -> Tally {
        let unread = self.entries().any(|entry| matches!(entry, Entry::UsageUnknown { .. }));
        let mut tally = Tally::default();
        tally.tokens_known = !self.charges.is_empty();
        let spent_nothing = self.started_nothing() || self.replayed && self.lines.is_empty();
        tally.tokens_missing = unread || self.charges.is_empty() && !spent_nothing;
        tally
    }

    pub fn tally(&self) -> Tally {
        let mut tally = self.blank();
        self.lines.iter().for_each(|line| tally.add_line(line));
        self.rests.iter().for_each(|rest| tally.add_rest(rest));
        self.charges.iter().for_each(|charge| tally.add_charge(charge));
        tally
    }

    /// What no reply accounts for goes to the model that spent most.
    pub(super) fn tally_by<K: Ord>(&self, key: impl Fn(About<'a>) -> K) -> BTreeMap<K, Tally> {
        let (blank, usual) = (self.blank(), self.main_model());
        let mut tallies = BTreeMap::new();
        for line in &self.lines {
            let model = if line.spend.is_some() { line.model } else { usual };
            let about = About { place: line.place, actor: Some(line.step.actor), model };
            tallies.entry(key(about)).or_insert(blank).add_line(line);
        }
        for rest in &self.rests {
            let about = About { place: rest.place, actor: None, model: usual };
            tallies.entry(key(about)).or_insert(blank).add_rest(rest);
        }
        for charge in self.charges.iter().filter(|charge| charge.spend.tokens.total > 0) {
            let about = About { place: charge.place, actor: charge.actor, model: charge.model };
            tallies.entry(key(about)).or_insert(blank).add_charge(charge);
        }
        if tallies.is_empty() {
            tallies.insert(key(About { place: self.marks[0].0, actor: None, model: usual }), blank);
        }
        tallies
    }

    pub fn parts(&self, by: By) -> Vec<Part> {
        let (header, agent) = (&self.ledger.header, self.agent());
        let day = |about: About<'_>| about.place.at.with_timezone(&Local).date_naive();
        let tallies = self.tally_by(|about| match by {
            By::Turn => Key::Turn(about.place.turn),
            By::Day => Key::Day(day(about)),
            By::Week => Key::Week(day(about).iso_week()),
            By::Agent => Key::Name(about.actor.and_then(|actor| self.agent_of(actor)).or(agent)),
            By::Model => Key::Name(about.model),
            By::Repo => Key::Name(header.repo.as_deref().or(header.workspace.as_deref())),
            By::Branch => Key::Name(header.branch.as_deref()),
            By::User => Key::Name(header.user.as_deref()),
        });
        let part = |(key, tally)| Part {
            key: match key {
                Key::Turn(turn) => Some(turn.to_string()),
                Key::Day(day) => Some(day.to_string()),
                Key::Week(week) => Some(format!("{}-W{:02}", week.year(), week.week())),
                Key::Name(name) => name.map(String::from),
            },
            session: (by == By::Turn).then(|| header.session.clone()),
            tally,
        };
        tallies.into_iter().map(part).collect()
    }
}

/// Turns stay in their order. Other groups are in order of their keys, the unknown one last.
pub fn gather(parts: impl IntoIterator<Item = Part>) -> Vec<Group> {
    let mut groups = Vec::new();
    let mut sums = BTreeMap::<_, (u64, Tally)>::new();
    let group = |key, session, sessions, tally: Tally| Group {
        key,
        session,
        sessions,
        loops: tally.loops,
        figures: tally.figures(),
    };
    for Part { key, session, tally } in parts {
        if session.is_some() {
            groups.push(group(key, session, 1, tally));
        } else {
            let (sessions, sum) = sums.entry((key.is_none(), key)).or_default();
            *sessions += 1;
            *sum += &tally;
        }
    }
    groups.extend(sums.into_iter().map(|((_, key), (count, sum))| group(key, None, count, sum)));
    groups
}
