//! `gov revert`.

use anyhow::{Context, bail};

use crate::checkpoint::Direction;
use crate::exit::Exit;
use crate::ledger::{Ledger, Store, Writer};
use crate::phases::{find, undo};
use crate::rule::record::{Entry, Outcome, Record};
use crate::text;

/// Take back what the execution phase changed
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  gov revert\n  gov revert --undo")]
pub struct Args {
    /// A session id or the start of one [default: the latest with a checkpoint in this workspace]
    session: Option<String>,
    /// Take back the revert
    #[arg(long)]
    undo: bool,
    /// Go ahead although files were edited since. This too can be taken back
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let store = Store::locate()?;
    let (session, _) = find::checkpoint(&store, args.session.as_deref())?;
    let id = &session.header.session;
    // The lock on the ledger keeps out a live run and a second revert, so the checkpoint is read under it.
    let mut writer =
        Writer::reopen(&session.path).with_context(|| format!("cannot revert {id}"))?;
    let (_, mut checkpoint) = find::checkpoint(&store, Some(id))?;
    let direction = if args.undo { Direction::Forth } else { Direction::Back };
    if args.undo && checkpoint.latest_restore().is_none() {
        bail!("session {id} has not been reverted, so there is nothing to undo");
    }
    if !checkpoint.is_concluded() {
        text::tell("the phase was cut short, so all changes since its checkpoint count as its own");
    }
    text::tell(format_args!("session {id}, in {}", checkpoint.root().display()));
    if checkpoint.latest_restore() != Some((direction, true)) {
        undo::stop_leftovers(&store.session_folder(id))?;
    }
    if !undo::restore(&mut checkpoint, direction, args.force)? {
        text::tell(if args.undo {
            "the revert has been undone already"
        } else {
            "it has been reverted already"
        });
    }
    let closing = closing(&Ledger::read(&session.path)?.records, direction);
    writer.append(&closing).and_then(|()| writer.sync()).context("cannot write the ledger")?;
    Ok(Exit::OK)
}

/// The records that give the session its new outcome, unless it has that already.
fn closing(records: &[Record], direction: Direction) -> Vec<Record> {
    // Only the closing records of the latest phase.
    let ends = records.iter().rev().map_while(|record| match record.entry {
        Entry::End { outcome, exit_status } => Some((outcome, exit_status)),
        _ => None,
    });
    let ends: Vec<_> = ends.collect();
    let mut entries = Vec::new();
    if ends.is_empty() {
        // A closing record alone would let a run that was killed pass `gov check`.
        entries.push(Entry::Gap { reason: "gov was killed during the execution phase".into() });
        entries.push(Entry::End { outcome: Outcome::Interrupted, exit_status: None });
    }
    let outcome = match direction {
        Direction::Back => Outcome::Reverted,
        Direction::Forth => {
            let mut outcomes = ends.iter().map(|(outcome, _)| *outcome);
            outcomes.find(|outcome| *outcome != Outcome::Reverted).unwrap_or(Outcome::Finished)
        }
    };
    if ends.first().is_none_or(|(latest, _)| *latest != outcome) {
        entries.push(Entry::End { outcome, exit_status: ends.first().and_then(|end| end.1) });
    }
    let at = chrono::Utc::now();
    entries.into_iter().map(|entry| Record { at, entry }).collect()
}
