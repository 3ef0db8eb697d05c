//! What a session is doing, and whether it needs a person, as its ledger shows it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::kind::Kind;
use crate::ledger::Ledger;
use crate::receipt::Receipts;
use crate::rule::event::Refusal;
use crate::rule::record::{Entry, Outcome, Record, Step};
use crate::rule::step::Time;
use crate::rule::turns::{Cause, Turns};
use crate::session::phase::PhaseState;

/// In the order in which sessions are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// For a permission, an answer or an approval.
    Waiting,
    /// In a loop or a stall, or stopped for one.
    Stuck,
    /// Alive, and its turn is over.
    Idle,
    Working,
    /// Its process is gone.
    Ended,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Activity {
    pub state: State,
    pub since: Time,
    pub detail: Option<String>,
    /// The call for which a permission is asked, if it is a command.
    pub asked_command: Option<String>,
}

impl Activity {
    fn new(state: State, since: Time, detail: impl Into<Option<String>>) -> Self {
        Self { state, since, detail: detail.into(), asked_command: None }
    }
}

/// What the records have come to so far.
#[derive(Default)]
pub struct Progress<'a> {
    turns: Turns,
    /// When the turn began or ended, and why it ended.
    turn: (Option<Time>, Option<Cause>),
    /// The calls that have not ended, in order.
    open: Vec<(Time, &'a Step)>,
    /// Since when a person is asked, and about which call.
    asking: Option<(Time, Option<&'a Step>)>,
    stuck: Option<Stuck>,
}

#[derive(Clone, Copy)]
struct Stuck {
    since: Time,
    is_loop: bool,
    /// It outlasts its turn.
    is_stopped: bool,
}

impl<'a> Progress<'a> {
    pub fn of(records: &'a [Record]) -> Self {
        let mut progress = Self::default();
        records.iter().for_each(|record| progress.apply(record));
        progress
    }

    fn apply(&mut self, Record { at, entry }: &'a Record) {
        let was_open = self.turns.is_open();
        let ended = self.turns.observe(entry);
        let is_prompt = matches!(entry, Entry::Prompt { .. });
        if is_prompt || was_open != self.turns.is_open() {
            self.turn = (Some(*at), ended);
            (self.open, self.asking) = (Vec::new(), None);
            self.stuck.take_if(|stuck| is_prompt || !stuck.is_stopped);
        }
        match entry {
            Entry::Step(step) => self.step(*at, step),
            Entry::Done(done) => {
                self.open.retain(|(_, step)| step.step != done.step);
                self.asking.take_if(|(_, asked)| asked.is_some_and(|step| step.step == done.step));
                self.stuck
                    .take_if(|stuck| !stuck.is_loop && !stuck.is_stopped && done.new == Some(true));
            }
            Entry::Asking => self.asking = Some((*at, self.open.last().map(|(_, step)| *step))),
            Entry::Phase { .. } => (self.open, self.asking) = (Vec::new(), None),
            Entry::Stall { .. } => self.get_stuck(*at, false, false),
            Entry::StalledTurn { .. } => self.get_stuck(*at, false, true),
            _ => {}
        }
    }

    fn step(&mut self, at: Time, step: &'a Step) {
        self.asking.take_if(|(_, asked)| asked.is_none_or(|asked| asked.actor == step.actor));
        if step.over || matches!(step.refused, Some(Refusal::PlanningLoop | Refusal::NoProgress)) {
            self.get_stuck(at, step.refused != Some(Refusal::NoProgress), step.stopped);
        } else if step.refused.is_none() {
            let executes = matches!(step.kind, Kind::Write | Kind::Run);
            self.stuck.take_if(|stuck| executes && (stuck.is_loop || stuck.is_stopped));
            // A program need not tell of a call's end, and then its next call does.
            self.open.retain(|(_, open)| open.call.is_some() || open.actor != step.actor);
            self.open.push((at, step));
        }
    }

    fn get_stuck(&mut self, at: Time, is_loop: bool, is_stopped: bool) {
        let since = self.stuck.map_or(at, |stuck| stuck.since);
        self.stuck = Some(Stuck { since, is_loop, is_stopped });
    }

    /// Where it is known from elsewhere that the permission was given.
    pub fn grant(&mut self) {
        self.asking = None;
    }

    /// Where it is known from elsewhere that a person has pressed Esc.
    pub fn interrupt(&mut self, at: Time) {
        *self = Self { turn: (Some(at), Some(Cause::Interrupted)), ..Self::default() };
    }

    /// `is_approved`: `gov approve` has lifted a read-only phase that the ledger still shows.
    pub fn activity(&self, ledger: &Ledger, is_approved: impl FnOnce() -> bool) -> Activity {
        let header = &ledger.header;
        let last = ledger
            .records
            .iter()
            .rfind(|it| it.entry.is_of_run())
            .map_or(header.started_at, |it| it.at);
        let turn_since = self.turn.0.unwrap_or(header.started_at);
        let receipt = || Receipts::of(&ledger.records).latest().map(|receipt| receipt.line());
        let approval = |since, how: &str| {
            Activity::new(State::Waiting, since, format!("approval of its plan: {how}"))
        };

        if !ledger.alive {
            return match (ledger.ending().0, self.stuck) {
                (Outcome::Paused, _) => approval(last, "`gov show`, then `gov approve`"),
                (_, Some(stuck)) if stuck.is_stopped => stuck.activity(),
                _ => Activity::new(State::Ended, last, receipt()),
            };
        }
        match self.asking {
            Some((since, Some(step))) if !step.asks => {
                let detail = format!("permission for {}", describe(step));
                let asked_command = (!step.only_paths).then(|| step.summary.clone());
                return Activity { asked_command, ..Activity::new(State::Waiting, since, detail) };
            }
            Some((since, None)) if self.turns.is_open() => {
                return Activity::new(State::Waiting, since, "a permission".to_owned());
            }
            Some((since, None)) => return approval(since, "answer at its terminal"),
            _ => {}
        }
        if let Some((since, _)) = self.open.iter().find(|(_, step)| step.asks) {
            return Activity::new(State::Waiting, *since, "an answer to its question".to_owned());
        }
        if let Some(stuck) = self.stuck {
            return stuck.activity();
        }
        // A headless run that is alive between turns is starting, verifying or closing.
        if self.turns.is_open() || !header.full_screen {
            let call = self.open.last();
            let since = call.map_or(turn_since, |(since, _)| *since);
            return Activity::new(State::Working, since, call.map(|(_, step)| describe(step)));
        }
        let phase = PhaseState::of(&ledger.records);
        match self.turn.1 {
            Some(Cause::Stopped) if phase.is_read_only() && !phase.is_fixed && !is_approved() => {
                approval(turn_since, "`gov: approve`")
            }
            Some(Cause::Interrupted) => {
                let parts = ["interrupted".to_owned()].into_iter().chain(receipt());
                Activity::new(State::Idle, turn_since, Vec::from_iter(parts).join(" · "))
            }
            _ => Activity::new(State::Idle, turn_since, receipt()),
        }
    }
}

impl Stuck {
    fn activity(self) -> Activity {
        let what = if self.is_loop { "a planning loop" } else { "a stall: nothing new" };
        let stopped = if self.is_stopped { "stopped for " } else { "" };
        Activity::new(State::Stuck, self.since, format!("{stopped}{what}"))
    }
}

fn describe(step: &Step) -> String {
    format!("{} {}", step.tool, step.summary).trim_end().to_owned()
}
