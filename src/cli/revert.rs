//! `gov revert`.

use super::context::Context;
use super::output;
use super::undo::Common;
use crate::exit::Exit;
use crate::session::undo::report;
use crate::text;
use crate::workspace::{RestoreKind, Target, Timeline};

/// Take back all of a session's turns; from its first approval, if it has one
///
/// It deletes only what they created, and keeps a copy of all that it removes or overwrites.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Take back the latest undo or revert, or the one with this number in --list
    #[arg(long, value_name = "N", require_equals = true)]
    undo: Option<Option<u32>>,
    /// List the session's undos, reverts and redos, with their numbers
    #[arg(long, conflicts_with_all = ["undo", "force", "dry_run", "paths"])]
    list: bool,
    #[command(flatten)]
    common: Common,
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
    if args.list {
        return list(&args.common.choose(context, "revert", Target::Restore(None))?.timeline);
    }
    args.common.restore(context, "revert", args.undo.map_or(Target::Session, Target::Restore))
}

fn list(timeline: &Timeline) -> anyhow::Result<Exit> {
    let mut lines = Vec::new();
    for (number, row) in timeline.restores() {
        let what = match row.kind {
            RestoreKind::Phase => "phase",
            RestoreKind::Revert => "revert",
            RestoreKind::Redo => "redo",
        };
        let at = row
            .at
            .map(|at| chrono::DateTime::from_timestamp_nanos(at).with_timezone(&chrono::Local));
        let at = at.map(|at| at.format("%Y-%m-%d %H:%M").to_string()).unwrap_or_default();
        let journal = timeline.journal(number)?;
        let files =
            journal.files().map(|(path, it)| format!("{} ({})", report::name(&path), it.kind()));
        lines.push(format!("{number:<3} {at:<16}  {what:<6}  {}", text::short_list(files, 5)));
    }
    output::print(|out| lines.iter().try_for_each(|line| writeln!(out, "{line}")))?;
    text::tell(match lines.is_empty() {
        true => "it has not been reverted",
        false => "`gov revert --undo=N [-- PATH…]` puts back what entry N removed or overwrote",
    });
    Ok(Exit::OK)
}
