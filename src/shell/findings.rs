//! Adds up what the parts of a command do.

use std::borrow::Cow;
use std::fmt::Display;

use super::Sorted;
use super::{Change, FileChange};
use crate::kind::Kind;
use crate::text;

/// How many reading programs a reason names.
const READERS_NAMED: usize = 4;

pub struct Findings {
    kind: Kind,
    reason: String,
    rest: Kind,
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
    /// The parts that are noted now are named by `Rules::allow`.
    pub allowed: bool,
}

/// A piece of the command, made fit for a reason.
pub fn quote(piece: &str) -> String {
    format!("`{}`", text::line(&text::shorten(piece, 60)))
}

impl Findings {
    pub fn new() -> Self {
        Self {
            kind: Kind::Read,
            reason: String::new(),
            rest: Kind::Read,
            readers: Vec::new(),
            changes: Vec::new(),
            reads: Vec::new(),
            folders: Vec::new(),
            checks: 0,
            prepares: false,
            unconfinable: false,
            allowed: false,
        }
    }

    /// The first part of the greatest kind gives the reason.
    fn raise(&mut self, kind: Kind, piece: &str, says: impl Display) {
        if kind > self.kind {
            self.kind = kind;
            self.reason = match piece {
                "" => says.to_string(),
                _ => format!("{} {says}", quote(piece)),
            };
        }
    }

    /// Notes a part of any kind. The reason is the quoted `piece`, and then what it `says`.
    pub fn note(&mut self, kind: Kind, piece: &str, says: impl Display) {
        if kind == Kind::Run && self.allowed {
            return self.check(piece, says);
        }
        self.unconfinable |= kind >= Kind::Run;
        self.rest = self.rest.max(kind);
        self.raise(kind, piece, says);
    }

    pub fn run(&mut self, piece: &str, says: impl Display) {
        self.note(Kind::Run, piece, says);
    }

    pub fn write(&mut self, piece: &str, says: impl Display) {
        self.note(Kind::Write, piece, says);
    }

    /// Notes a `run` that may be let through while the workspace is kept read-only.
    pub fn check(&mut self, piece: &str, says: impl Display) {
        self.checks += 1;
        self.preparation(piece, says);
    }

    /// Notes a `run` that may be let through only together with a check.
    pub fn preparation(&mut self, piece: &str, says: impl Display) {
        self.prepares = true;
        self.rest = self.rest.max(Kind::Run);
        self.raise(Kind::Run, piece, says);
    }

    pub fn reader(&mut self, name: &str) {
        if self.readers.len() <= READERS_NAMED && !self.readers.iter().any(|seen| seen == name) {
            self.readers.push(name.to_owned());
        }
    }

    /// Notes that `piece` changes a file that the text names.
    pub fn change(&mut self, piece: &str, path: String, change: Change) {
        if self.kind < Kind::Write {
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

    pub fn finish(mut self) -> Sorted {
        self.settle_folders();
        if self.kind == Kind::Read {
            self.reason = self.reading_reason();
        }
        Sorted {
            kind: self.kind,
            reason: self.reason,
            changes: self.changes,
            rest: self.rest,
            reads: self.reads,
            confinable: !self.unconfinable && (self.checks > 0 || !self.prepares),
        }
    }

    /// Making the folder of a changed file is part of that change. Any other is a write of its own.
    fn settle_folders(&mut self) {
        let mut paths: Vec<&str> = self.changes.iter().map(|it| it.path.as_str()).collect();
        paths.sort_unstable();
        let holds_change = |folder: &str| {
            let prefix = format!("{}/", folder.trim_end_matches('/'));
            let first = paths.partition_point(|path| *path < prefix.as_str());
            paths.get(first).is_some_and(|path| path.starts_with(&prefix))
        };
        if let Some(folder) = self.folders.iter().find(|folder| !holds_change(folder)) {
            let says = format!("makes the folder {}", quote(folder));
            self.write("mkdir", says);
        }
    }

    fn reading_reason(&self) -> String {
        let mut names: Vec<Cow<str>> = self.readers.iter().map(|it| quote(it).into()).collect();
        if let Some(extra) = names.get_mut(READERS_NAMED) {
            *extra = "the rest".into();
        }
        match &names[..] {
            [] => "it runs no program".to_owned(),
            [only] => format!("{only} only reads"),
            [most @ .., last] => format!("{} and {last} only read", most.join(", ")),
        }
    }
}
