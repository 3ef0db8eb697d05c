//! What the agents' own records of a conversation have in common, and how one is told from another.
//!
//! Each agent's folder has a [`Format`]. It turns one [`Thread`], a conversation or one of its
//! subagents, into [`Moment`]s: the events that hooks would have sent, and the tokens of each reply.

mod json;
mod records;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::{claude, codex, gemini, opencode};
use crate::event::{Actor, Call, Done, Event, Refusal};
use crate::ledger::record::Usage;
use crate::ledger::{Damage, Ledger};
use crate::step::Time;
pub use json::{Index, Json};
pub use records::scan;

pub static FORMATS: [&Format; 4] = [
    &claude::transcript::FORMAT,
    &codex::transcript::FORMAT,
    &gemini::transcript::FORMAT,
    &opencode::transcript::FORMAT,
];

/// Records that are looked at to tell a file's format.
const RECORDS_TO_RECOGNISE: usize = 200;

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

/// What a file turns out to hold.
#[derive(Debug)]
pub enum Contents {
    Ledger,
    Threads(Vec<Thread>),
    Empty,
    /// Words for what it is instead, which follow its name.
    Unknown(String),
}

/// Tells a file's format by what is in it.
pub fn recognise(path: &Path) -> io::Result<Contents> {
    let (mut file, mut start) = (File::open(path)?, Vec::with_capacity(512));
    let found = file.metadata()?;
    (&mut file).take(512).read_to_end(&mut start)?;
    if Ledger::recognises(&start) {
        return Ok(Contents::Ledger);
    } else if start.starts_with(b"SQLite format 3\0") {
        return opencode::transcript::recognise_database(path);
    } else if [&b"\x1f\x8b"[..], b"\x28\xb5\x2f\xfd", b"PK\x03\x04"]
        .iter()
        .any(|it| start.starts_with(it))
    {
        return Ok(Contents::Unknown("is compressed. Unpack it first".into()));
    }
    let (mut known, mut other, mut records) = (None::<(&Format, Head)>, None, 0);
    let damage = scan(path, None, |record| {
        records += 1;
        other = other.or_else(|| other_format(record));
        let formats = FORMATS.iter().filter(|_| other.is_none());
        let mut heads = formats.filter_map(|it| Some((*it, (it.recognise)(record, path)?)));
        known = heads.next().or(known.take());
        let dated = known.as_ref().is_some_and(|(_, head)| head.started_at.is_some());
        let enough = dated || other.is_some() || records == RECORDS_TO_RECOGNISE;
        if enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    const KNOWN: &str = "gov reads its own ledgers, and the transcripts of Claude Code, Codex, \
                         Gemini CLI and opencode";
    Ok(match (known, other, damage.first()) {
        (Some((format, head)), ..) => {
            let (bytes, changed_at) = (found.len(), found.modified()?.into());
            Contents::Threads(vec![Thread { format, path: path.into(), head, bytes, changed_at }])
        }
        (_, Some(other), _) => Contents::Unknown(format!("is {other}, an unknown format: {KNOWN}")),
        (.., None) if records == 0 && found.len() < 512 && start.trim_ascii().is_empty() => {
            Contents::Empty
        }
        (.., Some(Damage { line, cause, .. })) if records == 0 => Contents::Unknown(format!(
            "is of an unknown format, or damaged at line {line}: {cause}. {KNOWN}"
        )),
        _ => Contents::Unknown(format!("is of an unknown format: {KNOWN}")),
    })
}

/// Names the formats that people are likely to try.
fn other_format(record: Json<'_>) -> Option<&'static str> {
    match record.get("type").word() {
        b"session.start" => Some("a Copilot CLI transcript"),
        b"thread.started" => Some("the output of `codex exec --json`"),
        b"init" if record.get("session_id").exists() => Some("Gemini CLI's stream-json output"),
        b"step_start" => Some("the output of `opencode run --format json`"),
        _ => None,
    }
}

/// Every file at or under `path`, in order of name. A folder that cannot be listed stands for its
/// files, so that trying to read it tells why. Links to folders below `path` are followed once.
pub fn files_under(path: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![(path.to_owned(), false)]);
    while let Some((folder, linked)) = folders.pop() {
        let Ok(entries) = folder.read_dir() else {
            files.extend(folder.exists().then_some(folder));
            continue;
        };
        for entry in entries.flatten().filter(|entry| entry.file_name() != ".git") {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_file() || kind.is_symlink() && path.is_file() {
                files.push(path);
            } else if kind.is_dir() || !linked && path.is_dir() {
                folders.push((path, linked || kind.is_symlink()));
            }
        }
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    files
}

/// The entries of a folder whose names `fit`.
pub fn entries_in(folder: &Path, fit: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(&fit))
        .map(|it| it.path())
        .collect()
}

/// Whether a file is named as a transcript is, so that not knowing its format is worth a message.
pub fn is_named_as_transcript(path: &Path) -> bool {
    // The agents keep these beside their transcripts.
    const OTHERS: [&str; 3] = ["history.jsonl", "journal.jsonl", "session_index.jsonl"];
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let endings = [".jsonl", ".ndjson", ".jsonl.zst", ".jsonl.gz"];
    endings.iter().any(|ending| name.ends_with(ending)) && !OTHERS.contains(&&*name)
        || name.starts_with("session-") && name.ends_with(".json")
}

/// A file's name without its extension.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
