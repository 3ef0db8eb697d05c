//! `gov undo` and `gov redo`, and what they share with `gov revert`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow, bail};

use super::context::Context;
use super::output;
use crate::exit::{self, BadInput, Exit};
use crate::ledger::Store;
use crate::rule::record::Outcome;
use crate::rule::turns;
use crate::run::find::{self, Progress};
use crate::run::revert;
use crate::session::Recorder;
use crate::session::select::Stored;
use crate::session::undo::choice::{self, Chosen};
use crate::session::undo::report::{self, Asked};
use crate::text;
use crate::workspace::{Recording, Request, Restore, Scope, Target};

/// Take back the latest turn that changed files; again, the one before
///
/// It takes back only what the turn's own calls changed, and keeps a copy of all that it removes or overwrites.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gov undo
  gov undo --dry-run
  gov undo --turn 3 -- src/app.py")]
pub struct Args {
    /// Take back this turn, as `gov show` numbers it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    turn: Option<u32>,
    #[command(flatten)]
    common: Common,
}

/// Take back the latest undo or revert
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  gov redo\n  gov redo -- notes.md")]
pub struct RedoArgs {
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, clap::Args)]
pub struct Common {
    /// A session id or the start of one [default: this workspace's latest that changed files; for redo, its latest undone]
    session: Option<String>,
    /// Go ahead although someone else changed the same files. This too can be taken back
    #[arg(long)]
    force: bool,
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    args.common.restore(context, "undo", Target::Turn(args.turn))
}

pub fn redo(context: &Context, args: RedoArgs) -> anyhow::Result<Exit> {
    args.common.restore(context, "redo", Target::Restore(None))
}

/// Fails for a turn that the session never had.
pub fn ensure_turn(session: &Stored, turn: u32) -> anyhow::Result<()> {
    let last = turns::list(&session.ledger.records).len();
    if turn as usize > last {
        let (id, turns) = (session.id(), text::count(last, "turn"));
        return Err(BadInput::wrap(anyhow!(
            "session {id} has {turns}. `gov show {id}` lists them"
        )));
    }
    Ok(())
}

impl Common {
    /// Chooses the session, and names it.
    pub fn choose(
        &self,
        context: &Context,
        command: &str,
        target: Target,
    ) -> anyhow::Result<Chosen> {
        let (store, workspace, current) =
            (context.store()?, context.workspace()?, std::env::current_dir()?);
        let chosen = match (self.session.as_deref(), target) {
            (Some(path), _)
                if Path::new(path).symlink_metadata().is_ok() && store.find(path).is_err() =>
            {
                let hint = anyhow!(
                    "{path} is no session. To {command} that path: gov {command} -- {path}"
                );
                return Err(BadInput::wrap(hint));
            }
            (Some(id), _) => choice::named(store, id, &current)?,
            (None, Target::Restore(_)) => choice::latest_restored(store, &workspace, &current)?,
            (None, _) => choice::latest_changed(store, &workspace, &current)?,
        };
        text::tell(chosen.describe(&workspace));
        Ok(chosen)
    }

    pub fn restore(self, context: &Context, command: &str, target: Target) -> anyhow::Result<Exit> {
        let Chosen { session, mut timeline } = self.choose(context, command, target)?;
        let (Self { force, dry_run, paths, .. }, current) = (self, std::env::current_dir()?);
        let request = Request { force, dry_run, paths, ..Request::new(target, &current) };
        if let Target::Turn(Some(turn)) = target {
            ensure_turn(&session, turn)?;
        }
        let recorder = (!dry_run).then(|| recorder(&session)).transpose();
        let recorder =
            recorder.with_context(|| format!("cannot {command} {}", session.id()))?.flatten();
        if !dry_run && !session.ledger.alive {
            revert::stop_leftovers(&session.folder())?;
        }
        if !dry_run && timeline.is_open() {
            text::tell(match session.ledger.alive {
                true => "its turn has not ended, so this covers what it has changed so far",
                false => "its last turn was cut short",
            });
            let scope = Scope::new(current, context.store()?.root(), Vec::new());
            let mut recording = Recording::lock(scope, &session.folder())?;
            recording.close(choice::running(&session))?;
            timeline = recording.into_timeline();
        }
        let Some(mut restore) = Restore::plan(&mut timeline, &request)? else {
            let nothing = report::nothing_to_do(&timeline, target);
            if matches!(target, Target::Restore(_)) && timeline.restores().next().is_none() {
                bail!(nothing);
            }
            text::tell(nothing);
            return Ok(Exit::OK);
        };
        if dry_run {
            return preview(&restore, force);
        } else if !restore.obstacles.is_empty() && !force {
            bail!(report::stopped(&restore, "--force"));
        }
        restore.apply(&mut timeline)?;
        report::restored(&restore, Asked::InShell).into_iter().for_each(text::tell);
        Store::note_restore(&session.path).context("cannot write the ledger")?;
        if let Some(mut recorder) = recorder {
            recorder.set_reverted(timeline.is_reverted()?);
            if let Some(cause) = recorder.failure() {
                bail!("cannot write the ledger: {cause}");
            }
        }
        Ok(if report::is_complete(&restore) { Exit::OK } else { Exit::Status(exit::FAILED) })
    }
}

/// `None` for a conversation that is still open, whose ledger belongs to its hooks.
fn recorder(session: &Stored) -> anyhow::Result<Option<Recorder>> {
    let has_phases = find::progress(&session.folder())? != Progress::NoPhases;
    let is_open = matches!(session.ledger.ending().0, Outcome::Running | Outcome::Interrupted);
    let is_conversation = !has_phases || session.ledger.alive && session.ledger.header.full_screen;
    // The lock on the ledger keeps out a live run.
    Ok((!is_conversation || !is_open).then(|| Recorder::reopen(&session.path)).transpose()?)
}

fn preview(restore: &Restore, force: bool) -> anyhow::Result<Exit> {
    output::print(|out| {
        report::planned(restore).iter().try_for_each(|line| writeln!(out, "{line}"))
    })?;
    let fate = if force {
        "it would go ahead, although"
    } else {
        "without --force it would stop, because"
    };
    restore.obstacles.iter().for_each(|obstacle| text::tell(format_args!("{fate} {obstacle}")));
    report::limits(&restore.done, restore.is_partial).into_iter().for_each(text::tell);
    Ok(Exit::OK)
}
