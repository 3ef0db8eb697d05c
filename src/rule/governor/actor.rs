//! What the governor keeps for one conversation or subagent.

use std::collections::VecDeque;

use super::repeats::Repeats;
use super::unattended::Unattended;
use crate::rule::budget::Budget;
use crate::rule::event::Refusal;
use crate::rule::plans::Plans;
use crate::rule::recent::Recent;
use crate::rule::stall::{Sign, Stall};
use crate::rule::step::{OnLoop, Verdict};

const REFUSALS_BEFORE_STOP: u32 = 5;
/// Refused calls after which a reply is taken to have ended, so that lost marks cannot put off the stop for ever.
const LONGEST_REPLY: u32 = 100;
/// Executions whose reset can still be taken back, for each actor.
const MOST_UNSETTLED: usize = 16;
/// Compactions with nothing new between them after which the model may still fetch again what it has lost.
const FREE_COMPACTIONS: u32 = 2;

#[derive(Debug, Default)]
pub struct Actor {
    pub parent: Option<usize>,
    pub marks_replies: bool,
    pub refused_in_reply: u32,
    pub budget: Budget,
    /// Executions that may yet turn out to bring nothing, each with the budget that it reset.
    pub unsettled: VecDeque<(u32, Budget)>,
    pub plans: Plans,
    pub findings: u32,
    /// The reads since the last prompt.
    pub reads: Recent,
    /// Calls with their results, since the last prompt, compaction or effective write.
    pub results: Recent,
    pub stall: Stall,
    pub repeats: Repeats,
    /// A stall that refuses nothing, of which the model has yet to be told.
    pub note: Option<Sign>,
    /// Compactions since anything was new.
    pub idle_compactions: u32,
    /// Only a conversation uses its own.
    pub unattended: Unattended,
}

impl Actor {
    pub fn reset(&mut self) {
        (self.budget, self.refused_in_reply) = (Budget::default(), 0);
        self.unsettled.clear();
    }

    /// Leaves only who it is.
    pub fn forget(&mut self) {
        *self = Self { parent: self.parent, marks_replies: self.marks_replies, ..Self::default() };
    }

    /// The model starts afresh, so it may fetch any result again.
    pub fn forget_results(&mut self) {
        self.results.clear();
        (self.stall, self.repeats, self.note) = Default::default();
    }

    pub fn compact(&mut self) {
        self.idle_compactions = self.idle_compactions.saturating_add(1);
        if self.idle_compactions <= FREE_COMPACTIONS {
            self.forget_results();
        }
    }

    /// Something was written, so any call may now have another result.
    pub fn see_change(&mut self) {
        self.results.clear();
        self.idle_compactions = 0;
    }

    pub fn execute(&mut self, step: u32) {
        if self.unsettled.len() == MOST_UNSETTLED {
            self.unsettled.pop_front();
        }
        self.unsettled.push_back((step, std::mem::take(&mut self.budget)));
    }

    /// Confirms the reset of an execution, or takes it back.
    pub fn settle(&mut self, step: u32, is_new: bool) {
        let Some(at) = self.unsettled.iter().position(|it| it.0 == step) else { return };
        if is_new {
            self.unsettled.drain(..=at);
        } else if let Some((_, earlier)) = self.unsettled.remove(at) {
            self.unsettled
                .get_mut(at)
                .map_or(&mut self.budget, |later| &mut later.1)
                .merge(earlier);
        }
    }

    /// Counts a refusal, once for each reply, and decides whether it stops the agent.
    pub fn refuse(&mut self, refusal: Refusal, mode: OnLoop) -> Verdict {
        let refusals = match refusal {
            Refusal::NoProgress => &mut self.stall.refusals,
            _ => &mut self.budget.refusals,
        };
        if self.refused_in_reply.is_multiple_of(LONGEST_REPLY) {
            *refusals = refusals.saturating_add(1);
        }
        self.refused_in_reply = self.refused_in_reply.wrapping_add(1);
        match mode {
            OnLoop::Stop => Verdict::Stopped,
            OnLoop::Refuse if *refusals >= REFUSALS_BEFORE_STOP => Verdict::Stopped,
            OnLoop::Refuse | OnLoop::Report => Verdict::Refused,
        }
    }
}
