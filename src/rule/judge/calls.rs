//! Judges a call, and takes note of its end.

use super::{Answer, Judge, OpenCall};
use crate::kind::Kind;
use crate::redact::summarise;
use crate::rule::classify::Scope;
use crate::rule::event::{Action, Call, Done, Refusal};
use crate::rule::governor::Context;
use crate::rule::moves::{Move, Work};
use crate::rule::plans::{PLAN_TOOL, PlanChange, Planning};
use crate::rule::read_only::Access;
use crate::rule::record::{self, ActorNumber, Entry, Step};
use crate::rule::step::{Time, Verdict};
use crate::rule::{messages, summary};
use crate::testing::{Edits, TestCommand};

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
        let mut classified = self.access.classify(&self.classifier, &call, scope);
        let describe = |text: &str| if self.describes { summarise(text) } else { String::new() };
        let (mut paths, mut bytes) = (std::mem::take(&mut classified.paths), 0);
        paths.retain(|path| {
            bytes += path.as_os_str().len() + 3;
            bytes <= MOST_PATH_BYTES
        });
        let (tests, edits) = match &call.action {
            _ if classified.kind() < Kind::Run => Default::default(),
            Action::Shell(command) => TestCommand::find(command, &paths, scope.workspace),
            Action::Files(files) => (None, Edits::of_files(files, &paths, scope.workspace)),
            _ => Default::default(),
        };
        // A receipt names the command that ran the tests.
        let needs_summary = self.describes || tests.is_some();
        let mut step = Step {
            tests: tests.is_some(),
            edits,
            paths,
            only_paths: matches!(call.action, Action::Files(_))
                && (1..=MOST_PATH_BYTES).contains(&bytes),
            step: self.steps,
            actor: who as ActorNumber,
            kind: classified.kind(),
            tool: if call.tool.len() > 200 { summarise(&call.tool) } else { call.tool },
            summary: if needs_summary { summary::of(&call.action) } else { String::new() },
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
        let steering = classified.steers.then_some(Refusal::Steering);
        let context = Context {
            step: step.step,
            identity: classified.identity,
            may_not_execute: call.plan_mode || self.access != Access::Full,
            refusal: steering.or(call.recorded).or(is_forbidden.then_some(Refusal::ReadOnly)),
            invalid: call.invalid,
            ends_goal: call.ends_goal,
        };
        if let (Some(Refusal::PlanningLoop), Move::Other(_)) = (call.recorded, &classified.step) {
            // It was refused as planning, whatever today's settings make of it.
            let change = PlanChange::Unknown;
            classified.step = Move::Planning(Planning { plan: PLAN_TOOL, named: false, change });
        }
        let root = self.actors[who].root;
        let delegates = |call: &OpenCall| call.pending.work == Some(Work::Delegate);
        self.actors[who].in_background =
            who != root && !self.actors[root].open.iter().any(delegates);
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
            Some(Refusal::Steering) if steering.is_some() => messages::ONLY_PEOPLE_RUN.into(),
            Some(Refusal::Steering) => messages::ONLY_PEOPLE_STEER.into(),
            Some(Refusal::NoProgress) => messages::repeat_refused(ruling.sign, &name),
            Some(Refusal::ReadOnly) => {
                self.access.explain(&self.classifier, &step.reason, &call.action)
            }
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
            open.push_back(OpenCall { id: call.id, asks: step.asks, name, pending, tests });
        } else if ruling.refusal == Some(Refusal::ReadOnly) {
            self.actors[who].repeated = name;
        }
        self.undescribed.extend((!self.describes).then_some(call.action));
        self.record(at, Entry::Step(step));
        Answer { verdict: ruling.verdict, message, ..Answer::default() }
    }

    pub(super) fn done(&mut self, at: Time, who: usize, done: Done) {
        let open = &mut self.actors[who].open;
        let found = match done.call {
            Some(_) => open.iter().position(|call| call.id == done.call),
            None => open.len().checked_sub(1),
        };
        let Some(call) = found.and_then(|at| open.remove(at)) else { return };
        let (step, Done { denied, ran_ms, mut result, .. }) = (call.pending.step, done);
        let output = result.as_mut().and_then(|result| result.output.take());
        let tests = call.tests.zip(output).map(|(command, output)| command.result(&output));
        let (failed, bytes) = result.as_ref().map(|it| (it.failed, it.size)).unzip();
        let finish = self.governor.finish(who, call.pending, result, denied);
        let new = finish.new;
        if new == Some(false) || finish.is_stuck {
            self.actors[who].repeated = call.name;
        }
        if call.asks && !denied && !finish.fails_again {
            self.governor.answered(who);
        }
        self.record(
            at,
            Entry::Done(record::Done { step, denied, ran_ms, failed, new, bytes, tests }),
        );
        if let Some(steps) = finish.noted {
            self.record(at, Entry::Stall { actor: who as ActorNumber, steps });
        }
    }
}
