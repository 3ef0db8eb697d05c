//! Rules on each step: by the budget of plan updates, and by what earlier steps brought.
//!
//! It is a pure function of the steps and results that it is shown. It has no clock, no token counts and no
//! I/O, so none of them can change a verdict. `docs/concepts/budget.md` and `docs/concepts/stalls.md` state the rule for users.

mod actor;
pub mod repeats;
mod results;
pub mod unattended;

pub use self::actor::Actor;
use self::unattended::Unattended;
use super::budget::{Streak, Update};
use super::event::Refusal;
use super::moves::{Identity, Move, Work};
use super::plans::{Effect, Plan, Planning};
use super::stall::Sign;
use super::step::{OnLoop, Verdict, fingerprint};
use crate::kind::Kind;

/// The counts of an actor are forgotten once so many others have acted after it.
const MOST_ACTIVE: usize = 64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    pub step: u32,
    pub identity: Identity,
    /// The gathering phase, or the agent's own plan mode.
    pub may_not_execute: bool,
    /// The call is refused whatever the governor makes of it: while gathering, or as a transcript shows.
    pub refusal: Option<Refusal>,
    /// The agent has already rejected the call's input.
    pub invalid: bool,
    /// No stall refuses the call.
    pub ends_goal: bool,
}

#[derive(Debug, Default)]
pub struct Ruling {
    /// For a planning move, whose kind depends on the plan's history: that kind, and perhaps the reason.
    pub kind: Option<(Kind, Option<&'static str>)>,
    pub verdict: Verdict,
    pub refusal: Option<Refusal>,
    pub update: Option<Update>,
    /// What showed the stall for which the call is refused.
    pub sign: Sign,
    /// The first step of the stall that this call repeats a call of.
    pub stall: Option<u32>,
    /// For a call that is let through: what to give back to [`Governor::finish`].
    pub pending: Option<Pending>,
}

#[derive(Debug)]
pub struct Pending {
    pub step: u32,
    pub identity: Identity,
    /// `None` for planning.
    pub work: Option<Work>,
    /// A plan and its count from before this call, in case it fails.
    pub undo: Option<(u64, Plan, Streak)>,
}

impl Pending {
    /// Whether it may still be at work when its turn ends.
    pub fn is_work(&self) -> bool {
        self.work.is_some_and(|work| work != Work::Narrate)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_plan_updates: u32,
    pub on_loop: OnLoop,
    pub on_stall: OnLoop,
}

impl Limits {
    /// With no setting of its own, a stall is treated as a loop is.
    pub fn new(max_plan_updates: u32, on_loop: OnLoop, on_stall: Option<OnLoop>) -> Self {
        Self { max_plan_updates, on_loop, on_stall: on_stall.unwrap_or(on_loop) }
    }
}

#[derive(Debug)]
pub struct Governor {
    pub limits: Limits,
    /// Loops and stalls are only recorded, whatever the limits say.
    pub report_only: bool,
    pub actors: Vec<Actor>,
    /// Those whose counts are kept. The one that acted last comes last, or just before those above it.
    pub active: Vec<usize>,
    /// The conversation that a script prompted last.
    script: Option<usize>,
}

impl Governor {
    pub fn new(limits: Limits) -> Self {
        Self { limits, report_only: false, actors: Vec::new(), active: Vec::new(), script: None }
    }

    /// Adds a conversation or subagent, and returns the number by which the other methods know it.
    pub fn add_actor(&mut self, parent: Option<usize>, marks_replies: bool) -> usize {
        let parent = parent.filter(|&parent| parent < self.actors.len());
        self.actors.push(Actor { parent, marks_replies, ..Actor::default() });
        self.actors.len() - 1
    }

    fn effective_limits(&self) -> Limits {
        match self.report_only {
            true => Limits { on_loop: OnLoop::Report, on_stall: OnLoop::Report, ..self.limits },
            false => self.limits,
        }
    }

    pub fn updates(&self, actor: usize) -> u32 {
        self.actors[actor].budget.updates()
    }

    /// If not, the caller ends a reply after each call.
    pub fn marks_replies(&self, actor: usize) -> bool {
        self.actors[actor].marks_replies
    }

    pub fn rule(&mut self, number: usize, call: Move, context: Context) -> Ruling {
        self.start_turn(number);
        let (limits, actor) = (self.effective_limits(), &mut self.actors[number]);
        let Context { step, identity, refusal, .. } = context;
        let was_refused = refusal == Some(Refusal::NoProgress);
        let is_repeat = was_refused || actor.stall.is_repeat(identity.call) && !context.ends_goal;
        let stall = actor.stall.first_step().filter(|_| is_repeat);
        if was_refused || is_repeat && limits.on_stall != OnLoop::Report {
            actor.stall.brought_nothing(step, identity.call);
            actor.stall.take_note();
            let verdict = actor.refuse(Refusal::NoProgress, limits.on_stall);
            return Ruling {
                verdict,
                refusal: Some(Refusal::NoProgress),
                sign: actor.stall.sign,
                stall,
                ..Ruling::default()
            };
        }
        if matches!(refusal, Some(Refusal::ReadOnly | Refusal::Steering)) {
            // To try a refused change again brings nothing new either.
            actor.budget.end_pieces();
            match actor.results.insert(fingerprint((identity.call, "refused"))) {
                true => actor.stall.progressed(),
                false => actor.stall.brought_nothing(step, identity.call),
            }
            return Ruling { verdict: Verdict::Refused, refusal, stall, ..Ruling::default() };
        }
        let mut pending = Pending { step, identity, work: None, undo: None };
        let ruling = match call {
            Move::Planning(_) if context.invalid => Ruling::default(),
            Move::Planning(planning) => {
                let plan = planning.plan;
                pending.undo =
                    Some((plan, actor.plans.get(plan).clone(), actor.budget.streak(plan)));
                rule_on_planning(actor, planning, context, limits)
            }
            Move::Other(work) => {
                pending.work = Some(work);
                self.rule_on_work(number, work, context);
                Ruling::default()
            }
        };
        match pending.work {
            _ if ruling.refusal.is_some() => self.actors[number].stall.progressed(),
            Some(Work::Narrate) if !identity.waits => {}
            Some(Work::Narrate) => self.actors[number].stall.await_result(step),
            _ if identity.waits => self.progressed(number),
            _ => self.actors[number].stall.await_result(step),
        }
        Ruling { stall, pending: ruling.refusal.is_none().then_some(pending), ..ruling }
    }

    fn rule_on_work(&mut self, number: usize, work: Work, context: Context) {
        let actor = &mut self.actors[number];
        match work {
            // It never ran, whatever its error says.
            Work::Write | Work::Run if context.invalid => actor.budget.end_pieces(),
            Work::Write | Work::Run => self.up_from(number, |actor| actor.execute(context.step)),
            Work::ReadPlan => {}
            Work::Narrate | Work::NoOp => actor.budget.end_pieces(),
            Work::Read | Work::Delegate => {
                actor.budget.end_pieces();
                if actor.reads.insert(context.identity.call) && context.may_not_execute {
                    actor.reset();
                }
            }
        }
    }

    /// A person gave an answer, or a verdict on a plan.
    pub fn answered(&mut self, number: usize) {
        self.up_from(number, Actor::reset);
        self.actors[number].forget_results();
        self.actors[number].idle_compactions = 0;
        self.conversation(number).progressed();
    }

    /// A person sent a prompt, after which every read is new again, and no earlier finding is.
    pub fn prompted(&mut self, number: usize) {
        *self.conversation(number) = Unattended::default();
        self.start_turn(number);
        self.answered(number);
        let actor = &mut self.actors[number];
        actor.reads.clear();
        actor.findings = 0;
        actor.plans.forget_findings();
    }

    pub fn compacted(&mut self, number: usize) {
        self.actors[number].compact();
    }

    /// A wait is over.
    pub fn reported(&mut self, number: usize) {
        let actor = &mut self.actors[number];
        actor.findings = actor.findings.wrapping_add(1);
        self.progressed(number);
        let jobs = &mut self.conversation(number).jobs;
        *jobs = jobs.saturating_sub(1);
    }

    /// Returns the steps of the stall that the reply completes. `marked` is whether the agent told of its end.
    pub fn end_reply(&mut self, number: usize, marked: bool) -> Option<Vec<u32>> {
        let actor = &mut self.actors[number];
        actor.marks_replies |= marked;
        actor.refused_in_reply = 0;
        actor.repeats.end_reply();
        // No step is part of two stalls.
        actor.stall.end_reply().inspect(|_| actor.repeats = Default::default())
    }

    /// The actor is at work. Returns whether that starts a turn.
    pub fn start_turn(&mut self, number: usize) -> bool {
        let mut next = Some(number);
        while let Some(number) = next {
            self.active.retain(|other| *other != number);
            self.active.push(number);
            next = self.actors[number].parent;
        }
        for idle in self.active.drain(..self.active.len().saturating_sub(MOST_ACTIVE)) {
            self.actors[idle].forget();
        }
        let actor = &mut self.actors[number];
        actor.parent.is_none() && !std::mem::replace(&mut actor.unattended.in_turn, true)
    }

    /// The stall of which the model is now to be told. Once for each.
    pub fn take_note(&mut self, number: usize) -> Option<Sign> {
        let actor = &mut self.actors[number];
        let turns = actor.unattended.take_note().then_some(Sign::Turns);
        let sign = turns.or(actor.stall.take_note()).or(actor.note.take());
        sign.filter(|_| self.effective_limits().on_stall != OnLoop::Report)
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

fn rule_on_planning(
    actor: &mut Actor,
    planning: Planning,
    context: Context,
    limits: Limits,
) -> Ruling {
    let was_refused = context.refusal == Some(Refusal::PlanningLoop);
    let (mut effect, mut why) = actor.plans.effect(&planning);
    if effect == Effect::Idle && actor.budget.count_idle() {
        (effect, why) = (Effect::REWRITE, Some("is the twentieth call that moves nothing"));
    }
    let update = match effect {
        Effect::Update { piece, advances } => {
            let seen =
                std::mem::replace(&mut actor.plans.get(planning.plan).findings, actor.findings);
            let is_progress =
                seen != actor.findings && (advances || planning.named) && !was_refused;
            let limit = limits.max_plan_updates;
            let update = actor.budget.count(context.step, planning.plan, piece, is_progress, limit);
            why = if update.is_none() { Some("works a new finding into the plan") } else { why };
            update
        }
        _ if was_refused => actor.budget.count(context.step, planning.plan, false, false, 0),
        Effect::Forward | Effect::Idle => None,
    };
    let update = update.map(|update| Update { over: update.over || was_refused, ..update });
    let kind = Some((if update.is_some() { Kind::Plan } else { Kind::Progress }, why));
    if was_refused || update.is_some_and(|it| it.over) && limits.on_loop != OnLoop::Report {
        let verdict = actor.refuse(Refusal::PlanningLoop, limits.on_loop);
        return Ruling {
            kind,
            verdict,
            refusal: Some(Refusal::PlanningLoop),
            update,
            ..Ruling::default()
        };
    }
    actor.plans.apply(planning);
    Ruling { kind, update, ..Ruling::default() }
}

#[cfg(test)]
mod tests;
