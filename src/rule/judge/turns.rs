//! Follows the turns of a conversation, and ends those that go on with nothing new.

use super::{Answer, Judge};
use crate::rule::event::Refusal;
use crate::rule::record::{ActorNumber, Entry};
use crate::rule::step::{Time, Verdict, fingerprint};
use crate::rule::{messages, plan_files};

impl Judge {
    pub(super) fn prompt(&mut self, at: Time, who: usize, text: &str) -> Answer {
        if self.scripted {
            self.governor.scripted(who, fingerprint(text.trim()));
            if self.governor.is_stopped(who) {
                return self.stop();
            }
        } else {
            self.governor.prompted(who);
        }
        let root = self.actors[who].root;
        for actor in self.actors.iter_mut().filter(|actor| actor.root == root) {
            actor.in_background = false;
        }
        let conversation = &mut self.actors[root];
        conversation.prompted_after = self.steps;
        plan_files::file_names(text).for_each(|name| _ = conversation.named_files.insert(name));
        self.record(at, Entry::Prompt { actor: who as ActorNumber });
        Answer::default()
    }

    pub(super) fn start_turn(&mut self, at: Time, who: usize) -> Answer {
        if self.actors[who].root != who {
            return Answer::default();
        }
        if self.governor.is_stopped(who) {
            // That ends the loop. Whatever starts a later turn, such as a goal that is resumed, is a person's doing.
            self.governor.forget_turns(who);
            return self.stop();
        }
        if self.governor.start_turn(who) {
            self.record(at, Entry::TurnStart { actor: who as ActorNumber });
        }
        Answer::default()
    }

    pub(super) fn end_turn(&mut self, at: Time, who: usize, interrupted: bool) -> Answer {
        let actor = who as ActorNumber;
        self.end_reply(at, who, false);
        self.actors[who].in_background = false;
        let stalled = self.governor.end_turn(who, interrupted || self.has_background_work(who));
        let stopped = stalled.is_some() && self.governor.is_stopped(who);
        if let Some(turns) = stalled {
            self.record(at, Entry::StalledTurn { actor, turns, stopped });
        }
        self.record(at, Entry::TurnEnd { actor, interrupted });
        if stopped { self.stop() } else { Answer::default() }
    }

    /// Whether a call or a subagent that began since the latest prompt outlasts the turn.
    fn has_background_work(&self, who: usize) -> bool {
        let own = &self.actors[who];
        let mut open = own.open.iter().map(|call| &call.pending);
        open.any(|call| call.step > own.prompted_after && call.is_work())
            || self.actors.iter().any(|actor| actor.root == who && actor.in_background)
    }

    fn stop(&mut self) -> Answer {
        self.last_stop = Some(Refusal::NoProgress);
        Answer {
            verdict: Verdict::Stopped,
            message: messages::stalled_turns(),
            ..Answer::default()
        }
    }
}
