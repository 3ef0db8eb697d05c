//! `gov archive`.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Context as _;

use super::context::Context;
use super::date::{self, Date};
use super::output;
use super::which::{Needs, Selection, Which};
use crate::exit::{BadInput, Exit};
use crate::history::Archiver;
use crate::history::archive::{Archive, Archived, Error, Saved};
use crate::ledger::Ledger;
use crate::rule::step::Time;
use crate::{report, text};

/// Keep the figures of every transcript now, for when the agent deletes it
///
/// Claude Code deletes a transcript after 30 days. Once it is archived, --history counts it either way.
/// This also happens by itself: at `gov install`, about daily after that, and before `gov prune`.
/// The archive holds what a ledger does, and no prompt, title or result.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gov archive
  gov archive --drop-before 2026-01-01
  gov archive --drop-before 2026-01-01 --yes")]
pub struct Args {
    /// Add nothing, and list the archived conversations that ended before this date: 2026-12-01, 365d
    #[arg(long, value_name = "DATE", value_parser = date::parse)]
    drop_before: Option<Date>,
    /// Delete what --drop-before lists
    #[arg(long, requires = "drop_before")]
    yes: bool,
}

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let archive = Archive::of(context.store()?);
    match args.drop_before {
        Some(date) => drop_before(&archive, date.start, args.yes),
        None => add(context, &archive),
    }
}

/// What an update did. No other begins while this is kept.
pub struct Update {
    saved: Vec<Saved>,
    selection: Selection<()>,
    _lock: File,
}

/// Adds what is new in every transcript of the machine.
pub fn update(context: &Context) -> anyhow::Result<Update> {
    let archive = Archive::of(context.store()?);
    let unwritable = || format!("cannot write to {}", archive.folder.display());
    let lock = lock(&archive)?;
    lock.set_modified(context.now.into()).with_context(unwritable)?;
    Archiver::new(&archive).migrate().with_context(unwritable)?;
    let scan = || -> anyhow::Result<(Vec<Saved>, Selection<()>)> {
        let (archiver, mut which) = (Archiver::new(&archive), Which::default());
        which.widen_to_history();
        let needs = Needs { summaries: true, archiver: Some(&archiver), ..Needs::default() };
        let selection = which.select(context, needs, drop)?;
        let saved = archiver.results().into_iter().collect::<Result<_, _>>();
        Ok((saved.with_context(unwritable)?, selection))
    };
    let (mut saved, mut selection) = scan()?;
    if saved.contains(&Saved::PutOff) {
        (saved, selection) = scan()?;
    }
    Ok(Update { saved, selection, _lock: lock })
}

fn lock(archive: &Archive) -> anyhow::Result<File> {
    let lock = archive.lock_file().and_then(|file| file.lock().map(|()| file));
    let lock = lock.with_context(|| format!("cannot write to {}", archive.folder.display()))?;
    // Files of a later release may hold the same conversations, which would then count twice.
    match archive.list().1.into_iter().find(|it| matches!(it, Error::TooNew(..))) {
        Some(error) => Err(BadInput::wrap(error)),
        None => Ok(lock),
    }
}

fn add(context: &Context, archive: &Archive) -> anyhow::Result<Exit> {
    let Update { saved, selection, .. } = update(context)?;
    let (exit, folder) = (selection.tell_problems(), archive.folder.display());
    let [added, updated, unchanged] = [Saved::Added, Saved::Updated, Saved::Unchanged]
        .map(|sort| saved.iter().filter(|it| **it == sort).count());
    output::print(|out| {
        let added = text::count(added, "conversation");
        writeln!(
            out,
            "Added {added} to {folder}, updated {updated}, and left {unchanged} unchanged."
        )
    })?;
    Ok(exit)
}

/// A file of the archive, as `--drop-before` lists it.
struct Kept {
    ended_at: Time,
    agent: Option<String>,
    id: String,
    path: PathBuf,
}

/// Its files, oldest first. Those that cannot be read are named.
fn contents(archive: &Archive) -> Vec<Kept> {
    let (files, errors) = archive.list();
    errors.iter().for_each(|error| text::tell(format_args!("{error}. It is kept")));
    let mut kept = Vec::new();
    for Archived { path, head, .. } in files {
        kept.push(Kept { ended_at: head.ended_at, agent: head.agent, id: head.id, path });
    }
    for path in archive.ledgers() {
        match Ledger::read(&path) {
            Ok(Ledger { header, records, .. }) => {
                let ended_at = records.iter().map(|it| it.at).fold(header.started_at, Time::max);
                kept.push(Kept { ended_at, agent: header.agent, id: header.session, path });
            }
            Err(error) => text::tell(format_args!("{error}. It is kept")),
        }
    }
    kept.sort_by_key(|it| it.ended_at);
    kept
}

fn drop_before(archive: &Archive, date: Time, deletes: bool) -> anyhow::Result<Exit> {
    let _lock = lock(archive)?;
    let mut old = contents(archive);
    old.retain(|it| it.ended_at < date);
    let count = text::count(old.len(), "archived conversation");
    output::print(|out| {
        for Kept { ended_at, agent, id, .. } in &old {
            let day = ended_at.with_timezone(&chrono::Local).format("%Y-%m-%d");
            let agent = agent.as_deref().unwrap_or("gov");
            writeln!(out, "{}", report::plain(&format!("{day}  {agent}  {id}")))?;
        }
        let (verb, hint) =
            if deletes { ("Dropping", "") } else { ("Would drop", " --yes drops them.") };
        writeln!(
            out,
            "{verb} the figures of {count}. Where the transcript is gone, they cannot be had again.{hint}"
        )
    })?;
    for path in old.iter().filter(|_| deletes).map(|it| &it.path) {
        std::fs::remove_file(path).with_context(|| format!("cannot delete {}", path.display()))?;
    }
    Ok(Exit::OK)
}
