//! What the agents' own records of a conversation have in common.
//!
//! Each agent's folder has a [`Format`]. It turns one [`Thread`], a conversation or one of its
//! subagents, into [`Moment`]s: the events that hooks would have sent, and the tokens of each reply.

mod files;
mod json;
mod records;

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

pub use super::transcript::files::{
    Contents, entries_in, files_under, is_named_as_transcript, recognise, stem,
};
pub use super::transcript::json::{Index, Json};
pub use super::transcript::records::scan;
use super::{claude, codex, gemini, opencode};
use crate::ledger::Damage;
use crate::rule::event::{Actor, Call, Done, Event, Refusal};
use crate::rule::record::Usage;
use crate::rule::step::Time;

pub static FORMATS: [&Format; 4] = [
    &claude::transcript::FORMAT,
    &codex::transcript::FORMAT,
    &gemini::transcript::FORMAT,
    &opencode::transcript::FORMAT,
];

#[derive(Debug)]
pub struct Format {
    pub agent: &'static str,
    /// The files in which the agent keeps conversations on this machine.
    pub history: fn() -> Vec<PathBuf>,
    /// What a record says of the file that it opens, if it is of this format.
    pub recognise: fn(Json<'_>, &Path) -> Option<Head>,
    /// Files that may hold more of a conversation, as its subagents do. Those last changed before the
    /// time may be left out.
    pub relatives: fn(&Thread, Time) -> Vec<PathBuf>,
    pub read: fn(&Thread, Wanted<'_>) -> io::Result<Transcript>,
}

/// What a reader must keep.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// What came before this may be left out.
    pub since: Option<Time>,
    /// Whether the text that is written to a file matters, as it does for a plan file.
    pub text_of: &'a (dyn Fn(&str) -> bool + Sync),
}

impl Wanted<'_> {
    /// A call's input as JSON text. Decoding what it writes to a file would take longer than all the rest.
    pub fn input<'a>(self, input: Json<'a>) -> Cow<'a, str> {
        let is_text = |key: Json<'_>| {
            matches!(
                key.word(),
                b"content" | b"old_string" | b"new_string" | b"oldString" | b"newString"
            )
        };
        let has_text = input.entries().any(|(key, _)| is_text(key));
        let path = has_text.then(|| input.get("file_path").or(input.get("filePath")).str());
        if path.flatten().is_none_or(|path| (self.text_of)(&path)) {
            return input.raw();
        }
        let mut rest = String::with_capacity(128);
        for (key, value) in input.entries().filter(|(key, _)| !is_text(*key)) {
            rest.extend([if rest.is_empty() { "{" } else { "," }, &key.raw(), ":", &value.raw()]);
        }
        (rest + "}").into()
    }
}

/// What the start of a thread says of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    pub actor: Actor,
    /// `None` until a record with a time is met.
    pub started_at: Option<Time>,
}

/// Where the records of one conversation or subagent are.
#[derive(Clone, Debug)]
pub struct Thread {
    pub format: &'static Format,
    pub path: PathBuf,
    pub head: Head,
    pub bytes: u64,
    pub changed_at: Time,
}

#[derive(Debug, Default)]
pub struct Transcript {
    pub moments: Vec<Moment>,
    /// The first is the thread's own. Others are subagents that it reports on.
    pub actors: Vec<Actor>,
    pub folder: Option<String>,
    pub branch: Option<String>,
    pub damage: Vec<Damage>,
    /// Why the tokens are not all there.
    pub unknown_usage: Option<&'static str>,
    /// Why the steps are not all there.
    pub gap: Option<&'static str>,
    pub copy: Option<SuspectedCopy>,
}

/// A thread that may open with a copy of another, and does not say where the copy ends.
#[derive(Debug)]
pub struct SuspectedCopy {
    /// The id of the other thread.
    pub of: String,
    /// For each reply, how many moments there are up to it, and its key if it is the other thread's.
    pub replies: Vec<(usize, u64)>,
    /// How many moments look like a copy, for when the other thread is not at hand.
    pub guess: usize,
}

#[derive(Debug)]
pub struct Moment {
    pub at: Time,
    /// An index into [`Transcript::actors`].
    pub actor: usize,
    /// A fingerprint of the prompt or reply that this belongs to, which is the same in every copy of it.
    pub key: u64,
    pub fact: Fact,
    /// False once it turns out to be counted elsewhere.
    pub counts: bool,
}

impl Moment {
    /// Whether it is enough to make a session.
    pub fn is_work(&self) -> bool {
        matches!(self.fact, Fact::Event(Event::Prompt(_) | Event::Call(_)) | Fact::Reply(_))
    }
}

#[derive(Debug)]
pub enum Fact {
    Event(Event),
    /// The tokens of a reply. It called the steps that have its key.
    Reply(Usage),
    /// The agent's own sum for each model, which also covers requests that it does not record. It
    /// counts from the start of the conversation if `running`, and otherwise from the sum before.
    Total {
        models: Vec<Usage>,
        running: bool,
    },
    /// The agent was at work, and that is all.
    Nothing,
}

/// How a call ended, as far as its result tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Ran,
    /// By the agent's own permissions, or by a person.
    Denied,
    Refused(Refusal),
    /// The agent rejected it before any hook could fire, so it is no step.
    Invalid,
}

impl Transcript {
    pub fn of(thread: &Thread) -> Self {
        Self { actors: vec![thread.head.actor.clone()], ..Self::default() }
    }

    /// Adds a moment, and returns its index.
    pub fn add(&mut self, at: Time, actor: usize, key: u64, fact: Fact) -> usize {
        self.moments.push(Moment { at, actor, key, fact, counts: true });
        self.moments.len() - 1
    }

    pub fn call_at(&mut self, index: usize) -> Option<&mut Call> {
        match &mut self.moments.get_mut(index)?.fact {
            Fact::Event(Event::Call(call)) => Some(call),
            _ => None,
        }
    }

    /// Ends the call at `index`.
    pub fn end(&mut self, at: Time, index: usize, ending: Ending) {
        let Moment { actor, key, .. } = self.moments[index];
        let Some(call) = self.call_at(index) else { return };
        match ending {
            Ending::Invalid => self.moments[index].fact = Fact::Nothing,
            Ending::Refused(refusal) => call.recorded = Some(refusal),
            Ending::Ran | Ending::Denied => {
                let denied = ending == Ending::Denied;
                let done = Done { call: call.id.clone(), denied, ran_ms: None };
                self.add(at, actor, key, Fact::Event(Event::Done(done)));
            }
        }
    }

    /// Ends the thread's turn where it was last at work, unless that has been done.
    pub fn end_turn(&mut self) {
        match self.moments.iter().rfind(|moment| moment.actor == 0) {
            None | Some(Moment { fact: Fact::Event(Event::TurnEnd) | Fact::Total { .. }, .. }) => {}
            Some(&Moment { at, key, .. }) => {
                self.add(at, 0, key, Fact::Event(Event::TurnEnd));
            }
        }
    }
}
