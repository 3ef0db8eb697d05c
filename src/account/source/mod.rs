//! Where sessions come from: ledgers, and agents' transcripts replayed into the same records.

mod window;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::config::Settings;
use crate::ledger::Ledger;
use crate::step::Time;
pub use window::Window;

/// One session, already cut to the window that was asked for.
#[derive(Clone, Debug)]
pub struct Session {
    pub ledger: Ledger,
    /// It comes from a transcript, so it was not governed.
    pub replayed: bool,
    /// The ledger, or the transcript of the main conversation.
    pub path: PathBuf,
}

/// The files and folders to load.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub paths: Vec<PathBuf>,
    /// Also every transcript in the agents' own folders.
    pub history: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// The rules by which transcripts are judged.
    pub settings: &'a Settings,
    pub window: Window,
    /// Whether replayed steps need a summary and a reason.
    pub describes: bool,
}

#[derive(Debug)]
pub struct Loaded<T> {
    /// In order of start.
    pub sessions: Vec<T>,
    /// Files that could not be read, and damaged lines.
    pub problems: Vec<String>,
}

/// Hands each session to `each`, on several threads. A file that cannot be read does not stop the others.
pub fn load<T: Send>(
    inputs: &Inputs,
    options: Options<'_>,
    each: impl Fn(Session) -> T + Sync,
) -> Loaded<T> {
    let mut files = Vec::new();
    inputs.paths.iter().for_each(|path| walk(path, &mut files));
    let one = |path: &PathBuf| -> (Option<(Time, T)>, Vec<String>) {
        match Ledger::read(path) {
            Ok(ledger) => {
                let problems = ledger.damage.iter().map(ToString::to_string).collect();
                let session = options.window.cut(ledger).map(|ledger| {
                    let at = ledger.header.started_at;
                    (at, each(Session { ledger, replayed: false, path: path.clone() }))
                });
                (session, problems)
            }
            Err(error) => (None, vec![error.to_string()]),
        }
    };
    let (sessions, problems): (Vec<_>, Vec<_>) = files.par_iter().map(one).unzip();
    let mut sessions: Vec<_> = sessions.into_iter().flatten().collect();
    sessions.sort_by_key(|(at, _)| *at);
    Loaded {
        sessions: sessions.into_iter().map(|(_, it)| it).collect(),
        problems: problems.concat(),
    }
}

fn walk(path: &Path, files: &mut Vec<PathBuf>) {
    let Ok(entries) = path.read_dir() else { return files.push(path.into()) };
    for path in entries.flatten().map(|entry| entry.path()) {
        if path.is_dir() || path.extension().is_some_and(|extension| extension == "jsonl") {
            walk(&path, files);
        }
    }
}
