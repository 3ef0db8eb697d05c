//! The result of classifying a command, and how the results of its parts are combined.

use std::borrow::Cow;
use std::fmt::Display;

use super::change::{Change, FileChange};
use crate::kind::Kind;
use crate::text;

/// What a command line does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Classification {
    /// `plan` and `progress` come only from trackers and [`Rules::commands`]: the caller detects plan files.
    pub kind: Kind,
    /// One line that names the deciding part of the command.
    pub reason: String,
    /// The files that the text shows to be changed.
    pub changes: Vec<FileChange>,
    /// The kind that the command would have without `changes`.
    pub rest: Kind,
    /// The words that its reading parts take as files.
    pub reads: Vec<String>,
    /// Every part of kind `run` is named by [`Rules::allow`].
    pub confinable: bool,
    /// Some part sleeps, or waits for something to happen.
    pub waits: bool,
    /// It runs only programs such as `true` and `echo`, on text that it spells out.
    pub does_nothing: bool,
    /// Some part creates a task in an issue tracker.
    pub tracker: bool,
    /// Some part is a command of `gov` that only a person may give.
    pub steers: bool,
}

/// How many reading programs a reason names.
const MAX_READERS: usize = 4;

/// What has been found in the parts visited so far.
#[derive(Default)]
pub struct Findings {
    /// The highest kind so far and its reason; `None` while every part only reads.
    decisive: Option<(Kind, String)>,
    rest: Option<Kind>,
    readers: Vec<String>,
    pub changes: Vec<FileChange>,
    pub reads: Vec<String>,
    /// Folders that `mkdir` makes.
    pub folders: Vec<String>,
    /// How many parts are tests, checks or allowed by the user.
    pub checks: usize,
    /// A part is `run` only because it sets up a later one, as `PYTHONPATH=src` does.
    prepares: bool,
    unconfinable: bool,
    /// The part being visited is named by `Rules::allow`.
    pub allowed: bool,
    pub waits: bool,
    pub tracker: bool,
    pub steers: bool,
    /// Some part can print what the command does not spell out.
    pub informs: bool,
}

/// A piece of the command in backquotes, shortened and safe to print.
pub fn quote(piece: &str) -> String {
    format!("`{}`", text::line(&text::shorten(piece, 60)))
}

impl Findings {
    fn kind(&self) -> Kind {
        self.decisive.as_ref().map_or(Kind::Read, |(kind, _)| *kind)
    }

    /// The first part of the highest kind gives the reason.
    fn raise(&mut self, kind: Kind, piece: &str, why: impl Display) {
        if kind > self.kind() {
            let subject = if piece.is_empty() { String::new() } else { quote(piece) + " " };
            self.decisive = Some((kind, format!("{subject}{why}")));
        }
    }

    /// Notes a part of any kind. The reason is the quoted `piece`, followed by `why`.
    pub fn note(&mut self, kind: Kind, piece: &str, why: impl Display) {
        if kind == Kind::Run && self.allowed {
            return self.check(piece, why);
        }
        self.unconfinable |= kind >= Kind::Run;
        self.rest = self.rest.max(Some(kind));
        self.raise(kind, piece, why);
    }

    pub fn run(&mut self, piece: &str, why: impl Display) {
        self.note(Kind::Run, piece, why);
    }

    pub fn write(&mut self, piece: &str, why: impl Display) {
        self.note(Kind::Write, piece, why);
    }

    /// Notes a test, a check or a command that the user allows. A test can do anything, so it too needs allowing.
    pub fn check(&mut self, piece: &str, why: impl Display) {
        self.unconfinable |= !self.allowed;
        self.checks += 1;
        self.preparation(piece, why);
    }

    /// Notes a `run` that may be let through only together with a check.
    pub fn preparation(&mut self, piece: &str, why: impl Display) {
        self.prepares = true;
        self.rest = self.rest.max(Some(Kind::Run));
        self.raise(Kind::Run, piece, why);
    }

    pub fn reader(&mut self, name: &str) {
        if self.readers.len() <= MAX_READERS && !self.readers.iter().any(|seen| seen == name) {
            self.readers.push(name.to_owned());
        }
    }

    /// Notes that `piece` changes a file that the text names.
    pub fn change(&mut self, piece: &str, path: String, change: Change) {
        if self.kind() < Kind::Write {
            let verb = match (piece, &change) {
                ("mv", Change::Delete) => "moves",
                (_, Change::Delete) => "removes",
                _ => "writes to",
            };
            self.raise(Kind::Write, piece, format_args!("{verb} {}", quote(&path)));
        }
        self.unconfinable = true;
        self.changes.push(FileChange { path, change });
    }

    pub fn finish(mut self) -> Classification {
        self.note_new_folders();
        let decisive = self.decisive.take();
        let (kind, reason) = decisive.unwrap_or_else(|| (Kind::Read, self.reading_reason()));
        Classification {
            kind,
            reason,
            waits: self.waits,
            does_nothing: kind == Kind::Read && !self.informs && self.reads.is_empty(),
            tracker: self.tracker,
            steers: self.steers,
            changes: self.changes,
            rest: self.rest.unwrap_or(Kind::Read),
            reads: self.reads,
            confinable: !self.unconfinable && (self.checks > 0 || !self.prepares),
        }
    }

    /// Making the folder of a changed file is part of that change. Any other is a write of its own.
    fn note_new_folders(&mut self) {
        let mut paths: Vec<&str> = self.changes.iter().map(|it| it.path.as_str()).collect();
        paths.sort_unstable();
        let holds_change = |folder: &str| {
            let prefix = format!("{}/", folder.trim_end_matches('/'));
            let first = paths.partition_point(|path| *path < prefix.as_str());
            paths.get(first).is_some_and(|path| path.starts_with(&prefix))
        };
        if let Some(folder) = self.folders.iter().find(|folder| !holds_change(folder)) {
            let why = format!("makes the folder {}", quote(folder));
            self.write("mkdir", why);
        }
    }

    fn reading_reason(&self) -> String {
        let mut names: Vec<Cow<str>> = self.readers.iter().map(|it| quote(it).into()).collect();
        if let Some(extra) = names.get_mut(MAX_READERS) {
            *extra = "the rest".into();
        }
        match &names[..] {
            [] => "it runs no program".to_owned(),
            [only] => format!("{only} only reads"),
            [most @ .., last] => format!("{} and {last} only read", most.join(", ")),
        }
    }
}
