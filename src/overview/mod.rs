//! The machine's sessions that are alive or ended in the last day, and which of them need a person.

mod activity;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;

pub use self::activity::State;
use self::activity::{Activity, Progress};
use crate::clock;
use crate::config::Settings;
use crate::history::{self, Branches, Inputs, Window};
use crate::ledger::{Follower, Ledger, Listed, Store, StoreError, life};
use crate::receipt::{Receipts, Tests};
use crate::rule::record::Entry;
use crate::rule::step::Time;
use crate::session::phase::Mark;
use crate::stats::{Aggregator, SCHEMA};
use crate::storage;

const DAY: chrono::Duration = chrono::Duration::days(1);
/// Titles and costs come from transcripts, which may be large. Reading them gets this share of the time.
const READING_SHARE: u32 = 400;
/// The share of so long a quiet time can be spent at once.
const READING_SAVED: Duration = Duration::from_secs(120);

/// What `gov status --all --json` prints. The fields are a contract.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct StatusList {
    pub schema: u32,
    /// Those that need a person come first, the longest wait at the top.
    pub sessions: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Row {
    pub session: String,
    pub agent: Option<String>,
    /// From the agent's own record. Null if that is gone.
    pub title: Option<String>,
    pub workspace: Option<String>,
    pub branch: Option<String>,
    pub state: State,
    /// When it came to that state or, while it works, when its call began.
    pub since: Time,
    /// What it waits for, the call that is running, or the latest receipt.
    pub detail: Option<String>,
    pub tests: Option<Tests>,
    pub cost_usd: Option<f64>,
}

/// The state of one session, now.
pub fn state(store: &Store, ledger: &Ledger) -> State {
    activity(store, ledger).state
}

/// The ledger's word, corrected by what no hook tells.
fn activity(store: &Store, ledger: &Ledger) -> Activity {
    let mut progress = Progress::of(&ledger.records);
    let is_approved = || Mark::held_by_prompt(store, ledger).is_empty();
    let recorded = progress.activity(ledger, is_approved);
    match correction(ledger, &recorded) {
        Some(Correction::Interrupted(at)) => progress.interrupt(at),
        Some(Correction::Granted) => progress.grant(),
        None => return recorded,
    }
    progress.activity(ledger, is_approved)
}

enum Correction {
    Interrupted(Time),
    Granted,
}

fn correction(ledger: &Ledger, recorded: &Activity) -> Option<Correction> {
    if !ledger.alive || recorded.state == State::Idle {
        return None;
    }
    if let Some(at) = history::interrupted_at(ledger).filter(|at| *at >= recorded.since) {
        return Some(Correction::Interrupted(at));
    }
    // Once a command is allowed, a new process below the agent names its program.
    let program = recorded.asked_command.as_ref()?.split_whitespace().next()?;
    let age = (clock::now() - recorded.since).to_std().ok()?;
    life::process(&ledger.records)?.has_started(program, age).then_some(Correction::Granted)
}

struct Followed {
    follower: Follower,
    row: Row,
    /// When its title and cost first fell behind its ledger.
    stale_since: Option<Instant>,
}

/// Follows the sessions cheaply enough to be asked twice a second.
pub struct Overview<'a> {
    store: &'a Store,
    settings: &'a Settings,
    aggregator: Aggregator,
    followed: BTreeMap<PathBuf, Followed>,
    /// When the folder of ledgers had last changed as it was listed.
    listed: Option<SystemTime>,
    /// Ledgers that are of no interest, with the time at which each was last written.
    passed_over: BTreeMap<PathBuf, SystemTime>,
    /// No transcript is read before this. `None` until all have been read once.
    next_reading: Option<Instant>,
}

impl<'a> Overview<'a> {
    pub fn new(store: &'a Store, settings: &'a Settings, aggregator: Aggregator) -> Self {
        let (followed, listed, passed_over, next_reading) = Default::default();
        Self { store, settings, aggregator, followed, listed, passed_over, next_reading }
    }

    pub fn refresh(&mut self, now: Time) -> Result<StatusList, StoreError> {
        let changed_at = self.store.changed_at();
        // A file's times are coarse, so a change just after a listing may leave them as they were.
        let is_fresh =
            changed_at.and_then(|at| at.elapsed().ok()).is_some_and(|age| age.as_millis() < 600);
        if std::mem::replace(&mut self.listed, changed_at) != changed_at || is_fresh {
            self.list(now)?;
        }
        let store = self.store;
        self.followed.retain(|path, it| {
            let is_shown =
                it.refresh(store) && (it.follower.ledger.alive || now - it.row.since < DAY);
            self.passed_over
                .extend(storage::modified(path).filter(|_| !is_shown).map(|at| (path.clone(), at)));
            is_shown
        });
        self.read_transcripts();

        let mut sessions = Vec::from_iter(self.followed.values().map(|it| it.row.clone()));
        sessions.sort_by_key(|row| {
            let needs_person = matches!(row.state, State::Waiting | State::Stuck);
            let order = match row.state {
                // Its time moves with each call, and its row should not.
                State::Working => 0,
                _ if needs_person => row.since.timestamp_millis(),
                _ => -row.since.timestamp_millis(),
            };
            (row.state, order)
        });
        Ok(StatusList { schema: SCHEMA, sessions })
    }

    pub fn ledger(&self, session: &str) -> Option<&Ledger> {
        self.followed.values().find(|it| it.row.session == session).map(|it| &it.follower.ledger)
    }

    fn list(&mut self, now: Time) -> Result<(), StoreError> {
        for path in self.store.paths()? {
            let Some(written) =
                storage::modified(&path).filter(|_| !self.followed.contains_key(&path))
            else {
                continue;
            };
            if self.passed_over.insert(path.clone(), written) == Some(written)
                || now - Time::from(written) > DAY && life::is_closed(&path)
            {
                continue;
            }
            if let Ok(header) = Ledger::read_header(&path) {
                self.followed.insert(path.clone(), Followed::new(Listed { path, header }));
            }
        }
        Ok(())
    }

    /// At first for every session. After that for the one that has waited longest, and one with no title first.
    fn read_transcripts(&mut self) {
        let began = Instant::now();
        if self.next_reading.is_some_and(|next| began < next) {
            return;
        }
        let mut stale =
            Vec::from_iter(self.followed.values_mut().filter(|it| it.stale_since.is_some()));
        stale.sort_by_key(|it| {
            (it.row.state == State::Working && it.row.title.is_some(), it.stale_since)
        });
        let is_first = self.next_reading.is_none();
        stale.truncate(if is_first { usize::MAX } else { 1 });
        stale.into_iter().for_each(|it| it.read_transcript(self.settings, &self.aggregator));
        let earliest = began.checked_sub(READING_SAVED).unwrap_or(began);
        let pause = began.elapsed() * READING_SHARE;
        self.next_reading = Some(self.next_reading.map_or(earliest, |it| it.max(earliest) + pause));
    }
}

impl Followed {
    fn new(listed: Listed) -> Self {
        let header = &listed.header;
        let row = Row {
            session: header.session.clone(),
            agent: header.agent.clone(),
            title: None,
            workspace: header.workspace.clone(),
            branch: None,
            state: State::Working,
            since: header.started_at,
            detail: None,
            tests: None,
            cost_usd: None,
        };
        Self { follower: Follower::new(listed), row, stale_since: None }
    }

    /// Returns whether the ledger is still there.
    fn refresh(&mut self, store: &Store) -> bool {
        let Ok(has_changed) = self.follower.refresh() else { return false };
        let (ledger, row) = (&self.follower.ledger, &mut self.row);
        if has_changed || ledger.alive && row.state != State::Idle {
            let Activity { state, since, detail, .. } = activity(store, ledger);
            (row.state, row.since, row.detail) = (state, since, detail);
        }
        // An agent may write its transcript a moment after its hook has run.
        let is_early = row.title.is_none() && (clock::now() - row.since).num_seconds() < 3;
        if has_changed || is_early {
            self.stale_since.get_or_insert_with(Instant::now);
        }
        if has_changed {
            row.branch = Branches::of(ledger).latest().map(String::from);
            row.tests = Receipts::of(&ledger.records).session().tests;
            for record in &ledger.records {
                match &record.entry {
                    Entry::Workspace { path } => row.workspace = Some(path.clone()),
                    Entry::Actor(actor) if row.agent.is_none() => {
                        row.agent.clone_from(&actor.agent)
                    }
                    _ => {}
                }
            }
        }
        true
    }

    fn read_transcript(&mut self, settings: &Settings, aggregator: &Aggregator) {
        self.stale_since = None;
        let inputs = Inputs { paths: vec![self.follower.path.clone()], ..Inputs::default() };
        let options = history::Options {
            settings,
            window: Window::ALWAYS,
            describes: false,
            titles: self.row.title.is_none(),
            archiver: None,
            progress: &|_, _| {},
        };
        let mut loaded =
            history::load(&inputs, options, |it| aggregator.breakdown(&it.ledger, false).entry());
        if let Some(entry) = loaded.sessions.pop() {
            let title = entry.conversation.and_then(|id| loaded.titles.remove(&id)?);
            (self.row.cost_usd, self.row.title) = (entry.cost_usd, title.or(self.row.title.take()));
        }
    }
}
