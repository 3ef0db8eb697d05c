//! Takes in a session's events, live or replayed, and gives out verdicts and the ledger's records.
//!
//! The judge sorts each call, applies the read-only phase, and asks the governor. It stamps records with
//! the time that it is given, and passes no time on.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::classify::Classifier;
use super::classify::{Scene, Sorted};
use super::event::{self, Action, Call, Done, Event, Refusal};
use super::governor::{Context, Governor, Move};
use super::messages;
use super::record::{self, ActorNumber, Entry, Header, Record, Step, StepNumber};
use super::step::{Time, Verdict};
use crate::kind::{Activity, Kind};
use crate::redact::summarise;

/// Calls of one actor that may be waiting for their end. Programs need not report it, so older ones are forgotten.
const OPEN_CALLS_KEPT: usize = 256;

/// Where an actor's events come from. It is looked at when the actor is first heard.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source<'a> {
    pub agent: Option<&'a str>,
    pub transcript: Option<&'a Path>,
    /// The source will send [`Event::ReplyEnd`], but not before the first reply is over.
    pub marks_replies: bool,
}

/// What may be executed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    #[default]
    Full,
    /// The gathering phase. `confined` is whether the kernel keeps the workspace read-only too.
    ReadOnly { confined: bool },
}

/// A verdict, with what the model is told: the reason for a refusal, or else a note.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub verdict: Verdict,
    pub message: String,
}

struct OpenCall {
    id: Option<String>,
    step: StepNumber,
    asks: bool,
}

struct Actor {
    root: usize,
    open: VecDeque<OpenCall>,
    /// What people have asked in this conversation. Kept in memory only, to see which files they name.
    prompts: Vec<String>,
}

pub struct Judge {
    pub access: Access,
    /// The run is being stopped, so nothing more is let through.
    pub halted: bool,
    /// The folder of `$GOV_FINDINGS` and `$GOV_FACTS`, to which writing is no write.
    pub notes: Option<PathBuf>,
    /// Whether steps get a summary and a reason. A scan that only adds up is faster without.
    pub describes: bool,
    /// The records that have not been taken yet.
    pub records: Vec<Record>,
    classifier: Arc<Classifier>,
    governor: Governor,
    limit: u32,
    workspace: Option<PathBuf>,
    numbers: HashMap<String, usize>,
    actors: Vec<Actor>,
    steps: StepNumber,
    /// The main agent, and its count as last recorded.
    main: (usize, u32),
}

impl Judge {
    /// The limit, the mode and the workspace are the header's.
    pub fn new(classifier: Arc<Classifier>, header: &Header) -> Self {
        Self {
            access: Access::Full,
            halted: false,
            notes: None,
            describes: true,
            records: Vec::new(),
            classifier,
            governor: Governor::new(header.max_plan_updates, header.on_loop),
            limit: header.max_plan_updates,
            workspace: header.workspace.as_ref().map(PathBuf::from),
            numbers: HashMap::default(),
            actors: Vec::new(),
            steps: 0,
            main: (0, 0),
        }
    }

    /// Goes on numbering steps and actors after those of a stored session. Every count starts afresh.
    pub fn continue_after(&mut self, records: &[Record], marks_replies: impl Fn(&str) -> bool) {
        for record in records {
            match &record.entry {
                Entry::Actor(actor) => {
                    let marks = actor.agent.as_deref().is_some_and(&marks_replies);
                    self.add_actor(&actor.id, actor.parent.map(|parent| parent as usize), marks);
                }
                Entry::Step(step) => self.steps = step.step,
                Entry::Count { updates } => self.main.1 = *updates,
                _ => {}
            }
        }
    }

    /// The number of the latest step.
    pub fn last_step(&self) -> StepNumber {
        self.steps
    }

    /// The number of an actor, who is recorded if new.
    pub fn actor(&mut self, at: Time, source: Source<'_>, actor: &event::Actor) -> ActorNumber {
        if let Some(&number) = self.numbers.get(&actor.id) {
            return number as ActorNumber;
        }
        let parent = actor.parent.as_ref().filter(|parent| **parent != actor.id);
        let parent = parent.map(|parent| self.actor(at, source, &event::Actor::root(parent)));
        let number =
            self.add_actor(&actor.id, parent.map(|parent| parent as usize), source.marks_replies)
                as ActorNumber;
        let agent = source.agent.map(String::from);
        let transcript =
            source.transcript.filter(|path| path.to_str().is_some()).map(PathBuf::from);
        self.record(
            at,
            Entry::Actor(record::Actor {
                actor: number,
                id: actor.id.clone(),
                parent,
                agent,
                transcript,
            }),
        );
        number
    }

    fn add_actor(&mut self, id: &str, parent: Option<usize>, marks_replies: bool) -> usize {
        let number = self.governor.add_actor(parent, marks_replies);
        let root =
            parent.and_then(|parent| self.actors.get(parent)).map_or(number, |parent| parent.root);
        self.actors.push(Actor { root, open: VecDeque::new(), prompts: Vec::new() });
        self.numbers.insert(id.to_owned(), number);
        number
    }

    pub fn record(&mut self, at: Time, entry: Entry) {
        self.records.push(Record { at, entry });
    }

    /// Only a call can be refused.
    pub fn handle(&mut self, at: Time, actor: ActorNumber, event: Event) -> Answer {
        let (who, mut answer) = (actor as usize, Answer::default());
        let root = self.actors[who].root;
        match event {
            Event::Call(call) => answer = self.call(at, who, call),
            Event::Done(done) => self.done(at, who, &done),
            Event::Prompt(text) => {
                self.governor.prompted(who);
                self.actors[root].prompts.push(text);
                self.record(at, Entry::Prompt { actor });
            }
            Event::Asking => self.record(at, Entry::Asking),
            Event::ReplyEnd => self.governor.reply_ended(who),
            Event::TurnEnd => self.record(at, Entry::TurnEnd { actor }),
        }
        // The main agent is the conversation heard last, unless a program has an actor of that name.
        let main = self.numbers.get(event::Actor::MAIN).copied().unwrap_or(root);
        let updates = self.governor.updates(main);
        if std::mem::replace(&mut self.main, (main, updates)).1 != updates {
            self.record(at, Entry::Count { updates });
        }
        answer
    }

    fn call(&mut self, at: Time, who: usize, call: Call) -> Answer {
        self.steps = self.steps.saturating_add(1);
        let prompts = &self.actors[self.actors[who].root].prompts;
        let scene =
            Scene { workspace: self.workspace.as_deref(), notes: self.notes.as_deref(), prompts };
        let sorted = self.classifier.sort(&call.tool, &call.action, scene);
        let describe = |text: &str| if self.describes { summarise(text) } else { String::new() };
        let mut step = Step {
            step: self.steps,
            actor: who as ActorNumber,
            kind: sorted.kind(),
            summary: if self.describes {
                summarise(&messages::subject(&call.action, &sorted.contents))
            } else {
                String::new()
            },
            tool: if call.tool.len() > 200 { summarise(&call.tool) } else { call.tool },
            reason: String::new(),
            call: call.id.clone(),
            refused: None,
            stopped: false,
            update: None,
            streak: None,
            piece: false,
            over: false,
            asks: call.action == Action::Ask,
        };
        let may_not_execute = call.plan_mode || self.access != Access::Full;
        let mut context = Context { step: step.step, may_not_execute, was_refused: false };

        let answer = if self.halted {
            (step.refused, step.reason) =
                (Some(Refusal::PlanningLoop), "came after gov had stopped the run".into());
            Answer { verdict: Verdict::Stopped, message: messages::halted() }
        } else if self.forbids(&sorted) || call.recorded == Some(Refusal::ReadOnly) {
            // To the plan it is like a read that taught nothing.
            self.governor.rule(who, Move::Read(None), context);
            (step.refused, step.reason) = (Some(Refusal::ReadOnly), describe(&sorted.reason));
            Answer {
                verdict: Verdict::Refused,
                message: messages::read_only(
                    &step.reason,
                    self.access == Access::ReadOnly { confined: true },
                ),
            }
        } else {
            context.was_refused = call.recorded == Some(Refusal::PlanningLoop);
            // It was refused as planning, whatever today's settings make of it.
            let resorted = context.was_refused && step.kind.activity() != Activity::Planning;
            let ruling =
                self.governor.rule(who, if resorted { Move::Update } else { sorted.step }, context);
            step.kind = ruling.kind;
            step.reason = match ruling.why.filter(|_| self.describes) {
                Some(why) if sorted.reason.is_empty() => why.to_owned(),
                Some(why) => describe(&format!("{}: {why}", sorted.reason)),
                None => describe(&sorted.reason),
            };
            if let Some(update) = ruling.update {
                (step.update, step.streak) = (Some(update.count), Some(update.streak));
                (step.piece, step.over) = (update.piece, update.over);
            }
            step.refused = (ruling.verdict != Verdict::Allowed).then_some(Refusal::PlanningLoop);
            step.stopped = ruling.verdict == Verdict::Stopped;
            let message = || {
                messages::planning_loop(
                    step.update.unwrap_or_default(),
                    self.limit,
                    may_not_execute,
                )
            };
            Answer {
                verdict: ruling.verdict,
                message: step.refused.map(|_| message()).unwrap_or_default(),
            }
        };
        if answer.verdict == Verdict::Allowed {
            let open = &mut self.actors[who].open;
            if open.len() == OPEN_CALLS_KEPT {
                open.pop_front();
            }
            open.push_back(OpenCall { id: call.id, step: step.step, asks: step.asks });
        }
        self.record(at, Entry::Step(step));
        answer
    }

    fn forbids(&self, sorted: &Sorted) -> bool {
        let Access::ReadOnly { confined } = self.access else { return false };
        match sorted.kind() {
            Kind::Write => true,
            Kind::Run => !(confined && sorted.confinable),
            Kind::Plan | Kind::Progress | Kind::Read => sorted.in_workspace,
        }
    }

    fn done(&mut self, at: Time, who: usize, done: &Done) {
        let open = &mut self.actors[who].open;
        let found = match done.call {
            Some(_) => open.iter().position(|call| call.id == done.call),
            None => open.len().checked_sub(1),
        };
        let Some(call) = found.and_then(|at| open.remove(at)) else { return };
        self.governor.settle(who, call.step, done.denied);
        if call.asks && !done.denied {
            self.governor.answered(who);
        }
        self.record(at, Entry::Done { step: call.step, denied: done.denied, ran_ms: done.ran_ms });
    }
}

#[cfg(test)]
mod tests;
