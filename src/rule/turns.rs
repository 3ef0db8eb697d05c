//! The turns of a session, as its records show them. Live sessions, ledgers and transcripts share these numbers.
//!
//! A turn starts with a prompt, or when the agent goes on by itself. A program that sends no prompts has one
//! for each phase. What a subagent does after its conversation's turn has ended still belongs to that turn.

use std::collections::BTreeMap;
use std::ops::Range;

use super::record::{ActorNumber, Entry, Outcome, Record};

/// Why a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The agent was done.
    Stopped,
    /// A person pressed Esc.
    Interrupted,
    /// The session ended in the middle of it.
    Died,
    /// Nothing told of its end before the next one began.
    Superseded,
}

/// Follows a session's entries, one at a time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Turns {
    /// How many turns came before the current one.
    pub earlier: u32,
    /// The current turn has had its prompt or a step.
    pub has_begun: bool,
    pub has_prompts: bool,
    pub has_phases: bool,
    /// For each conversation that has acted, whether it is in a turn. One that has not is `None`.
    pub conversations: BTreeMap<ActorNumber, Option<bool>>,
}

impl Turns {
    /// The number of the current turn, from 1. A turn that has ended stays current until the next begins.
    pub fn number(&self) -> u32 {
        self.earlier + 1
    }

    /// Whether some conversation is in the middle of a turn.
    pub fn is_open(&self) -> bool {
        self.conversations.values().any(|in_turn| *in_turn == Some(true))
    }

    /// Takes in an entry, and returns the cause if it ends the work of a conversation.
    pub fn observe(&mut self, entry: &Entry) -> Option<Cause> {
        match *entry {
            Entry::Actor(ref actor) if actor.parent.is_none() => {
                self.conversations.entry(actor.actor).or_default();
            }
            Entry::Prompt { actor } => {
                self.has_prompts = true;
                return self.begin(actor);
            }
            Entry::TurnStart { actor } => return self.begin(actor),
            Entry::Step(ref step) => match self.conversations.get_mut(&step.actor) {
                Some(Some(false)) => return self.begin(step.actor),
                Some(in_turn) => (*in_turn, self.has_begun) = (Some(true), true),
                None => self.has_begun = true,
            },
            Entry::TurnEnd { actor, interrupted } => {
                let was_open = self.conversations.get_mut(&actor)?.replace(false) == Some(true);
                let cause = if interrupted { Cause::Interrupted } else { Cause::Stopped };
                return was_open.then_some(cause);
            }
            Entry::Phase { .. } => {
                let is_later = std::mem::replace(&mut self.has_phases, true) || self.has_begun;
                if is_later && !self.has_prompts {
                    (self.earlier, self.has_begun) = (self.earlier + 1, false);
                    return self.end_all(Cause::Stopped);
                }
            }
            Entry::End { outcome, .. } => {
                // A program's turn has no other end.
                let is_early = self.has_prompts || outcome == Outcome::Interrupted;
                return self.end_all(if is_early { Cause::Died } else { Cause::Stopped });
            }
            _ => {}
        }
        None
    }

    fn begin(&mut self, actor: ActorNumber) -> Option<Cause> {
        self.earlier += u32::from(std::mem::replace(&mut self.has_begun, true));
        let was_open = self.conversations.get_mut(&actor)?.replace(true) == Some(true);
        was_open.then_some(Cause::Superseded)
    }

    fn end_all(&mut self, cause: Cause) -> Option<Cause> {
        let was_open = self.is_open();
        self.conversations.values_mut().for_each(|in_turn| *in_turn = None);
        was_open.then_some(cause)
    }
}

/// One turn of a session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    pub number: u32,
    /// Its records, up to the first of the next turn.
    pub records: Range<usize>,
    /// The record at which it ended, and why. `None` if there is none: it goes on, or its agent was killed.
    pub end: Option<(usize, Cause)>,
}

/// Every turn, in order. There is always a first.
pub fn list(records: &[Record]) -> Vec<Turn> {
    let (mut turns, mut all) = (Turns::default(), Vec::new());
    let mut current = Turn { number: 1, records: 0..records.len(), end: None };
    for (index, record) in records.iter().enumerate() {
        if let Some(cause) = turns.observe(&record.entry) {
            current.end = Some((index, cause));
        }
        if turns.number() != current.number {
            let next = Turn { number: turns.number(), records: index..records.len(), end: None };
            current.records.end = index;
            current.end.get_or_insert((index, Cause::Superseded));
            all.push(std::mem::replace(&mut current, next));
        }
    }
    all.push(current);
    all
}

#[cfg(test)]
mod tests {
    use super::Cause::*;
    use super::*;
    use crate::rule::record::{Actor, Step};
    use crate::rule::step::Phase;

    /// One letter an entry. Actor 0 is a conversation, and actor 1 its subagent.
    fn endings(script: &str) -> Vec<Option<Cause>> {
        let actor = |actor, parent| {
            Entry::Actor(Actor { actor, id: String::new(), parent, agent: None, transcript: None })
        };
        let entry = |letter| match letter {
            'p' => Entry::Prompt { actor: 0 },
            'g' => Entry::TurnStart { actor: 0 },
            's' => Entry::Step(Step::default()),
            'b' => Entry::Step(Step { actor: 1, ..Step::default() }),
            '.' => Entry::TurnEnd { actor: 0, interrupted: false },
            '!' => Entry::TurnEnd { actor: 0, interrupted: true },
            '|' => Entry::Phase { phase: Phase::Gather, guards: Vec::new(), fixed: true },
            _ => Entry::End { outcome: Outcome::Finished, exit_status: None },
        };
        let entries = [actor(0, None), actor(1, Some(0))].into_iter();
        let records = entries.chain(script.chars().map(entry));
        let records = records.map(|entry| Record { at: Default::default(), entry });
        list(&Vec::from_iter(records)).iter().map(|turn| turn.end.map(|it| it.1)).collect()
    }

    #[test]
    fn a_turn_ends_with_a_stop_esc_the_next_prompt_or_the_session() {
        let expected = [Stopped, Interrupted, Superseded, Died].map(Some);
        assert_eq!(endings("ps.ps!.psps$"), expected);
        assert_eq!(endings("ps.p"), [Some(Stopped), None]);
    }

    #[test]
    fn an_agent_that_goes_on_by_itself_starts_a_turn_and_a_late_subagent_does_not() {
        assert_eq!(endings("ps.s.g.").len(), 3);
        assert_eq!(endings("psb.bb").len(), 1);
    }

    #[test]
    fn a_phase_is_a_turn_only_where_there_are_no_prompts() {
        assert_eq!(endings("|ss|s$"), [Some(Stopped); 2]);
        assert_eq!(endings("||$").len(), 2);
        assert_eq!(endings("|ps.|ps.$"), [Some(Stopped); 2]);
    }
}
