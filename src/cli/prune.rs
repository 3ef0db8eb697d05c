//! `gov prune`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context as _;

use super::context::Context;
use super::date::{self, Date};
use super::{archive, output};
use crate::exit::{self, Exit};
use crate::history::archive::Archive;
use crate::ledger::{Ledger, Store};
use crate::run::find::{self, Progress};
use crate::text;
use crate::workspace;

/// Delete old sessions, with their findings and checkpoints
///
/// It covers every workspace. It keeps a session that is running or waits for approval, and the agents' own
/// transcripts. The figures of the others move to the archive, so --history shows what it did before.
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
    let update = (!args.dry_run).then(|| archive::update(context)).transpose();
    let _update =
        update.context("nothing is deleted, since the figures cannot be archived first")?;
    let (sessions, unreadable) = store.list()?;
    let mut keep = |error: anyhow::Error| {
        text::tell(format_args!("{error:#}. It is kept"));
        exit = Exit::Status(exit::FAILED);
    };
    unreadable.into_iter().for_each(|(_, error)| keep(error.into()));
    let (mut old, mut paused) = (Vec::new(), Vec::new());
    for listed in sessions.into_iter().filter(|listed| listed.header.started_at < args.before.start)
    {
        match prune(&listed.path, &Archive::of(store), &args) {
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
    if !args.dry_run {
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
        let kept =
            if old.is_empty() { "" } else { " The archive keeps the figures for --history." };
        writeln!(out, "{verb} {}.{kept}", text::count(old.len(), "session"))
    })?;
    Ok(exit)
}

enum Fate {
    Deleted,
    Paused,
    /// It had not ended by the date.
    Recent,
}

fn prune(path: &Path, archive: &Archive, args: &Args) -> anyhow::Result<Fate> {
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
        archive.keep_ledger(path, &ledger.header)?;
        // The ledger goes last, so that a prune which is cut short finds the session again.
        match fs::remove_dir_all(Store::folder_beside(path)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => fs::remove_file(path),
        }
        .with_context(|| format!("cannot delete {}", path.display()))?;
    }
    Ok(Fate::Deleted)
}

fn folders(store: &Store) -> anyhow::Result<Vec<PathBuf>> {
    Ok(store.paths()?.iter().map(|ledger| Store::folder_beside(ledger)).collect())
}
