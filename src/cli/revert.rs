//! `gov revert`.

use anyhow::{Context, bail};

use crate::checkpoint::Direction;
use crate::exit::Exit;
use crate::ledger::Store;
use crate::live::Recorder;
use crate::phases::{find, revert};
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
    let mut recorder =
        Recorder::reopen(&session.path).with_context(|| format!("cannot revert {id}"))?;
    let (_, mut checkpoint) = find::checkpoint(&store, Some(id))?;
    let direction = if args.undo { Direction::Undo } else { Direction::Revert };
    if args.undo && checkpoint.latest_restore().is_none() {
        bail!("session {id} has not been reverted, so there is nothing to undo");
    }
    if !checkpoint.is_finished() {
        text::tell("the phase was cut short, so all changes since its checkpoint count as its own");
    }
    text::tell(format_args!("session {id}, in {}", checkpoint.root().display()));
    if checkpoint.latest_restore() != Some((direction, true)) {
        revert::stop_leftovers(&store.session_folder(id))?;
    }
    if !revert::restore(&mut checkpoint, direction, args.force)? {
        text::tell(if args.undo {
            "the revert has been undone already"
        } else {
            "it has been reverted already"
        });
    }
    recorder.set_reverted(!args.undo);
    if let Some(cause) = recorder.failure() {
        bail!("cannot write the ledger: {cause}");
    }
    Ok(Exit::OK)
}
