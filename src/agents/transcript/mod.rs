//! What the agents' transcripts have in common.
//!
//! Each agent has a [`Format`]. It reads one [`TranscriptSource`], a conversation or one of its subagents, into a
//! list of [`TranscriptEntry`]: the events that hooks would have sent, and the tokens of each reply.

pub mod key;
pub mod records;

use std::io;
use std::path::{Path, PathBuf};

use crate::agents::tool_input::{ToolInput, title_from};
use crate::json::Json;
use crate::ledger::Damage;
use crate::rule::event::{Action, Actor, Call, Done, Event, Refusal};
use crate::rule::messages::is_sent_back;
use crate::rule::record::{Entry, Record, Usage};
use crate::rule::result::CallResult;
use crate::rule::step::Time;
use crate::testing;

#[derive(Debug)]
pub struct Format {
    /// The files in which the agent keeps conversations on this machine.
    pub history: fn() -> Vec<PathBuf>,
    /// Whose transcript a file is, if this record near its start is of this format.
    pub recognise: fn(Json<'_>, &Path) -> Option<Head>,
    /// Names other output of the agent, which is easily mistaken for its transcript.
    pub other_output: fn(Json<'_>) -> Option<&'static str>,
    /// For an agent that fires no hook at Esc: whether a record tells of that or of work. `None` for any other.
    pub is_interrupt: Option<fn(Json<'_>) -> Option<bool>>,
    /// For an agent that keeps its transcripts in SQLite.
    pub database: Option<ListDatabase>,
    /// Files that may hold more of a conversation, such as its subagents. Those last changed before the
    /// time may be left out.
    pub related: fn(&TranscriptSource, Time) -> Vec<PathBuf>,
    pub read: fn(&TranscriptSource, ReadOptions<'_>) -> io::Result<Transcript>,
}

/// Lists the transcripts in a database, and when each last changed. `None` if it is not this agent's.
pub type ListDatabase = fn(&Path) -> rusqlite::Result<Option<Vec<(Head, Time)>>>;

/// What a reader may skip.
#[derive(Clone, Copy)]
pub struct ReadOptions<'a> {
    /// Records from before this may be left out.
    pub since: Option<Time>,
    /// Whether the text that is written to a path matters, as it does for a plan file.
    pub keeps_text: &'a (dyn Fn(&str) -> bool + Sync),
}

impl<'a> ReadOptions<'a> {
    pub fn input(self, json: Json<'a>) -> ToolInput<'a> {
        ToolInput { json, keeps_text: self.keeps_text }
    }
}

/// Whose transcript it is and when it started, from its first records.
#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    pub actor: Actor,
    /// `None` until a record with a time is met.
    pub started_at: Option<Time>,
}

/// Where the records of one conversation or subagent are.
#[derive(Clone, Debug)]
pub struct TranscriptSource {
    pub agent: &'static str,
    pub format: &'static Format,
    pub path: PathBuf,
    pub head: Head,
    pub bytes: u64,
    pub changed_at: Time,
}

#[derive(Debug, Default)]
pub struct Transcript {
    pub entries: Vec<TranscriptEntry>,
    /// The first is the transcript's own. Others are subagents that it reports on.
    pub actors: Vec<Actor>,
    pub folder: Option<String>,
    /// The first that it names.
    pub branch: Option<String>,
    pub switches: Vec<Switch>,
    pub pull_requests: Vec<PullRequest>,
    /// The name that the agent or the user gave the conversation. No ledger holds it.
    pub title: Option<String>,
    pub damage: Vec<Damage>,
    /// The errors of files that could not be read.
    pub unreadable: Vec<String>,
    /// Whether the agent is in plan mode, as far as the file has been read.
    pub plan_mode: bool,
    /// Why the token counts are incomplete.
    pub unknown_usage: Option<&'static str>,
    /// Why the steps are incomplete.
    pub gap: Option<&'static str>,
    pub copy: Option<SuspectedCopy>,
    /// The keys of replies whose record may yet change, if the agent is still writing.
    pub unsettled: Vec<u64>,
}

/// From this time on, an actor works on this branch.
#[derive(Debug)]
pub struct Switch {
    pub at: Time,
    /// An index into [`Transcript::actors`].
    pub actor: usize,
    pub name: String,
}

/// A pull request, and when and on which branch it was first named.
#[derive(Debug)]
pub struct PullRequest {
    pub at: Time,
    pub name: String,
    pub branch: Option<String>,
}

impl PullRequest {
    pub fn record(&self) -> Record {
        let entry = Entry::PullRequest { name: self.name.clone(), branch: self.branch.clone() };
        Record { at: self.at, entry }
    }
}

/// Whether a reply has too few output tokens for the bytes that it wrote. Real text has 2 to 6 bytes a token.
pub fn is_too_few(output: u64, bytes: usize) -> bool {
    bytes as u64 > 16 * output + 400
}

/// Whether one of these counts is there, and null.
pub fn has_null(counts: Json<'_>, names: &[&str]) -> bool {
    counts.entries().any(|(key, value)| !value.exists() && names.iter().any(|name| key.is(name)))
}

/// A transcript that may open with a copy of another, and does not say where the copy ends.
#[derive(Debug)]
pub struct SuspectedCopy {
    /// The id of the other transcript.
    pub of: String,
    /// For each reply, how many entries there are up to it, and its key if it is the other transcript's.
    pub replies: Vec<(usize, u64)>,
    /// How many entries look like a copy, for when the other transcript is not available.
    pub guess: usize,
}

#[derive(Debug)]
pub struct TranscriptEntry {
    pub at: Time,
    /// An index into [`Transcript::actors`].
    pub actor: usize,
    /// A fingerprint of the prompt or reply that this belongs to, which is the same in every copy of it.
    pub key: u64,
    pub kind: EntryKind,
    /// False once it turns out to be counted elsewhere.
    pub counts: bool,
}

impl TranscriptEntry {
    /// Whether it is enough to make a session.
    pub fn is_work(&self) -> bool {
        matches!(
            self.kind,
            EntryKind::Event(Event::Prompt(_) | Event::Call(_)) | EntryKind::Reply(_)
        )
    }
}

#[derive(Debug)]
pub enum EntryKind {
    Event(Event),
    /// The tokens of a reply. It called the steps that have its key.
    Reply(Usage),
    /// The agent's own sum for each model, which also covers requests that it does not record. It
    /// counts from the start of the conversation if `running`, and otherwise from the sum before.
    Total {
        models: Vec<Usage>,
        running: bool,
    },
    /// Only shows that the agent was active at this time.
    Activity,
}

/// How a call ended, as far as the transcript tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallEnd {
    Ran(Option<CallResult>),
    /// By the agent's own permissions, or by a person.
    Denied,
    Refused(Refusal),
    /// The agent rejected its input before any hook could judge it.
    Invalid(CallResult),
}

impl CallEnd {
    /// `None` for a call that `gov` refused, which never began.
    pub fn done(self, call: Option<String>) -> Option<Done> {
        let denied = self == Self::Denied;
        let result = match self {
            Self::Refused(_) => return None,
            Self::Ran(result) => result,
            Self::Invalid(result) => Some(result),
            Self::Denied => None,
        };
        Some(Done { call, denied, ran_ms: None, result })
    }
}

impl Transcript {
    pub fn of(source: &TranscriptSource) -> Self {
        Self { actors: vec![source.head.actor.clone()], ..Self::default() }
    }

    /// Adds an entry, and returns its index.
    pub fn add(&mut self, at: Time, actor: usize, key: u64, kind: EntryKind) -> usize {
        self.entries.push(TranscriptEntry { at, actor, key, kind, counts: true });
        self.entries.len() - 1
    }

    /// Adds an event of the transcript's own actor, and returns its index.
    pub fn event(&mut self, at: Time, key: u64, event: Event) -> usize {
        self.add(at, 0, key, EntryKind::Event(event))
    }

    fn branch_of(&self, actor: usize) -> Option<&str> {
        self.switches.iter().rfind(|switch| switch.actor == actor).map(|switch| &*switch.name)
    }

    /// Notes the branch that a record names, if it names one.
    pub fn on_branch(&mut self, at: Time, actor: usize, name: Json<'_>) {
        let known = self.branch_of(actor);
        if name.word().is_empty() || known.is_some_and(|known| name.is(known)) {
            return;
        }
        let Some(name) = name.string().filter(|name| Some(&**name) != known) else { return };
        self.branch.get_or_insert_with(|| name.clone());
        self.switches.push(Switch { at, actor, name });
    }

    /// Only the first mention counts, since an agent may repeat it long after it has left the branch.
    pub fn name_pull_request(&mut self, at: Time, name: String) {
        if self.pull_requests.iter().all(|known| known.name != name) {
            let branch = self.branch_of(0).map(String::from);
            self.pull_requests.push(PullRequest { at, name, branch });
        }
    }

    /// A hook, goal or plugin has sent this prompt, which starts a turn unless it is that of `gov verify`.
    pub fn go_on(&mut self, at: Time, key: u64, prompt: &str) {
        if self.actors[0].parent.is_none() && !is_sent_back(prompt) {
            self.end_turn();
            self.event(at, key, Event::TurnStart);
        }
    }

    /// Ends the turn of the transcript's own actor, as a person did with Esc.
    pub fn interrupt(&mut self, at: Time, key: u64) {
        let is_subagent = self.actors[0].parent.is_some();
        self.event(at, key, if is_subagent { Event::TurnEnd } else { Event::Interrupt });
    }

    pub fn call_at(&mut self, index: usize) -> Option<&mut Call> {
        match &mut self.entries.get_mut(index)?.kind {
            EntryKind::Event(Event::Call(call)) => Some(call),
            _ => None,
        }
    }

    /// Ends the call at `index`.
    pub fn end(&mut self, at: Time, index: usize, end: CallEnd) {
        let TranscriptEntry { actor, key, .. } = self.entries[index];
        let Some(call) = self.call_at(index) else { return };
        call.invalid = matches!(end, CallEnd::Invalid(_));
        if let CallEnd::Refused(refusal) = end {
            call.recorded = Some(refusal);
        } else if let Some(mut done) = end.done(call.id.clone()) {
            // A scan holds no output but that of tests.
            if let (Some(result), Action::Shell(command)) = (&mut done.result, &call.action) {
                result.output.take_if(|_| !testing::may_run_tests(command));
            }
            self.add(at, actor, key, EntryKind::Event(Event::Done(done)));
        }
    }

    /// Takes back the call at `index`, which was never made.
    pub fn discard(&mut self, index: usize) {
        self.entries[index].kind = EntryKind::Activity;
    }

    /// Where the agent gave the conversation no title, the start of its first prompt is one.
    pub fn title_from_prompt(&mut self) {
        let from_prompt = |entry: &TranscriptEntry| match &entry.kind {
            EntryKind::Event(Event::Prompt(text)) => title_from(text),
            _ => None,
        };
        self.title = self.title.take().or_else(|| self.entries.iter().find_map(from_prompt));
    }

    /// Ends the transcript's turn at its last activity, unless it has already ended.
    pub fn end_turn(&mut self) {
        let Some(last) = self.entries.iter().rfind(|entry| entry.actor == 0) else { return };
        if !matches!(
            last.kind,
            EntryKind::Event(Event::TurnEnd | Event::Interrupt) | EntryKind::Total { .. }
        ) {
            self.event(last.at, last.key, Event::TurnEnd);
        }
    }
}
