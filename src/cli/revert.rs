//! `gov revert`.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, anyhow, bail};

use super::context::Context;
use super::output;
use crate::exit::{BadInput, Exit};
use crate::ledger::{Ledger, Listed};
use crate::rule::record::Outcome;
use crate::run::find::{self, Progress};
use crate::run::revert;
use crate::session::Recorder;
use crate::text;
use crate::workspace::{Checkpoint, Direction, Extent, Journal, RelPath, Request, changes_to_list};

/// Take back what the execution phase changed
///
/// It deletes only what the phase created, and keeps a copy of all that it removes or overwrites.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A session id or the start of one [default: the latest with a checkpoint in this workspace]
    session: Option<String>,
    /// Take back the latest revert, or the one with this number in --list
    #[arg(long, value_name = "N", require_equals = true)]
    undo: Option<Option<u32>>,
    /// Go ahead although files were edited since. This too can be taken back
    #[arg(long)]
    force: bool,
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
    /// List the session's reverts and undos, with their numbers
    #[arg(long, conflicts_with_all = ["undo", "force", "dry_run", "paths"])]
    list: bool,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

const EXAMPLES: &str = "\
Examples:
  gov revert
  gov revert --dry-run
  gov revert -- src/app.py tests
  gov revert --undo
  gov revert --list
  gov revert --undo=1 -- notes.md";

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let store = context.store()?;
    let as_path = args.session.as_deref().filter(|word| Path::new(word).symlink_metadata().is_ok());
    if let Some(path) = as_path.filter(|word| store.find(word).is_err()) {
        let hint = anyhow!("{path} is no session. To revert that path: gov revert -- {path}");
        return Err(BadInput::wrap(hint));
    }
    let (session, mut checkpoint) = find::checkpoint(store, args.session.as_deref())?;
    let id = &session.header.session;
    if args.list {
        text::tell(format_args!("session {id}, in {}", checkpoint.root().display()));
        return list(&checkpoint.history()?);
    }
    let current = std::env::current_dir()?;
    checkpoint.locate(&current)?;
    text::tell(format_args!("session {id}, in {}", checkpoint.root().display()));
    let direction = if args.undo.is_some() { Direction::Undo } else { Direction::Revert };
    let paths = args.paths.iter().map(|path| in_workspace(path, &current, checkpoint.root()));
    let request = Request {
        paths: paths.collect::<anyhow::Result<_>>()?,
        entry: args.undo.flatten(),
        dry_run: args.dry_run,
        ..Request::new(direction, args.force)
    };
    if args.undo == Some(None) && checkpoint.latest_restore().is_none() {
        match checkpoint.history()?.len() {
            0 => bail!("session {id} has not been reverted, so there is nothing to undo"),
            last => bail!(
                "session {id} has gone on since its last revert. `gov revert {id} --undo={last}` takes \
                 that back all the same, and `gov revert {id} --list` shows the others"
            ),
        }
    }
    let done = if args.dry_run {
        let lines = revert::dry_run(&mut checkpoint, &request)?;
        output::print(|out| lines.iter().flatten().try_for_each(|line| writeln!(out, "{line}")))?;
        lines.is_some()
    } else {
        if args.session.is_none() {
            find::confirm_latest(
                store,
                &session,
                Some(&checkpoint),
                &context.workspace()?,
                "revert",
            )?;
        }
        carry_out(&session, &mut checkpoint, &request)?
    };
    if !done {
        text::tell(match direction {
            Direction::Undo => "the revert has been undone already",
            Direction::Revert => "it has been reverted already",
        });
    }
    Ok(Exit::OK)
}

fn carry_out(
    session: &Listed,
    checkpoint: &mut Checkpoint,
    request: &Request,
) -> anyhow::Result<bool> {
    // The ledger of a conversation that is still open belongs to its hooks.
    let is_open = find::progress(checkpoint.folder())? == Progress::NoPhases
        && matches!(
            Ledger::read(&session.path)?.ending().0,
            Outcome::Running | Outcome::Interrupted
        );
    // The lock on the ledger keeps out a live run.
    let recorder = (!is_open).then(|| Recorder::reopen(&session.path)).transpose();
    let recorder = recorder.with_context(|| format!("cannot revert {}", session.header.session))?;
    if !checkpoint.is_finished() {
        let state = if is_open { "has not ended" } else { "was cut short" };
        text::tell(format_args!(
            "the phase {state}, so all changes since its checkpoint count as its own"
        ));
    }
    if checkpoint.latest_restore() != Some((request.direction, true)) {
        revert::stop_leftovers(checkpoint.folder())?;
    }
    let done = revert::carry_out(checkpoint, request)?;
    if let Some(mut recorder) = recorder {
        recorder.set_reverted(checkpoint.is_reverted());
        if let Some(cause) = recorder.failure() {
            bail!("cannot write the ledger: {cause}");
        }
    }
    Ok(done)
}

/// A relative path starts at the current folder if that is in the workspace, and else at its top.
fn in_workspace(path: &Path, current: &Path, root: &Path) -> anyhow::Result<RelPath> {
    let mut full = PathBuf::new();
    for part in if current.starts_with(root) { current } else { root }.join(path).components() {
        match part {
            Component::ParentDir => drop(full.pop()),
            _ => full.push(part),
        }
        // Links that lead to the workspace are followed, and those in it are not.
        if !full.starts_with(root)
            && let Ok(real) = full.canonicalize()
        {
            full = real;
        }
    }
    let outside =
        || BadInput::wrap(anyhow!("{} is not in the workspace {}", path.display(), root.display()));
    let inside = full.strip_prefix(root).map_err(|_| outside())?;
    Ok(inside.iter().fold(RelPath::default(), |above, name| above.join(name.as_encoded_bytes())))
}

fn list(history: &[Journal]) -> anyhow::Result<Exit> {
    output::print(|out| {
        for journal in history {
            let what = match (journal.extent, journal.direction) {
                (Extent::Phase, _) => "phase",
                (_, Direction::Revert) => "revert",
                (_, Direction::Undo) => "undo",
            };
            let at = journal.at.map(chrono::DateTime::from_timestamp_nanos);
            let at =
                at.map(|at| at.with_timezone(&chrono::Local).format("%Y-%m-%d %H:%M").to_string());
            let changes = text::short_list(changes_to_list(&journal.changes), 5);
            writeln!(
                out,
                "{:<3} {:<16}  {what:<6}  {changes}",
                journal.number,
                at.unwrap_or_default()
            )?;
        }
        Ok(())
    })?;
    text::tell(match history.is_empty() {
        true => "it has not been reverted",
        false => "`gov revert --undo=N [-- PATH…]` puts back what entry N removed or overwrote",
    });
    Ok(Exit::OK)
}
