//! `gov archive`.

use anyhow::Context as _;

use super::context::Context;
use super::date::{self, Date};
use super::output;
use super::which::{Needs, Which};
use crate::exit::{BadInput, Exit};
use crate::history::Archiver;
use crate::history::archive::{Archive, Error, Saved};
use crate::rule::step::Time;
use crate::{report, text};

/// Keep the figures of every transcript, for when the agent deletes it
///
/// Claude Code deletes a transcript after 30 days. Once it is archived, --history counts it either way.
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
    // Files of a later release may hold the same conversations, which would then count twice.
    if let Some(error) = archive.list().1.into_iter().find(|it| matches!(it, Error::TooNew(..))) {
        return Err(BadInput::wrap(error));
    }
    match args.drop_before {
        Some(date) => drop_before(&archive, date.start, args.yes),
        None => add(context, &archive),
    }
}

fn add(context: &Context, archive: &Archive) -> anyhow::Result<Exit> {
    let (archiver, mut which) = (Archiver::new(archive), Which::default());
    which.widen_to_history();
    let needs = Needs { summaries: true, archiver: Some(&archiver), ..Needs::default() };
    let exit = which.select(context, needs, drop)?.tell_problems();
    let folder = archive.folder.display();
    let saved = archiver.results().into_iter().collect::<Result<Vec<_>, _>>();
    let saved = saved.with_context(|| format!("cannot write to {folder}"))?;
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

fn drop_before(archive: &Archive, date: Time, deletes: bool) -> anyhow::Result<Exit> {
    let (mut old, errors) = archive.list();
    errors.iter().for_each(|error| text::tell(format_args!("{error}. It is kept")));
    old.retain(|it| it.head.ended_at < date);
    let count = text::count(old.len(), "archived conversation");
    output::print(|out| {
        for head in old.iter().map(|it| &it.head) {
            let day = head.ended_at.with_timezone(&chrono::Local).format("%Y-%m-%d");
            let agent = head.agent.as_deref().unwrap_or("gov");
            writeln!(out, "{}", report::plain(&format!("{day}  {agent}  {}", head.id)))?;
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
