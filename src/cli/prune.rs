//! `gov prune`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context as _;

use super::context::Context;
use super::date::{self, Date};
use super::output;
use crate::exit::{self, Exit};
use crate::ledger::{Ledger, Store};
use crate::run::find::{self, Progress};
use crate::text;
use crate::workspace::{self, Checkpoint};

/// Delete old sessions, with their findings and checkpoints
///
/// It covers every workspace. It keeps a session that is running or waits for approval, the figures
/// that `gov archive` saved, and the agents' own transcripts.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Delete the sessions that ended before this date: 2026-12-01, 20261201, 30d, yesterday
    #[arg(long, value_name = "DATE", value_parser = date::parse)]
    before: Date,
    /// Also delete the sessions that wait for approval
    #[arg(long)]
    include_paused: bool,
    /// Only list them
    #[arg(long)]
    dry_run: bool,
}

const EXAMPLES: &str = "\
Examples:
  gov prune --before 90d
  gov prune --before 2026-12-01 --dry-run";

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let (store, mut exit) = (context.store()?, Exit::OK);
    let (sessions, unreadable) = store.list()?;
    let mut keep = |error: anyhow::Error| {
        text::tell(format_args!("{error:#}. It is kept"));
        exit = Exit::Status(exit::FAILED);
    };
    unreadable.into_iter().for_each(|(_, error)| keep(error.into()));
    let (mut old, mut paused) = (Vec::new(), Vec::new());
    for listed in sessions.into_iter().filter(|listed| listed.header.started_at < args.before.start)
    {
        match prune(&listed.path, &args) {
            Ok(Fate::Deleted) => old.push(listed.header),
            Ok(Fate::Paused) => paused.push(listed.header.session),
            Ok(Fate::Recent) => {}
            Err(error) => keep(error),
        }
    }
    if !paused.is_empty() {
        text::tell(format_args!(
            "kept, as they wait for approval: {}. --include-paused deletes them too",
            text::short_list(paused, 10)
        ));
    }
    if store.root().join("archive").exists() {
        text::tell("the figures that `gov archive` saved are kept");
    }
    if !args.dry_run {
        close_checkpoints(store)?;
        workspace::prune_stores(store.root(), || folders(store))?;
    }
    output::print(|out| {
        for header in old.iter().filter(|_| args.dry_run) {
            let day = header.started_at.with_timezone(&chrono::Local).format("%Y-%m-%d");
            let line = format!(
                "{}  {day}  {}",
                header.session,
                header.workspace.as_deref().unwrap_or_default()
            );
            writeln!(out, "{}", text::line(&line))?;
        }
        let verb = if args.dry_run { "Would delete" } else { "Deleted" };
        writeln!(out, "{verb} {}.", text::count(old.len(), "session"))
    })?;
    Ok(exit)
}

enum Fate {
    Deleted,
    Paused,
    /// It had not ended by the date.
    Recent,
}

fn prune(path: &Path, args: &Args) -> anyhow::Result<Fate> {
    let ledger = Ledger::read(path)?;
    if ledger.live || ledger.records.iter().any(|record| record.at >= args.before.start) {
        return Ok(Fate::Recent);
    }
    if !args.include_paused
        && find::progress(&Store::folder_beside(path))? == Progress::WaitsForApproval
    {
        return Ok(Fate::Paused);
    }
    if !args.dry_run {
        // The ledger goes last, so that a prune which is cut short finds the session again.
        match fs::remove_dir_all(Store::folder_beside(path)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => fs::remove_file(path),
        }
        .with_context(|| format!("cannot delete {}", path.display()))?;
    }
    Ok(Fate::Deleted)
}

/// The phase of a run that has ended cannot be extended, unlike that of a conversation.
fn close_checkpoints(store: &Store) -> anyhow::Result<()> {
    for path in store.paths()? {
        let folder = Store::folder_beside(&path);
        if find::progress(&folder).is_ok_and(|progress| progress != Progress::NoPhases)
            && let Some(checkpoint) = Checkpoint::open(store.root(), &folder)?
            && Ledger::read(&path).is_ok_and(|ledger| !ledger.live)
        {
            checkpoint.close();
        }
    }
    Ok(())
}

fn folders(store: &Store) -> anyhow::Result<Vec<PathBuf>> {
    Ok(store.paths()?.iter().map(|ledger| Store::folder_beside(ledger)).collect())
}
