//! Turns a session's events, live or replayed, into verdicts and the ledger's records.
//!
//! The judge classifies each call, applies the read-only phase, and asks the governor. It stamps records with
//! the time that it is given, and passes no time on.

mod calls;
mod saved;
mod turns;

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::saved::Saved;
use super::classify::Classifier;
use super::event::{self, Action, Event, Refusal};
use super::governor::{Governor, Limits, Pending};
use super::messages;
use super::read_only::Access;
use super::recent::Recent;
use super::record::{self, ActorNumber, Entry, Header, Record, StepNumber};
use super::step::{Time, Verdict, fingerprint};
use crate::testing::TestCommand;

/// Where an actor's events come from. It is looked at when the actor is first seen.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source<'a> {
    pub agent: Option<&'a str>,
    pub transcript: Option<&'a Path>,
    /// The source will send [`Event::ReplyEnd`], but not before the first reply is over.
    pub marks_replies: bool,
}

/// A verdict, with what the model is told: the reason for a refusal, or else a note.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub verdict: Verdict,
    pub message: String,
    /// What the person is shown. A refusal with only this is that of a prompt.
    pub notice: String,
}

struct OpenCall {
    id: Option<String>,
    asks: bool,
    /// The tool and its summary, by which a note names the call.
    name: String,
    pending: Pending,
    tests: Option<TestCommand>,
}

#[derive(Default)]
struct Actor {
    root: usize,
    open: VecDeque<OpenCall>,
    /// Hashes of the file names in this conversation's prompts.
    named_files: Recent,
    /// The latest call that brought nothing new.
    repeated: String,
    /// The last step before this conversation's latest prompt.
    prompted_after: StepNumber,
    /// A subagent that is at work, and for which no call waits.
    in_background: bool,
}

pub struct Judge {
    pub access: Access,
    /// The run is being stopped for this reason, so nothing more is let through.
    pub halted: Option<Refusal>,
    /// The prompts that come now are a script's, and no person's.
    pub scripted: bool,
    /// The folder of `$GOV_FINDINGS` and `$GOV_FACTS`, to which writing is no write.
    pub notes: Option<PathBuf>,
    /// Whether steps get a summary and a reason. A scan that only adds up is faster without.
    pub describes: bool,
    /// The records that have not been taken yet.
    pub records: Vec<Record>,
    /// What each step asked for, where it got no summary, so that the few that need one can get it later.
    pub undescribed: Vec<Action>,
    pub classifier: Arc<Classifier>,
    governor: Governor,
    /// Mixed into the hashes of calls and results, so that they cannot be compared across sessions.
    salt: u64,
    pub workspace: Option<PathBuf>,
    numbers: BTreeMap<String, usize>,
    actors: Vec<Actor>,
    steps: StepNumber,
    /// The main agent's count as last recorded.
    updates: u32,
    /// The reason for the latest verdict that stopped an agent.
    last_stop: Option<Refusal>,
}

impl Judge {
    /// The limits and the workspace are the header's.
    pub fn new(classifier: Arc<Classifier>, header: &Header) -> Self {
        Self {
            access: Access::Full,
            halted: None,
            scripted: false,
            notes: None,
            describes: true,
            records: Vec::new(),
            undescribed: Vec::new(),
            classifier,
            governor: Governor::new(Limits::new(
                header.max_plan_updates,
                header.on_loop,
                header.on_stall,
            )),
            salt: fingerprint(&header.session),
            workspace: header.workspace.as_ref().map(PathBuf::from),
            numbers: BTreeMap::new(),
            actors: Vec::new(),
            steps: 0,
            updates: 0,
            last_stop: None,
        }
    }

    /// Goes on numbering steps and actors after those of a stored session. It changes no count.
    pub fn continue_after(&mut self, records: &[Record], marks_replies: impl Fn(&str) -> bool) {
        for record in records {
            match &record.entry {
                Entry::Actor(actor) if actor.actor as usize >= self.actors.len() => {
                    let marks = actor.agent.as_deref().is_some_and(&marks_replies);
                    self.add_actor(&actor.id, actor.parent.map(|parent| parent as usize), marks);
                }
                Entry::Step(step) => self.steps = step.step,
                Entry::Count { updates } => self.updates = *updates,
                _ => {}
            }
        }
    }

    /// The number of the latest step.
    pub fn last_step(&self) -> StepNumber {
        self.steps
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.governor.limits = limits;
    }

    pub fn set_report_only(&mut self, on: bool) {
        self.governor.report_only = on;
    }

    pub fn only_reports(&self) -> bool {
        self.governor.report_only
    }

    /// The main agent's count of plan updates.
    pub fn updates(&self) -> u32 {
        self.updates
    }

    /// The updates that the main agent has left, and the phase.
    pub fn status(&self) -> String {
        let limit = self.governor.limits.max_plan_updates;
        let phase = if self.access == Access::Full { "execute" } else { "gather (read-only)" };
        let mode = if self.governor.report_only { ", off (only reports)" } else { "" };
        format!(
            "{} of {limit} plan updates left, {phase}{mode}",
            limit.saturating_sub(self.updates)
        )
    }

    pub fn last_stop(&self) -> Option<Refusal> {
        self.last_stop
    }

    pub fn knows(&self, actor: &event::Actor) -> bool {
        self.numbers.contains_key(&actor.id)
    }

    /// The number of an actor, who is recorded if new.
    pub fn actor(&mut self, at: Time, source: Source<'_>, actor: &event::Actor) -> ActorNumber {
        if let Some(&number) = self.numbers.get(&actor.id) {
            return number as ActorNumber;
        }
        let parent = actor.parent.as_ref().filter(|parent| **parent != actor.id);
        let parent = parent.map(|parent| self.actor(at, source, &event::Actor::root(parent)));
        let number = self.add_actor(&actor.id, parent.map(|it| it as usize), source.marks_replies);
        let actor = record::Actor {
            actor: number,
            id: actor.id.clone(),
            parent,
            agent: source.agent.map(String::from),
            transcript: source.transcript.filter(|path| path.to_str().is_some()).map(PathBuf::from),
        };
        self.record(at, Entry::Actor(actor));
        number
    }

    fn add_actor(&mut self, id: &str, parent: Option<usize>, marks_replies: bool) -> ActorNumber {
        let number = self.governor.add_actor(parent, marks_replies);
        let root = parent.and_then(|parent| self.actors.get(parent)).map_or(number, |it| it.root);
        self.actors.push(Actor { root, ..Actor::default() });
        self.numbers.insert(id.to_owned(), number);
        number as ActorNumber
    }

    pub fn record(&mut self, at: Time, entry: Entry) {
        self.records.push(Record { at, entry });
    }

    /// A call can be refused. The start or end of a turn, and a script's prompt, can stop the agent.
    pub fn handle(&mut self, at: Time, actor: ActorNumber, event: Event) -> Answer {
        let (who, mut answer) = (actor as usize, Answer::default());
        let root = self.actors[who].root;
        // Where replies are not marked, each call is one.
        let is_own_reply = !self.governor.marks_replies(who);
        match event {
            Event::Call(call) => {
                if is_own_reply {
                    self.end_reply(at, who, false);
                }
                answer = self.call(at, who, call);
            }
            Event::Done(done) => {
                self.done(at, who, done);
                if is_own_reply {
                    self.end_reply(at, who, false);
                }
            }
            Event::Prompt(text) => answer = self.prompt(at, who, &text),
            Event::TurnStart => answer = self.start_turn(at, who),
            Event::Report => self.governor.reported(who),
            Event::Compaction => {
                self.governor.compacted(who);
                self.record(at, Entry::Compaction { actor });
            }
            Event::Asking => self.record(at, Entry::Asking),
            Event::ReplyEnd => self.end_reply(at, who, true),
            Event::TurnEnd => answer = self.end_turn(at, who, false),
            Event::Interrupt => answer = self.end_turn(at, who, true),
        }
        // The main agent is the conversation that acted last, unless a program has an actor of that name.
        let main = self.numbers.get(event::Actor::MAIN).copied().unwrap_or(root);
        let updates = self.governor.updates(main);
        if std::mem::replace(&mut self.updates, updates) != updates {
            self.record(at, Entry::Count { updates });
        }
        answer
    }

    /// The note that tells the model of a stall, once. Ask only when it can be delivered.
    pub fn take_note(&mut self, actor: &event::Actor) -> Option<String> {
        let who = *self.numbers.get(&actor.id)?;
        self.governor
            .take_note(who)
            .map(|sign| messages::no_progress(sign, &self.actors[who].repeated))
    }

    fn end_reply(&mut self, at: Time, who: usize, marked: bool) {
        if let Some(steps) = self.governor.end_reply(who, marked) {
            self.record(at, Entry::Stall { actor: who as ActorNumber, steps });
        }
    }
}

#[cfg(test)]
mod tests;
