//! The budget rule: at most so many plan updates may stand without an execution.
//!
//! A pure function of the moves that it is shown. It has no clock, no token counts and no I/O, so
//! none of them can change a verdict. `docs/budget.md` states the rule for users.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::step::{OnLoop, Status, Verdict};
use crate::kind::Kind;

/// Pieces in a row that make one update, and calls that move nothing that make one.
const PIECES_PER_UPDATE: u32 = 20;
const REFUSALS_BEFORE_STOP: u32 = 5;
/// Refused calls after which a reply is taken to have ended, so that lost marks cannot put off the stop for ever.
const LONGEST_REPLY: u32 = 100;
/// Executions whose fate is remembered for each actor. Older ones are taken to have run.
const UNSETTLED_KEPT: usize = 64;

/// A step, reduced to what the rule needs. Texts and paths arrive as fingerprints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    /// The whole plan is set. `place` tells the plan tool's plan from that of each file.
    Plan {
        place: u64,
        items: Vec<(u64, Status)>,
    },
    /// The plan changes, to a text that is not known.
    Update,
    NewTask,
    /// A part of the plan changes, perhaps with the status of a task.
    Piece(Option<(u64, Status)>),
    SetStatus {
        task: u64,
        status: Status,
    },
    /// An edit that only ticks checkboxes.
    Tick(u64),
    Progress,
    /// `Some` for a read that may teach something, which a read of the plan itself does not.
    Read(Option<u64>),
    Write,
    Run,
}

/// The circumstances of a move.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    pub step: u32,
    /// The gathering phase, or the agent's own plan mode.
    pub may_not_execute: bool,
    /// A transcript shows that this update was refused, whatever the limit was then.
    pub was_refused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ruling {
    pub kind: Kind,
    /// The reason for the kind, where it took the plan's history to tell.
    pub why: Option<&'static str>,
    pub verdict: Verdict,
    pub update: Option<Update>,
}

/// Where a `plan` step stands in its streak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    pub count: u32,
    /// The streak's first step.
    pub streak: u32,
    /// A later piece of an update that has been counted.
    pub piece: bool,
    pub over: bool,
}

/// The plan updates since the last reset.
#[derive(Clone, Copy, Debug, Default)]
struct Streak {
    first_step: u32,
    updates: u32,
    refusals: u32,
    /// Pieces in the update that is being built; 0 when none is.
    pieces: u32,
    /// Calls that moved nothing.
    idle: u32,
}

impl Streak {
    /// Joins the streak that an execution had ended, now that it turns out not to have run.
    fn rejoin(&mut self, earlier: Self) {
        if earlier.updates > 0 {
            self.first_step = earlier.first_step;
        }
        self.updates = self.updates.saturating_add(earlier.updates);
        self.refusals = self.refusals.saturating_add(earlier.refusals);
        self.idle += earlier.idle;
    }
}

#[derive(Debug, Default)]
struct Actor {
    parent: Option<usize>,
    marks_replies: bool,
    refused_in_reply: u32,
    streak: Streak,
    /// Executions that the agent's own permissions may yet deny, each with the streak that it ended.
    unsettled: VecDeque<(u32, Streak)>,
    /// The last plan that was let through, for each place.
    plans: HashMap<u64, Vec<(u64, Status)>>,
    tasks: HashMap<u64, Status>,
    tasks_created: usize,
    ticks: HashSet<u64>,
    reads: HashSet<u64>,
}

/// What a planning move amounts to.
enum Effect {
    Whole,
    Piece,
    Forward,
    Idle,
}

impl Actor {
    fn reset(&mut self) {
        (self.streak, self.refused_in_reply) = (Streak::default(), 0);
        self.unsettled.clear();
    }

    fn effect(&self, planning: &Move) -> (Effect, Option<&'static str>) {
        match planning {
            Move::Plan { place, items } => match self.plans.get(place) {
                Some(last) => compare(last, items),
                None => (Effect::Whole, Some("sets the plan")),
            },
            Move::SetStatus { task, status } => {
                let known = self.tasks.get(task).copied();
                match status.cmp(&known.unwrap_or_default()) {
                    std::cmp::Ordering::Less => (Effect::Piece, Some("moves a task backward")),
                    std::cmp::Ordering::Equal => (Effect::Idle, Some("leaves a task as it was")),
                    // More ids than tasks: were these free, made-up ids could go on for ever.
                    _ if known.is_none() && self.tasks.len() >= self.tasks_created => {
                        (Effect::Idle, Some("moves a task that gov has not seen"))
                    }
                    _ => (Effect::Forward, Some("moves a task forward")),
                }
            }
            Move::Tick(edit) if self.ticks.contains(edit) => {
                (Effect::Idle, Some("ticks the same boxes again"))
            }
            Move::NewTask | Move::Piece(_) => (Effect::Piece, None),
            Move::Update => (Effect::Whole, None),
            Move::Tick(_) | Move::Progress | Move::Read(_) | Move::Write | Move::Run => {
                (Effect::Forward, None)
            }
        }
    }

    fn apply(&mut self, planning: Move) {
        match planning {
            Move::Plan { place, items } => drop(self.plans.insert(place, items)),
            Move::NewTask => self.tasks_created += 1,
            Move::SetStatus { task, status } | Move::Piece(Some((task, status))) => {
                self.tasks.extend([(task, status)])
            }
            Move::Tick(edit) => self.ticks.extend([edit]),
            Move::Piece(None)
            | Move::Update
            | Move::Progress
            | Move::Read(_)
            | Move::Write
            | Move::Run => {}
        }
    }
}

fn compare(last: &[(u64, Status)], next: &[(u64, Status)]) -> (Effect, Option<&'static str>) {
    let pairs = || last.iter().zip(next);
    if last.len() != next.len() || pairs().any(|(old, new)| old.0 != new.0) {
        (Effect::Whole, Some("changes the plan's text"))
    } else if pairs().any(|(old, new)| new.1 < old.1) {
        (Effect::Whole, Some("moves an item backward"))
    } else if last == next {
        (Effect::Whole, Some("repeats the plan unchanged"))
    } else {
        (Effect::Forward, Some("only moves items forward"))
    }
}

#[derive(Debug)]
pub struct Governor {
    limit: u32,
    on_loop: OnLoop,
    actors: Vec<Actor>,
}

impl Governor {
    pub fn new(limit: u32, on_loop: OnLoop) -> Self {
        Self { limit, on_loop, actors: Vec::new() }
    }

    /// Adds a conversation or subagent, and returns the number by which the other methods know it.
    pub fn add_actor(&mut self, parent: Option<usize>, marks_replies: bool) -> usize {
        let parent = parent.filter(|&parent| parent < self.actors.len());
        self.actors.push(Actor { parent, marks_replies, ..Actor::default() });
        self.actors.len() - 1
    }

    pub fn updates(&self, actor: usize) -> u32 {
        self.actors[actor].streak.updates
    }

    pub fn rule(&mut self, actor: usize, step: Move, context: Context) -> Ruling {
        let allow = |kind| Ruling { kind, why: None, verdict: Verdict::Allowed, update: None };
        match step {
            Move::Read(what) => {
                let actor = &mut self.actors[actor];
                actor.streak.pieces = 0;
                if what.is_some_and(|what| actor.reads.insert(what)) && context.may_not_execute {
                    actor.reset();
                }
                allow(Kind::Read)
            }
            Move::Write | Move::Run => {
                self.up_from(actor, |actor| {
                    if actor.unsettled.len() == UNSETTLED_KEPT {
                        actor.unsettled.pop_front();
                    }
                    actor.unsettled.push_back((context.step, std::mem::take(&mut actor.streak)));
                });
                allow(if step == Move::Write { Kind::Write } else { Kind::Run })
            }
            planning => self.rule_on_planning(actor, planning, context),
        }
    }

    fn rule_on_planning(&mut self, actor: usize, planning: Move, context: Context) -> Ruling {
        let actor = &mut self.actors[actor];
        let (mut effect, mut why) = actor.effect(&planning);
        if matches!(effect, Effect::Idle) {
            actor.streak.idle += 1;
            if actor.streak.idle >= PIECES_PER_UPDATE {
                actor.streak.idle = 0;
                (effect, why) = (Effect::Whole, Some("is the twentieth call that moves nothing"));
            }
        }
        if matches!(effect, Effect::Forward | Effect::Idle) && !context.was_refused {
            actor.apply(planning);
            return Ruling { kind: Kind::Progress, why, verdict: Verdict::Allowed, update: None };
        }

        let streak = &mut actor.streak;
        let is_piece = matches!(effect, Effect::Piece);
        let piece = is_piece && (1..PIECES_PER_UPDATE).contains(&streak.pieces);
        streak.pieces = if piece { streak.pieces + 1 } else { is_piece.into() };
        if streak.updates == 0 {
            streak.first_step = context.step;
        }
        streak.updates = streak.updates.saturating_add((!piece).into());
        let over = streak.updates > self.limit || context.was_refused;
        let update = Some(Update { count: streak.updates, streak: streak.first_step, piece, over });

        if !(context.was_refused || over && self.on_loop != OnLoop::Report) {
            actor.apply(planning);
            return Ruling { kind: Kind::Plan, why, verdict: Verdict::Allowed, update };
        }
        if !actor.marks_replies || actor.refused_in_reply.is_multiple_of(LONGEST_REPLY) {
            streak.refusals = streak.refusals.saturating_add(1);
        }
        actor.refused_in_reply = actor.refused_in_reply.wrapping_add(1);
        let verdict = match self.on_loop {
            OnLoop::Stop => Verdict::Stopped,
            OnLoop::Refuse if streak.refusals >= REFUSALS_BEFORE_STOP => Verdict::Stopped,
            OnLoop::Refuse | OnLoop::Report => Verdict::Refused,
        };
        Ruling { kind: Kind::Plan, why, verdict, update }
    }

    /// An execution is over. If the agent's own permissions denied it, its reset is taken back.
    pub fn settle(&mut self, actor: usize, step: u32, denied: bool) {
        self.up_from(actor, |actor| {
            let Some(at) = actor.unsettled.iter().position(|(unsettled, _)| *unsettled == step)
            else {
                return;
            };
            if !denied {
                actor.unsettled.drain(..=at);
            } else if let Some((_, earlier)) = actor.unsettled.remove(at) {
                actor
                    .unsettled
                    .get_mut(at)
                    .map_or(&mut actor.streak, |(_, later)| later)
                    .rejoin(earlier);
            }
        });
    }

    /// A person gave an answer, or a verdict on a plan.
    pub fn answered(&mut self, actor: usize) {
        self.up_from(actor, Actor::reset);
    }

    /// A person sent a prompt, after which every read is new again.
    pub fn prompted(&mut self, actor: usize) {
        self.answered(actor);
        self.actors[actor].reads.clear();
    }

    /// From the first such mark on, the actor is one that marks its replies.
    pub fn reply_ended(&mut self, actor: usize) {
        let actor = &mut self.actors[actor];
        (actor.marks_replies, actor.refused_in_reply) = (true, 0);
    }

    /// Visits an actor and those above it.
    fn up_from(&mut self, actor: usize, mut visit: impl FnMut(&mut Actor)) {
        let mut next = Some(actor);
        while let Some(actor) = next.map(|number| &mut self.actors[number]) {
            visit(actor);
            next = actor.parent;
        }
    }
}

#[cfg(test)]
mod tests;
