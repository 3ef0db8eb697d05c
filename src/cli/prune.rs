//! `gov prune`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;

use super::date::{self, Date};
use super::output;
use crate::checkpoint;
use crate::exit::{self, Exit};
use crate::ledger::{Ledger, Store};
use crate::rule::step::Time;
use crate::text;

/// Delete old sessions, with their findings and checkpoints
///
/// It covers every workspace. A session that is running is kept, and so are the agents' own transcripts.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Delete the sessions that ended before this date: 2026-12-01, 20261201, 30d, yesterday
    #[arg(long, value_name = "DATE", value_parser = date::parse)]
    before: Date,
    /// Only list them
    #[arg(long)]
    dry_run: bool,
}

const EXAMPLES: &str = "\
Examples:
  gov prune --before 90d
  gov prune --before 2026-12-01 --dry-run";

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let (store, mut exit) = (Store::locate()?, Exit::OK);
    let (sessions, unreadable) = store.list()?;
    let mut keep = |error: anyhow::Error| {
        text::tell(format_args!("{error:#}. It is kept"));
        exit = Exit::Status(exit::FAILED);
    };
    unreadable.into_iter().for_each(|(_, error)| keep(error.into()));
    let mut old = Vec::new();
    for listed in sessions.into_iter().filter(|listed| listed.header.started_at < args.before.start)
    {
        match prune(&listed.path, args.before.start, args.dry_run) {
            Ok(pruned) => old.extend(pruned.then_some(listed.header)),
            Err(error) => keep(error),
        }
    }
    if !args.dry_run {
        checkpoint::prune_stores(store.root(), || folders(&store))?;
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

/// Deletes the session if it ended before `before`, and returns whether it did end by then.
fn prune(path: &Path, before: Time, dry_run: bool) -> anyhow::Result<bool> {
    let ledger = Ledger::read(path)?;
    let is_old = !ledger.live && ledger.records.iter().all(|record| record.at < before);
    if is_old && !dry_run {
        // The ledger goes last, so that a prune which is cut short finds the session again.
        match fs::remove_dir_all(Store::folder_beside(path)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => fs::remove_file(path),
        }
        .with_context(|| format!("cannot delete {}", path.display()))?;
    }
    Ok(is_old)
}

fn folders(store: &Store) -> anyhow::Result<Vec<PathBuf>> {
    Ok(store.paths()?.iter().map(|ledger| Store::folder_beside(ledger)).collect())
}
