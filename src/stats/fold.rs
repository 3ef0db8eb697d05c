//! Builds a session's breakdown from its records, by driving the clock with each in turn.

mod marks;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::breakdown::{Breakdown, Position, StalledTurns, State, TimedStep, TokenShare};
use super::clock::Clock;
use super::prices::{self, Prices};
use super::tokens::PricedTokens;
use crate::history::Branches;
use crate::kind::Activity;
use crate::ledger::Ledger;
use crate::rule::record::{Actor, ActorNumber, Done, Entry, Outcome, Record, Step, StepNumber};
use crate::rule::step::Time;
use crate::rule::turns::Turns;

/// `replayed` is whether the records come from a transcript. A running session's time ends `now`.
pub(super) fn breakdown(
    ledger: &Ledger,
    replayed: bool,
    prices: Arc<Prices>,
    now: Time,
) -> Breakdown<'_> {
    let mut fold = Fold::new(ledger, replayed);
    ledger.records.iter().for_each(|record| fold.apply(record));
    let usages = || {
        ledger.records.iter().filter_map(|record| match &record.entry {
            Entry::Usage(usage) => Some((record.at, usage)),
            _ => None,
        })
    };
    if replayed {
        usages().map(|(at, _)| at).max().into_iter().for_each(|at| fold.clock.tick(at));
    } else if ledger.live {
        fold.clock.tick(now);
    }
    fold.clock.end_all();
    fold.clock.flush_pending((ledger.live || fold.full_screen) && fold.idle);

    let mut lookup = prices.lookup();
    for (at, usage) in usages() {
        let used = PricedTokens::of(usage, prices::cost(lookup.tiers(usage), usage));
        fold.add_usage(at, usage, used);
    }
    fold.mark_loops();
    let executions = fold.mark_cycles();
    let Fold { clock, actors, boundaries, shares, updates, stalled_turns, .. } = fold;
    let mut breakdown = Breakdown {
        ledger,
        prices,
        branches: Branches::of(ledger),
        elsewhere: Vec::new(),
        replayed,
        actors: actors.into_iter().filter_map(|(n, state)| Some((n, state.actor?))).collect(),
        millis: clock.millis,
        steps: clock.steps,
        intervals: clock.intervals,
        token_shares: shares,
        stalled_turns,
        boundaries,
        updates,
        executions,
    };
    ledger.only_branch.iter().for_each(|branch| breakdown.keep_to(branch));
    breakdown
}

#[derive(Default)]
struct ActorState<'a> {
    actor: Option<&'a Actor>,
    /// Its steps that may still be running.
    open: Vec<usize>,
    /// Its latest step, if that has no [`Entry::Done`].
    unended: Option<usize>,
    turn_is_over: bool,
    has_planned: bool,
}

struct Fold<'a> {
    clock: Clock<'a>,
    actors: HashMap<ActorNumber, ActorState<'a>>,
    /// The steps that get an [`Entry::Done`].
    with_done: HashSet<StepNumber>,
    boundaries: Vec<(Position, u64)>,
    shares: Vec<TokenShare<'a>>,
    stalled_turns: Vec<StalledTurns>,
    /// The numbers of the steps of each actor that calls `gov step`.
    program_steps: HashMap<ActorNumber, Vec<StepNumber>>,
    updates: u32,
    last_actor: Option<ActorNumber>,
    turns: Turns,
    /// An agent has been started, and has done nothing yet.
    starting: bool,
    /// A conversation has ended its turn, and nothing has happened since.
    idle: bool,
    full_screen: bool,
    /// The session has ended, other than by a pause, and has not been resumed since.
    closed: bool,
    /// Steps of subagents that have no [`Entry::Done`].
    unended_in_subagents: Vec<usize>,
}

impl<'a> Fold<'a> {
    fn new(ledger: &'a Ledger, replayed: bool) -> Self {
        let (mut steps, mut replies) = (0, 0);
        let mut with_done =
            HashSet::with_capacity_and_hasher(ledger.records.len() / 3, Default::default());
        for record in &ledger.records {
            match record.entry {
                Entry::Step(_) => steps += 1,
                Entry::Usage(_) => replies += 1,
                Entry::Done(Done { step, .. }) => _ = with_done.insert(step),
                _ => {}
            }
        }
        let clock = Clock::new(ledger.header.started_at, replayed, steps);
        Self {
            boundaries: vec![(clock.position, 0)],
            clock,
            actors: HashMap::default(),
            with_done,
            shares: Vec::with_capacity(replies),
            stalled_turns: Vec::new(),
            program_steps: HashMap::default(),
            updates: 0,
            last_actor: None,
            turns: Turns::default(),
            starting: true,
            idle: false,
            closed: false,
            full_screen: ledger.header.full_screen,
            unended_in_subagents: Vec::new(),
        }
    }

    fn apply(&mut self, record: &'a Record) {
        match record.entry {
            Entry::Usage(_)
            | Entry::Job { .. }
            | Entry::Process { .. }
            | Entry::Restored
            | Entry::Other => return,
            Entry::Branch { .. } | Entry::PullRequest { .. } => return,
            Entry::Stall { ref steps, .. } => return self.mark_stall(steps),
            // `gov revert` closes a session again, maybe days later. That changes only its outcome.
            Entry::End { .. } | Entry::Gap { .. } | Entry::UsageUnknown { .. } if self.closed => {
                return;
            }
            _ => self.clock.tick(record.at),
        }
        // A pause is different: `--until` may close the session during it, and that wait must count.
        self.closed =
            matches!(record.entry, Entry::End { outcome, .. } if outcome != Outcome::Paused);
        self.turns.observe(&record.entry);
        match &record.entry {
            Entry::Actor(actor) => {
                self.actors.entry(actor.actor).or_default().actor = Some(actor);
                actor.parent.into_iter().for_each(|parent| self.clock.delegate(parent));
            }
            Entry::Prompt { actor } => self.prompt(*actor),
            Entry::Step(step) => self.step(step),
            Entry::Done(Done { step, denied, ran_ms, failed, new, bytes, .. }) => {
                if let Some(index) = self.index_of(*step) {
                    let timed = &mut self.clock.steps[index];
                    (timed.denied, timed.failed, timed.new) = (*denied, *failed, *new);
                    timed.bytes = *bytes;
                    // A denied step never ran, so the time until the denial was reported is not its own.
                    if *denied {
                        self.clock.abandon(index);
                    }
                    self.clock.end(index, *ran_ms);
                }
            }
            Entry::TurnStart { .. } => self.follow_turn(),
            Entry::StalledTurn { actor, turns, .. } => self.mark_stalled_turn(*actor, *turns),
            Entry::Asking => self.clock.ask(),
            Entry::TurnEnd { actor, .. } => self.turn_end(*actor),
            Entry::Count { updates } => self.updates = *updates,
            Entry::Phase { phase, .. } => {
                // What came before the first phase is its start-up.
                if self.clock.position.phase.is_none() && self.clock.steps.is_empty() {
                    self.clock.position.phase = Some(*phase);
                }
                self.stop();
                (self.clock.position.phase, self.clock.position.turn) =
                    (Some(*phase), self.turns.number());
                self.boundaries.push((self.clock.position, self.clock.millis));
            }
            Entry::End { .. } => {
                self.stop();
                // Only a person can resume a closed session, so any time until then is waiting.
                self.clock.asking = true;
            }
            _ => {}
        }
    }

    /// The agent's process has ended.
    fn stop(&mut self) {
        self.clock.end_all();
        self.clock.flush_pending(self.full_screen && self.idle);
        self.resume();
        self.starting = true;
    }

    fn resume(&mut self) {
        if std::mem::take(&mut self.clock.asking) {
            self.clock.flush_waiting();
        }
        (self.starting, self.idle) = (false, false);
    }

    fn prompt(&mut self, actor: ActorNumber) {
        let state = self.actors.entry(actor).or_default();
        // A turn that a person cut short has no end on record, nor has its last step.
        for index in self.unended_in_subagents.drain(..).chain(state.unended.take()) {
            self.clock.abandon(index);
        }
        state.turn_is_over = false;
        let is_agent = state.actor.is_some_and(|actor| actor.agent.is_some());
        self.clock.flush_pending(self.full_screen || !(self.starting && is_agent));
        self.resume();
        self.last_actor = Some(actor);
        self.follow_turn();
    }

    /// What comes from here on belongs to the current turn.
    fn follow_turn(&mut self) {
        if std::mem::replace(&mut self.clock.position.turn, self.turns.number())
            != self.turns.number()
        {
            self.boundaries.push((self.clock.position, self.clock.millis));
        }
    }

    fn step(&mut self, step: &'a Step) {
        let state = self.actors.entry(step.actor).or_default();
        state.unended.take().into_iter().for_each(|index| self.clock.end(index, None));
        if std::mem::take(&mut state.turn_is_over) && self.idle {
            // The agent was woken by something other than a person, such as a task in the background.
            self.clock.flush_pending(self.full_screen);
        }
        let ends = self.with_done.contains(&step.step);
        let is_agent = state.actor.is_some_and(|actor| actor.agent.is_some());
        if !is_agent {
            self.program_steps.entry(step.actor).or_default().push(step.step);
        }
        // An agent has done its planning by the time that it calls its plan tool.
        let instant = !ends && is_agent && step.kind.activity() == Activity::Planning;
        let runs = step.refused.is_none() && !instant;
        let index = self.clock.steps.len();
        if runs && ends {
            state.open.pop_if(|last| self.clock.steps[*last].state == State::Over);
            state.open.push(index);
        } else if runs {
            state.unended = Some(index);
            self.unended_in_subagents
                .extend(state.actor.and_then(|actor| actor.parent).map(|_| index));
        }
        self.resume();
        self.last_actor = Some(step.actor);
        self.follow_turn();
        self.clock.begin(TimedStep::new(step, self.clock.position), runs);
    }

    fn turn_end(&mut self, actor: ActorNumber) {
        let state = self.actors.entry(actor).or_default();
        for index in state.open.drain(..).chain(state.unended.take()) {
            self.clock.end(index, None);
        }
        state.turn_is_over = true;
        if state.actor.is_none_or(|actor| actor.parent.is_none()) {
            self.unended_in_subagents.drain(..).for_each(|index| self.clock.end(index, None));
            self.clock.flush_pending(false);
            self.resume();
            self.idle = true;
        }
    }

    /// Steps are numbered in order, and with no gap unless lines were lost.
    fn index_of(&self, step: StepNumber) -> Option<usize> {
        let steps = &self.clock.steps;
        let guess = step.wrapping_sub(steps.first()?.step.step) as usize;
        match steps.get(guess) {
            Some(timed) if timed.step.step == step => Some(guess),
            _ => steps.binary_search_by_key(&step, |timed| timed.step.step).ok(),
        }
    }
}
