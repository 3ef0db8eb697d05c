//! Judges a call, and takes note of its end.

use super::{Answer, Judge, OpenCall};
use crate::redact::summarise;
use crate::rule::classify::Scope;
use crate::rule::event::{Action, Call, Done, Refusal};
use crate::rule::governor::Context;
use crate::rule::moves::Move;
use crate::rule::plans::{PLAN_TOOL, PlanChange, Planning};
use crate::rule::read_only::Access;
use crate::rule::record::{self, ActorNumber, Entry, Step};
use crate::rule::step::{Time, Verdict};
use crate::rule::{messages, summary};

/// Calls of one actor that may be waiting for their end. Programs need not report it, so older ones are forgotten.
const MOST_OPEN_CALLS: usize = 256;
/// Keeps a step well within the longest line of a ledger.
const MOST_PATH_BYTES: usize = 128 << 10;

impl Judge {
    pub(super) fn call(&mut self, at: Time, who: usize, call: Call) -> Answer {
        self.steps = self.steps.saturating_add(1);
        let scope = Scope {
            workspace: self.workspace.as_deref(),
            notes: self.notes.as_deref(),
            named_files: &self.actors[self.actors[who].root].named_files,
            salt: self.salt,
        };
        let mut classified = self.classifier.classify(&call, scope);
        let describe = |text: &str| if self.describes { summarise(text) } else { String::new() };
        let (mut paths, mut bytes) = (std::mem::take(&mut classified.paths), 0);
        paths.retain(|path| {
            bytes += path.as_os_str().len() + 3;
            bytes <= MOST_PATH_BYTES
        });
        let mut step = Step {
            paths,
            only_paths: matches!(call.action, Action::Files(_))
                && (1..=MOST_PATH_BYTES).contains(&bytes),
            step: self.steps,
            actor: who as ActorNumber,
            kind: classified.kind(),
            tool: if call.tool.len() > 200 { summarise(&call.tool) } else { call.tool },
            summary: if self.describes { summary::of(&call.action) } else { String::new() },
            reason: describe(&classified.reason),
            call: call.id.clone(),
            asks: call.action == Action::Ask,
            waits: classified.identity.waits,
            ..Step::default()
        };
        if let Some(refusal) = self.halted {
            (step.refused, step.reason) =
                (Some(refusal), "came after gov had stopped the run".into());
            self.record(at, Entry::Step(step));
            return Answer {
                verdict: Verdict::Stopped,
                message: messages::halted(refusal),
                ..Answer::default()
            };
        }
        let is_forbidden = self.access.forbids(&classified) && !call.invalid;
        let context = Context {
            step: step.step,
            identity: classified.identity,
            may_not_execute: call.plan_mode || self.access != Access::Full,
            refusal: call.recorded.or(is_forbidden.then_some(Refusal::ReadOnly)),
            invalid: call.invalid,
        };
        if let (Some(Refusal::PlanningLoop), Move::Other(_)) = (call.recorded, &classified.step) {
            // It was refused as planning, whatever today's settings make of it.
            let change = PlanChange::Unknown;
            classified.step = Move::Planning(Planning { plan: PLAN_TOOL, named: false, change });
        }
        let ruling = self.governor.rule(who, classified.step, context);
        if let Some((kind, why)) = ruling.kind {
            step.kind = kind;
            match why.filter(|_| self.describes) {
                Some(why) if step.reason.is_empty() => step.reason = why.to_owned(),
                Some(why) => step.reason = describe(&format!("{}: {why}", classified.reason)),
                None => {}
            }
        }
        if let Some(update) = ruling.update {
            (step.update, step.streak) = (Some(update.count), Some(update.streak));
            (step.piece, step.over) = (update.piece, update.over);
        }
        (step.refused, step.stall) = (ruling.refusal, ruling.stall);
        step.stopped = ruling.verdict == Verdict::Stopped;
        self.last_stop = step.refused.filter(|_| step.stopped).or(self.last_stop);
        let name =
            if self.describes { format!("{} {}", step.tool, step.summary) } else { String::new() };
        let message = match ruling.refusal {
            None => String::new(),
            Some(Refusal::Steering) => messages::ONLY_PEOPLE_STEER.into(),
            Some(Refusal::NoProgress) => messages::repeat_refused(&name),
            Some(Refusal::ReadOnly) => self.access.refusal(&step.reason, &call.action),
            Some(Refusal::PlanningLoop) => messages::planning_loop(
                step.update.unwrap_or_default(),
                self.governor.limits.max_plan_updates,
                context.may_not_execute,
            ),
        };
        if let Some(pending) = ruling.pending {
            let open = &mut self.actors[who].open;
            if open.len() == MOST_OPEN_CALLS {
                open.pop_front();
            }
            open.push_back(OpenCall { id: call.id, asks: step.asks, name, pending });
        } else if ruling.refusal == Some(Refusal::ReadOnly) {
            self.actors[who].repeated = name;
        }
        self.undescribed.extend((!self.describes).then_some(call.action));
        self.record(at, Entry::Step(step));
        Answer { verdict: ruling.verdict, message, ..Answer::default() }
    }

    pub(super) fn done(&mut self, at: Time, who: usize, done: &Done) {
        let open = &mut self.actors[who].open;
        let found = match done.call {
            Some(_) => open.iter().position(|call| call.id == done.call),
            None => open.len().checked_sub(1),
        };
        let Some(call) = found.and_then(|at| open.remove(at)) else { return };
        let (step, &Done { denied, ran_ms, result, .. }) = (call.pending.step, done);
        let new = self.governor.finish(who, call.pending, result, denied);
        if new == Some(false) {
            self.actors[who].repeated = call.name;
        }
        if call.asks && !denied {
            self.governor.answered(who);
        }
        let (failed, bytes) = (result.map(|it| it.failed), result.map(|it| it.size));
        self.record(
            at,
            Entry::Done(record::Done { step, denied, ran_ms, failed, new, bytes, tests: None }),
        );
    }
}
