//! Finds a stall of turns: a goal, a hook, a plugin or a script keeps a conversation going, and nothing comes of it.

use super::Governor;
use crate::rule::recent::Recent;
use crate::rule::step::OnLoop;

pub const TURNS_PER_STALL: u32 = 3;
const TURNS_BEFORE_STOP: u32 = 5;

/// What a conversation has done since a person's latest prompt.
#[derive(Clone, Debug, Default)]
pub struct Unattended {
    /// Calls with their results, those of subagents too, and a script's prompts. No write or compaction clears it.
    pub seen: Recent,
    pub in_turn: bool,
    /// The current turn, or else the next, has brought something new.
    pub is_new: bool,
    /// Finished turns in a row that brought nothing new.
    pub turns: u32,
    /// Background jobs that have not reported.
    pub jobs: u32,
    /// The model has been told of the stall.
    pub told: bool,
}

impl Unattended {
    pub fn progressed(&mut self) {
        (self.is_new, self.turns, self.told) = (true, 0, false);
    }

    /// Returns how many turns the stall has, if this one is among them.
    pub fn end_turn(&mut self) -> Option<u32> {
        if !std::mem::take(&mut self.in_turn) {
            return None;
        }
        if self.jobs > 0 {
            self.progressed();
        }
        if !std::mem::take(&mut self.is_new) {
            self.turns = self.turns.saturating_add(1);
        }
        (self.turns >= TURNS_PER_STALL).then_some(self.turns)
    }

    /// True once for each stall.
    pub fn take_note(&mut self) -> bool {
        self.turns >= TURNS_PER_STALL && !std::mem::replace(&mut self.told, true)
    }
}

impl Governor {
    /// A script sent a prompt. The model starts afresh, but the script's turns are one row, in any conversation.
    pub fn scripted(&mut self, number: usize, prompt: u64) {
        let earlier = self.script.replace(number).unwrap_or(number);
        let earlier = self.conversation(earlier).clone();
        self.prompted(number);
        let own = self.conversation(number);
        *own = Unattended { in_turn: true, is_new: false, jobs: 0, told: false, ..earlier };
        if own.seen.insert(prompt) {
            own.progressed();
        }
    }

    /// Returns how many turns the stall has, if this turn is among them. One that `is_excused` never is.
    pub fn end_turn(&mut self, number: usize, is_excused: bool) -> Option<u32> {
        let actor = &mut self.actors[number];
        if actor.parent.is_some() {
            actor.reads.clear();
            actor.forget_results();
        } else if is_excused && actor.unattended.in_turn {
            actor.unattended.progressed();
        }
        actor.unattended.end_turn()
    }

    /// Whether a conversation has had too many turns with nothing new to get another.
    pub fn is_stopped(&self, number: usize) -> bool {
        let turns = self.actors[number].unattended.turns;
        match self.effective_limits().on_stall {
            OnLoop::Refuse => turns >= TURNS_BEFORE_STOP,
            OnLoop::Stop => turns >= TURNS_PER_STALL,
            OnLoop::Report => false,
        }
    }

    pub fn forget_turns(&mut self, number: usize) {
        let own = self.conversation(number);
        (own.turns, own.told) = (0, false);
    }

    /// What is kept of the conversation that an actor is, or belongs to.
    pub(super) fn conversation(&mut self, mut number: usize) -> &mut Unattended {
        while let Some(parent) = self.actors[number].parent {
            number = parent;
        }
        &mut self.actors[number].unattended
    }
}
