//! Turns a session's events, live or replayed, into verdicts and the ledger's records.
//!
//! The judge classifies each call, applies the read-only phase, and asks the governor. It stamps records with
//! the time that it is given, and passes no time on.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::classify::{Classified, Classifier, Scope};
use super::event::{self, Action, Call, Done, Event, Refusal};
use super::governor::{Context, Governor, Limits, Move, Pending};
use super::plans::{PLAN_TOOL, PlanChange, Planning};
use super::recent::Recent;
use super::record::{self, ActorNumber, Entry, Header, Record, Step, StepNumber};
use super::step::{Time, Verdict, fingerprint};
use super::{messages, plan_files, summary};
use crate::kind::Kind;
use crate::redact::summarise;

/// Calls of one actor that may be waiting for their end. Programs need not report it, so older ones are forgotten.
const MOST_OPEN_CALLS: usize = 256;

/// Where an actor's events come from. It is looked at when the actor is first seen.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source<'a> {
    pub agent: Option<&'a str>,
    pub transcript: Option<&'a Path>,
    /// The source will send [`Event::ReplyEnd`], but not before the first reply is over.
    pub marks_replies: bool,
}

/// What may be executed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    #[default]
    Full,
    /// The gathering phase.
    ReadOnly {
        /// The kernel keeps the workspace as it is too.
        confined: bool,
        /// It does so with a throwaway layer, so that writes succeed.
        layered: bool,
        /// `gov try` works where the agent runs its commands.
        offers_try: bool,
    },
}

/// A verdict, with what the model is told: the reason for a refusal, or else a note.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub verdict: Verdict,
    pub message: String,
    /// What the person is shown. A refusal with only this is that of a prompt.
    pub notice: String,
}

#[derive(Serialize, Deserialize)]
struct OpenCall {
    id: Option<String>,
    asks: bool,
    /// The tool and its summary, by which a note names the call.
    name: String,
    pending: Pending,
}

#[derive(Default, Serialize, Deserialize)]
struct Actor {
    root: usize,
    open: VecDeque<OpenCall>,
    /// Hashes of the file names in this conversation's prompts.
    named_files: Recent,
    /// The latest call that brought nothing new.
    repeated: String,
}

#[derive(Serialize, Deserialize)]
pub struct Judge {
    pub access: Access,
    /// The run is being stopped for this reason, so nothing more is let through.
    pub halted: Option<Refusal>,
    /// The folder of `$GOV_FINDINGS` and `$GOV_FACTS`, to which writing is no write.
    pub notes: Option<PathBuf>,
    /// Whether steps get a summary and a reason. A scan that only adds up is faster without.
    pub describes: bool,
    /// The records that have not been taken yet.
    #[serde(skip)]
    pub records: Vec<Record>,
    /// What each step asked for, where it got no summary, so that the few that need one can get it later.
    #[serde(skip)]
    pub undescribed: Vec<Action>,
    #[serde(skip)]
    pub classifier: Arc<Classifier>,
    governor: Governor,
    /// Mixed into the hashes of calls and results, so that they cannot be compared across sessions.
    salt: u64,
    workspace: Option<PathBuf>,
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
            notes: None,
            describes: true,
            records: Vec::new(),
            undescribed: Vec::new(),
            classifier,
            governor: Governor::new(limits(header)),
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
                Entry::Actor(actor) if !self.numbers.contains_key(&actor.id) => {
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

    pub fn set_limits(&mut self, header: &Header) {
        self.governor.limits = limits(header);
    }

    pub fn set_report_only(&mut self, on: bool) {
        self.governor.report_only = on;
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

    /// Only a call can be refused.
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
                self.done(at, who, &done);
                if is_own_reply {
                    self.end_reply(at, who, false);
                }
            }
            Event::Prompt(text) => {
                self.governor.prompted(who);
                let named = &mut self.actors[root].named_files;
                plan_files::file_names(&text).for_each(|name| _ = named.insert(name));
                self.record(at, Entry::Prompt { actor });
            }
            Event::Report => self.governor.reported(who),
            Event::Compaction => {
                self.governor.compacted(who);
                self.record(at, Entry::Compaction { actor });
            }
            Event::Asking => self.record(at, Entry::Asking),
            Event::ReplyEnd => self.end_reply(at, who, true),
            Event::TurnEnd => {
                self.end_reply(at, who, false);
                self.record(at, Entry::TurnEnd { actor });
            }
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
        self.governor.take_note(who).then(|| messages::no_progress(&self.actors[who].repeated))
    }

    fn end_reply(&mut self, at: Time, who: usize, marked: bool) {
        if let Some(steps) = self.governor.end_reply(who, marked) {
            self.record(at, Entry::Stall { actor: who as ActorNumber, steps });
        }
    }

    fn call(&mut self, at: Time, who: usize, call: Call) -> Answer {
        self.steps = self.steps.saturating_add(1);
        let scope = Scope {
            workspace: self.workspace.as_deref(),
            notes: self.notes.as_deref(),
            named_files: &self.actors[self.actors[who].root].named_files,
            salt: self.salt,
        };
        let mut classified = self.classifier.classify(&call, scope);
        let describe = |text: &str| if self.describes { summarise(text) } else { String::new() };
        let mut step = Step {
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
        let is_forbidden = self.forbids(&classified) && !call.invalid;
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
            Some(Refusal::ReadOnly) => self.read_only_message(&step.reason, &call.action),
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

    fn read_only_message(&self, reason: &str, action: &Action) -> String {
        let Access::ReadOnly { confined, layered, offers_try } = self.access else {
            return messages::read_only(reason, false);
        };
        let message = messages::read_only(reason, confined);
        match action {
            Action::Shell(_) => message + &messages::read_only_shell(confined, layered, offers_try),
            _ => message,
        }
    }

    fn forbids(&self, classified: &Classified) -> bool {
        let Access::ReadOnly { confined, .. } = self.access else { return false };
        match classified.kind() {
            Kind::Write => true,
            Kind::Run => !(confined && classified.confinable),
            Kind::Plan | Kind::Progress | Kind::Read => classified.changes_user_file,
        }
    }

    fn done(&mut self, at: Time, who: usize, done: &Done) {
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
        self.record(at, Entry::Done(record::Done { step, denied, ran_ms, failed, new, bytes }));
    }
}

fn limits(header: &Header) -> Limits {
    let (max_plan_updates, on_loop) = (header.max_plan_updates, header.on_loop);
    Limits { max_plan_updates, on_loop, on_stall: header.on_stall.unwrap_or(on_loop) }
}

#[cfg(test)]
mod tests;
