//! Rules on each step: by the budget of plan updates, and by what earlier steps brought.
//!
//! It is a pure function of the steps and results that it is shown. It has no clock, no token counts and no
//! I/O, so none of them can change a verdict. `docs/budget.md` and `docs/stalls.md` state the rule for users.

mod actor;

use serde::{Deserialize, Serialize};

use self::actor::Actor;
use super::budget::{Streak, Update};
use super::event::Refusal;
use super::moves::{Identity, Move, Work};
use super::plans::{Effect, Plan, Planning};
use super::result::CallResult;
use super::stall::Stall;
use super::step::{OnLoop, Verdict, fingerprint};
use crate::kind::Kind;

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
}

#[derive(Debug, Default)]
pub struct Ruling {
    /// For a planning move, whose kind depends on the plan's history: that kind, and perhaps the reason.
    pub kind: Option<(Kind, Option<&'static str>)>,
    pub verdict: Verdict,
    pub refusal: Option<Refusal>,
    pub update: Option<Update>,
    /// The first step of the stall that this call repeats a call of.
    pub stall: Option<u32>,
    /// For a call that is let through: what to give back to [`Governor::finish`].
    pub pending: Option<Pending>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pending {
    pub step: u32,
    identity: Identity,
    /// `None` for planning.
    work: Option<Work>,
    /// A plan and its count from before this call, in case it fails.
    undo: Option<(u64, Plan, Streak)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub max_plan_updates: u32,
    pub on_loop: OnLoop,
    pub on_stall: OnLoop,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Governor {
    pub limits: Limits,
    /// Loops and stalls are only recorded, whatever the limits say.
    pub report_only: bool,
    actors: Vec<Actor>,
}

impl Governor {
    pub fn new(limits: Limits) -> Self {
        Self { limits, report_only: false, actors: Vec::new() }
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
        let (limits, actor) = (self.effective_limits(), &mut self.actors[number]);
        let Context { step, identity, refusal, .. } = context;
        let was_refused = refusal == Some(Refusal::NoProgress);
        let is_repeat = was_refused || actor.stall.is_repeat(identity.call);
        let stall = actor.stall.first_step().filter(|_| is_repeat);
        if was_refused || is_repeat && limits.on_stall != OnLoop::Report {
            actor.stall.brought_nothing(step, identity.call);
            actor.stall.take_note();
            let verdict = actor.refuse(Refusal::NoProgress, limits.on_stall);
            return Ruling {
                verdict,
                refusal: Some(Refusal::NoProgress),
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
        let stalls = &mut self.actors[number].stall;
        match pending.work {
            _ if identity.waits || ruling.refusal.is_some() => stalls.progressed(),
            Some(Work::Narrate) => {}
            _ => stalls.await_result(step),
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

    /// A call has ended. Returns whether it brought something new, if its result tells.
    pub fn finish(
        &mut self,
        number: usize,
        pending: Pending,
        result: Option<CallResult>,
        denied: bool,
    ) -> Option<bool> {
        let Pending { step, identity, work, undo } = pending;
        let actor = &mut self.actors[number];
        let is_current = actor.stall.result_came(step);
        let Some(result) = result.or(denied.then_some(CallResult::FAILED)) else {
            if work != Some(Work::Narrate) {
                actor.stall.progressed();
            }
            self.up_from(number, |actor| actor.settle(step, true));
            return None;
        };
        let failed = result.failed || denied;
        let hash = fingerprint((identity.call, result.hash));
        let is_first = actor.results.insert(hash);
        let is_new = match work {
            Some(Work::NoOp) => false,
            _ if identity.file_tool.is_some() && (failed || result.unchanged) => false,
            Some(Work::Delegate) | None if !failed => true,
            _ => is_first,
        };
        let executes = matches!(work, Some(Work::Write | Work::Run));
        // A key press or a hunt for a flaky test is repeated on purpose. A whole file written again is not.
        let may_be_work =
            executes && !failed && !result.unchanged && identity.file_tool != Some(true);
        if work == Some(Work::Narrate) {
        } else if is_new || may_be_work || identity.waits {
            actor.stall.progressed();
        } else if is_current {
            actor.stall.brought_nothing(step, identity.call);
        }
        let is_finding = is_new && matches!(work, Some(Work::Read | Work::Delegate));
        if !denied && (is_finding || identity.waits) {
            actor.findings = actor.findings.wrapping_add(1);
        }
        if let Some((plan, before, streak)) =
            undo.filter(|_| failed && identity.file_tool.is_some())
        {
            *actor.plans.get(plan) = before;
            actor.budget.retract(step, plan, streak);
        }
        self.up_from(number, |actor| actor.settle(step, is_new && !denied));
        if work == Some(Work::Write) && is_new && !denied {
            self.up_from(number, |actor| actor.results.clear());
            self.actors[number].results.insert(hash);
        }
        Some(is_new)
    }

    /// A person gave an answer, or a verdict on a plan.
    pub fn answered(&mut self, actor: usize) {
        self.up_from(actor, Actor::reset);
        self.compacted(actor);
    }

    /// A person sent a prompt, after which every read is new again, and no earlier finding is.
    pub fn prompted(&mut self, actor: usize) {
        self.answered(actor);
        let actor = &mut self.actors[actor];
        actor.reads.clear();
        actor.findings = 0;
        actor.plans.forget_findings();
    }

    /// The model has lost the results that it had, so it may fetch them again.
    pub fn compacted(&mut self, actor: usize) {
        let actor = &mut self.actors[actor];
        actor.results.clear();
        actor.stall = Stall::default();
    }

    /// A background job or a subagent has reported.
    pub fn reported(&mut self, actor: usize) {
        let actor = &mut self.actors[actor];
        actor.findings = actor.findings.wrapping_add(1);
        actor.stall.progressed();
    }

    /// Returns the steps of the stall that the reply completes. `marked` is whether the agent told of its end.
    pub fn end_reply(&mut self, actor: usize, marked: bool) -> Option<Vec<u32>> {
        let actor = &mut self.actors[actor];
        actor.marks_replies |= marked;
        actor.refused_in_reply = 0;
        actor.stall.end_reply()
    }

    /// Whether the model is now to be told of a stall. True once for each.
    pub fn take_note(&mut self, actor: usize) -> bool {
        self.actors[actor].stall.take_note() && self.effective_limits().on_stall != OnLoop::Report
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
