//! Finds a stall of turns: a goal, a hook, a plugin or a script keeps a conversation going, and nothing comes of it.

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

    /// Whether the agent is to get no further turn.
    pub fn is_stopped(&self, mode: OnLoop) -> bool {
        match mode {
            OnLoop::Refuse => self.turns >= TURNS_BEFORE_STOP,
            OnLoop::Stop => self.turns >= TURNS_PER_STALL,
            OnLoop::Report => false,
        }
    }

    /// True once for each stall.
    pub fn take_note(&mut self) -> bool {
        self.turns >= TURNS_PER_STALL && !std::mem::replace(&mut self.told, true)
    }
}
