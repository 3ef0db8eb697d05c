//! Tells from a call's result whether it brought something new.

use super::actor::Actor;
use super::repeats::{FAILURES_PER_STALL, Repeats, Round, Row, SAME_CALLS_PER_STALL};
use super::{Governor, Pending};
use crate::rule::moves::{Identity, Work};
use crate::rule::result::CallResult;
use crate::rule::stall::Sign;
use crate::rule::step::fingerprint;

#[derive(Debug, Default)]
pub struct Finish {
    /// The call brought something new. `None` if its result does not tell.
    pub new: Option<bool>,
    /// It has failed in the same way since a person's latest prompt. A question that does so reaches nobody.
    pub fails_again: bool,
    /// It showed a stall.
    pub is_stuck: bool,
    /// The steps of that, if it brings only a note. Any other is complete when its reply ends.
    pub noted: Option<Vec<u32>>,
}

/// A call that has ended with a result.
#[derive(Clone, Copy)]
struct Ended {
    step: u32,
    identity: Identity,
    work: Option<Work>,
    failed: bool,
    unchanged: bool,
    /// Of the call and its result.
    hash: u64,
    /// The model does not have that result since its latest prompt, compaction or effective write.
    is_first: bool,
    /// Nor has its conversation had it since a person's prompt.
    is_unseen: bool,
}

impl Ended {
    fn executes(&self) -> bool {
        matches!(self.work, Some(Work::Write | Work::Run))
    }

    fn is_failed_edit(&self) -> bool {
        self.identity.file_tool.is_some() && self.failed
    }

    /// A key press or a hunt for a flaky test is repeated on purpose. A whole file written again is not.
    fn may_be_work(&self) -> bool {
        let is_whole_file = self.identity.file_tool == Some(true);
        self.executes() && !self.failed && !self.unchanged && !is_whole_file
    }
}

/// The same for two calls of which the second says nothing new.
fn hash(identity: Identity, result: &CallResult, denied: bool) -> u64 {
    // Different edits of a file that fail in the same words have failed in the same way.
    let is_told_why =
        identity.file_tool.is_some() && result.failed && *result != CallResult::FAILED;
    match identity.files.filter(|_| is_told_why) {
        // A guard's first line may be the same whatever its reason.
        Some(files) => {
            fingerprint((files, result.reason.filter(|_| !denied).unwrap_or(result.hash)))
        }
        None => fingerprint((identity.call, result.hash)),
    }
}

impl Governor {
    pub fn finish(
        &mut self,
        number: usize,
        pending: Pending,
        result: Option<CallResult>,
        denied: bool,
    ) -> Finish {
        let Pending { step, identity, work, undo } = pending;
        let is_aside = work == Some(Work::Narrate);
        let is_current = self.actors[number].stall.result_came(step) || is_aside;
        let Some(result) = result.or(denied.then_some(CallResult::FAILED)) else {
            if !is_aside || identity.waits {
                self.progressed(number);
            }
            self.up_from(number, |actor| actor.settle(step, true));
            return Finish::default();
        };
        let failed = result.failed || denied;
        let hash = hash(identity, &result, denied);
        // A command that does nothing, or a file that is left as it was, is not new the first time either.
        let can_be_new = work != Some(Work::NoOp) && !result.unchanged;
        let is_first = self.actors[number].results.insert(hash) && can_be_new;
        let is_unseen = self.conversation(number).seen.insert(hash) && can_be_new;
        let unchanged = result.unchanged;
        let ended = Ended { step, identity, work, failed, unchanged, hash, is_first, is_unseen };

        let actor = &mut self.actors[number];
        let is_new = is_first || work.is_none() && !failed && can_be_new;
        let is_finding = is_new && matches!(work, Some(Work::Read | Work::Delegate));
        if !denied && (is_finding || identity.waits) {
            actor.findings = actor.findings.wrapping_add(1);
        }
        if let Some((plan, before, streak)) = undo.filter(|_| ended.is_failed_edit()) {
            *actor.plans.get(plan) = before;
            actor.budget.retract(step, plan, streak);
        }
        let mut finish = Finish::default();
        // A command that waits may fail at its time limit. The agent's own tool for it fails only if it cannot wait.
        if identity.waits && !(is_aside && result.failed) {
            self.progressed(number);
        } else if !is_aside || result.failed {
            finish = actor.look_for_stall(ended, is_new, is_current);
            // The same line that is added again makes a file longer.
            if is_unseen && !is_aside || identity.edits && ended.may_be_work() {
                self.found_something(number);
            }
        }
        if identity.starts_job && !failed {
            self.conversation(number).jobs += 1;
        }
        let is_effective = is_new && !denied && !ended.is_failed_edit();
        self.up_from(number, |actor| actor.settle(step, is_effective));
        if work == Some(Work::Write) && is_effective {
            self.up_from(number, Actor::see_change);
            self.actors[number].results.insert(hash);
            self.actors[number].repeats.last_edit = identity.call;
        }
        Finish { new: Some(is_new), fails_again: failed && !is_unseen, ..finish }
    }

    /// The actor has waited, or has made a call of which nothing can be told.
    pub(super) fn progressed(&mut self, number: usize) {
        let actor = &mut self.actors[number];
        actor.stall.progressed();
        actor.repeats = Repeats::default();
        self.found_something(number);
    }

    /// What a subagent finds is new for those above it, whatever it answers them.
    fn found_something(&mut self, number: usize) {
        self.conversation(number).progressed();
        self.up_from(number, |actor| actor.idle_compactions = 0);
        if let Some(parent) = self.actors[number].parent {
            self.up_from(parent, |actor| actor.stall.progressed());
        }
    }
}

impl Actor {
    fn look_for_stall(&mut self, ended: Ended, is_new: bool, is_current: bool) -> Finish {
        let Ended { step, identity, .. } = ended;
        let moves_on = match self.stall.sign {
            // Each edit of a circle changes something, so only what was never seen leads out of it.
            Sign::Circle => ended.is_unseen,
            _ => is_new || ended.may_be_work(),
        };
        if moves_on {
            self.stall.progressed();
        } else if is_current && !self.may_retry(ended) {
            self.stall.brought_nothing(step, identity.call);
        }
        if self.stall.is_found() {
            return Finish::default();
        }
        let is_edit = identity.file_tool.is_some() && identity.files.is_some();
        let key = if is_edit { identity.call } else { ended.hash };
        let same = self.repeats.same.add(key, step, SAME_CALLS_PER_STALL);
        let failures = self.repeats.failures.add(0, step, FAILURES_PER_STALL);
        if !ended.failed {
            self.repeats.failures = Row::default();
        }
        let mut noted = None;
        match (self.circle(ended), same, failures) {
            (Some(steps), ..) => self.stall.begin(Sign::Circle, steps),
            (_, Some(steps), _) if is_edit => {
                let steps = steps.into_iter().map(|step| (step, identity.call));
                self.stall.begin(Sign::SameCall, steps.collect());
            }
            (_, Some(steps), _) if ended.executes() => noted = Some((Sign::SameCall, steps)),
            (.., Some(steps)) if ended.failed => noted = Some((Sign::Failures, steps)),
            _ => return Finish::default(),
        }
        let (sign, noted) = noted.unzip();
        self.note = sign;
        Finish { is_stuck: true, noted, ..Finish::default() }
    }

    /// A failed command may be tried again once other work has brought something new, which may have cured it.
    fn may_retry(&mut self, ended: Ended) -> bool {
        let is_retry =
            ended.failed && ended.work == Some(Work::Run) && self.repeats.same.key != ended.hash;
        is_retry && self.stall.steps.is_empty() && !std::mem::replace(&mut self.stall.retried, true)
    }

    /// The steps of the circle that a call closes.
    fn circle(&mut self, ended: Ended) -> Option<Vec<(u32, u64)>> {
        let Ended { step, identity, failed, .. } = ended;
        if ended.is_unseen && !ended.is_failed_edit() {
            // A look between two tries does not make their failure a new one.
            self.repeats.rounds.retain(|round| round.failed && !ended.executes());
        }
        let key = match ended.work {
            Some(Work::Write) if ended.is_first || ended.is_failed_edit() => ended.hash,
            Some(Work::Run) if ended.is_first => fingerprint((self.repeats.last_edit, ended.hash)),
            _ => return None,
        };
        let circle = self.repeats.add_round(Round { key, step, call: identity.call, failed });
        // Commands that write, and say nothing, may be batch work.
        circle.filter(|_| ended.work == Some(Work::Run) || identity.file_tool.is_some() || failed)
    }
}
