//! A governed session. `gov run` keeps one in memory, and installed hooks load one for each payload.

mod clock;
pub mod findings;
pub mod hook;
pub mod phase;
pub mod place;
pub mod receipt;
pub mod recorder;
pub mod select;
pub mod settings;
mod state;
mod steering;
pub mod turn;
pub mod undo;
pub mod verify;

use std::path::PathBuf;

use foldhash::HashSet;

pub use self::recorder::Recorder;
pub use self::state::{State, limits};
use crate::ledger::Store;
use crate::process::table::ProcessId;
use crate::receipt::Receipts;
use crate::rule::event::{Actor, Event};
use crate::rule::judge::{Answer, Source};
use crate::rule::record::{Entry, Outcome, Record};
use crate::{history, text};

const GAPS_KEPT: usize = 20;

pub struct Session {
    pub state: State,
    pub recorder: Recorder,
    /// `None` where there is no `GOV_DIR` and no home folder.
    pub store: Option<Store>,
    /// What the run itself writes to, which is no part of any turn.
    pub outputs: Vec<PathBuf>,
    /// What each prompt tells the model, where a run's flags have set the phase.
    pub briefing: Option<String>,
    /// The conversation that is in the middle of its calls.
    working: Option<String>,
    gaps: HashSet<String>,
}

impl Session {
    pub fn new(state: State, recorder: Recorder, store: Option<Store>) -> Self {
        let (outputs, briefing, working, gaps) = Default::default();
        Self { state, recorder, store, outputs, briefing, working, gaps }
    }

    pub fn id(&self) -> &str {
        &self.recorder.header.session
    }

    /// Writes an entry to the ledger, and lets it take effect.
    pub fn record(&mut self, entry: Entry) {
        self.flush();
        self.state.apply(&entry);
        self.recorder.record(entry);
    }

    /// Writes the judge's new records to the ledger, and returns them.
    fn flush(&mut self) -> Vec<Record> {
        let records = std::mem::take(&mut self.state.judge.records);
        records.iter().for_each(|record| self.state.apply(&record.entry));
        self.recorder.append(&records);
        records
    }

    /// Records the agent's process, if it is another than before.
    pub fn follow_process(&mut self, process: Option<ProcessId>) {
        if let Some(found) = process.filter(|it| Some(*it) != self.state.process) {
            self.record(Entry::Process { pid: found.pid, started: found.started });
            self.store.iter().for_each(Store::touch);
        }
    }

    /// Records, once, a reason why the session cannot count as fully governed.
    pub fn gap(&mut self, reason: &str) {
        if self.gaps.len() < GAPS_KEPT && self.gaps.insert(reason.to_owned()) {
            self.record(Entry::Gap { reason: text::line(&text::shorten(reason, 500)).into() });
        }
    }

    /// Between turns: saves the tokens so far, so that they outlast a kill and the transcript, and renews the
    /// status line.
    fn sum_up(&mut self) {
        let ledger = self.recorder.ledger();
        self.state.receipt = Receipts::of(&ledger.records).session().brief();
        self.recorder.append(&history::finished_usage(&ledger));
        self.recorder.sync();
    }

    /// Saves the tokens and writes the closing record.
    pub fn close(&mut self, outcome: Outcome, exit_status: Option<i32>) {
        self.state.apply(&Entry::End { outcome, exit_status });
        self.recorder.close(outcome, exit_status);
    }

    /// Judges and records an actor's events. The answer is the strictest of those to them.
    pub fn judge(
        &mut self,
        source: Source<'_>,
        actor: &Actor,
        events: Vec<Event>,
    ) -> (Answer, Vec<Record>) {
        let (at, judge) = (self.recorder.now(), &mut self.state.judge);
        let number = judge.actor(at, source, actor);
        let answers = events.into_iter().map(|event| judge.handle(at, number, event));
        let answer = answers.max_by_key(|answer| answer.verdict).unwrap_or_default();
        tracing::debug!(actor = actor.id, step = judge.last_step(), ?answer);
        (answer, self.flush())
    }
}
