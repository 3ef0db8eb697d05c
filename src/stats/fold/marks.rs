//! What the fold adds to steps that it already has: their tokens, and the stalls, loops and cycles that they are in.

use foldhash::HashSet;

use super::Fold;
use crate::kind::{Activity, Kind};
use crate::rule::event;
use crate::rule::record::{ActorNumber, StepNumber, Usage};
use crate::rule::step::Time;
use crate::stats::breakdown::{Position, StalledTurns, TimedStep, TokenShare};
use crate::stats::tokens::PricedTokens;

/// Subagents nest a few deep. The limit keeps a ledger whose parents form a cycle from hanging the fold.
const MAX_DEPTH: usize = 64;
/// So many turns with nothing new begin a stall.
const STALLED_TURNS: u32 = 3;

impl<'a> Fold<'a> {
    /// The index of a step that a reply called.
    ///
    /// `gov step usage` before a step records the session's next number, which another actor may have taken.
    fn called(&self, actor: Option<ActorNumber>, step: StepNumber) -> Option<usize> {
        let is_program = |actor: &ActorNumber| {
            self.actors.get(actor).and_then(|it| it.actor).is_some_and(|it| it.agent.is_none())
        };
        let Some(actor) = actor.filter(is_program) else { return self.index_of(step) };
        let own = self.program_steps.get(&actor)?;
        self.index_of(*own.get(own.partition_point(|own| *own < step))?)
    }

    pub(super) fn add_usage(&mut self, at: Time, usage: &'a Usage, used: PricedTokens) {
        let (actor, model) = (usage.actor, usage.model.as_deref());
        let parts = usage.steps.iter().filter_map(|&step| self.called(actor, step)).count();
        if parts == 0 {
            let next = self.boundaries.partition_point(|(start, _)| start.at <= at);
            let first_phase = self.boundaries.get(1).and_then(|(position, _)| position.phase);
            let Position { turn, phase, .. } = self.boundaries[next.saturating_sub(1)].0;
            let position = Position { at, turn, phase: phase.or(first_phase) };
            return self.shares.push(TokenShare {
                usage,
                step: None,
                position,
                actor,
                model,
                activity: None,
                used,
            });
        }
        let mut part = 0;
        for &step in &usage.steps {
            let Some(index) = self.called(actor, step) else { continue };
            let (timed, used) = (&mut self.clock.steps[index], used.part(part, parts));
            part += 1;
            *timed.used.get_or_insert_default() += used;
            timed.model = model;
            let (position, activity) = (Position { at, ..timed.position }, Some(timed.activity()));
            self.shares.push(TokenShare {
                usage,
                step: Some(index),
                position,
                actor,
                model,
                activity,
                used,
            });
        }
    }

    pub(super) fn mark_stall(&mut self, steps: &[StepNumber]) {
        for step in steps {
            if let Some(index) = self.index_of(*step) {
                let timed = &mut self.clock.steps[index];
                (timed.stall, timed.starts_stall) = (Some(steps[0]), *step == steps[0]);
            }
        }
    }

    /// One that lengthens a stall from before `--since` is left out, as that stall is.
    pub(super) fn mark_stalled_turn(&mut self, actor: ActorNumber, turns: u32) {
        let position = self.clock.position;
        if turns == STALLED_TURNS {
            let step = self.clock.steps.last().map_or(0, |timed| timed.step.step);
            self.stalled_turns.push(StalledTurns {
                position,
                actor,
                step,
                turns,
                last_turn: position.turn,
            });
            return;
        }
        // A script starts a new conversation for each turn.
        let shorter = self.stalled_turns.iter_mut().filter(|stall| stall.turns + 1 == turns);
        if let Some(stall) = shorter.max_by_key(|stall| stall.actor == actor) {
            (stall.turns, stall.last_turn) = (turns, position.turn);
        }
    }

    pub(super) fn mark_loops(&mut self) {
        let mut streaks = HashSet::default();
        for timed in self.clock.steps.iter_mut().filter(|timed| timed.is_over()) {
            timed.starts_loop = streaks.insert(timed.step.streak);
        }
    }

    /// An actor and its ancestors.
    fn ancestry(&self, actor: ActorNumber) -> impl Iterator<Item = ActorNumber> {
        std::iter::successors(Some(actor), |actor| self.actors.get(actor)?.actor?.parent)
            .take(MAX_DEPTH)
    }

    /// Marks each execution that follows a plan update and brought something new, and counts the executions of the main agent and its subagents.
    pub(super) fn mark_cycles(&mut self) -> u64 {
        let named_main = self.actors.values().filter_map(|state| state.actor);
        let main = named_main.filter(|actor| actor.id == event::Actor::MAIN).map(|a| a.actor).min();
        let main = main.or_else(|| self.ancestry(self.last_actor?).last());
        let (mut executions, mut ancestry) = (0, Vec::new());
        for index in 0..self.clock.steps.len() {
            let timed @ &TimedStep { step, denied, new, .. } = &self.clock.steps[index];
            if step.kind == Kind::Plan && !timed.changed_nothing() {
                self.actors.entry(step.actor).or_default().has_planned = true;
            } else if step.kind.activity() == Activity::Execution
                && step.refused.is_none()
                && !denied
            {
                ancestry.clear();
                ancestry.extend(self.ancestry(step.actor));
                executions += u64::from(main.is_some_and(|main| ancestry.contains(&main)));
                for actor in ancestry.iter().filter(|_| new != Some(false)) {
                    let planned = &mut self.actors.entry(*actor).or_default().has_planned;
                    self.clock.steps[index].closes_cycle |= std::mem::take(planned);
                }
            }
        }
        executions
    }
}
