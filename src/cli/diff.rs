//! `gov diff`.

use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};

use super::context::Context;
use super::{output, undo};
use crate::exit::Exit;
use crate::session::undo::choice::{self, Chosen};
use crate::session::undo::report;
use crate::text;
use crate::workspace::{Binary, Timeline, TurnChanges};

/// Show what a session changed, or one of its turns
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  gov diff\n  gov diff --turn 3 --stat\n  gov diff > fix.patch")]
pub struct Args {
    /// A session id or the start of one [default: the latest that changed files in this workspace]
    session: Option<String>,
    /// Only this turn, as `gov show` numbers it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    turn: Option<u32>,
    /// Only name the files, with the number of lines added and removed
    #[arg(long, conflicts_with = "names")]
    stat: bool,
    /// Only name the files, and say what happened to each
    #[arg(long, visible_alias = "name-status")]
    names: bool,
}

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let (store, workspace, current) =
        (context.store()?, context.workspace()?, std::env::current_dir()?);
    let chosen = match &args.session {
        Some(id) => choice::named(store, id, &current)?,
        None => choice::latest_changed(store, &workspace, &current)?,
    };
    text::tell(chosen.describe(&workspace));
    let Chosen { session, timeline } = chosen;
    args.turn.iter().try_for_each(|turn| undo::ensure_turn(&session, *turn))?;
    let changes = changes(&timeline, args.turn)?;
    if args.stat {
        output::print(|out| {
            report::stat(&changes, usize::MAX).iter().try_for_each(|it| writeln!(out, "{it}"))
        })?;
    } else if args.names {
        output::print(|out| {
            changes
                .files
                .iter()
                .try_for_each(|it| writeln!(out, "{:<8} {}", it.change, report::name(&it.path)))
        })?;
    } else {
        print_patch(&changes)?;
    }
    let moved =
        text::short_list(changes.parts.iter().flat_map(|part| part.effects.moved_in()), 100);
    if !moved.is_empty() {
        text::tell(format_args!("moved, with no earlier copy: {moved}"));
    } else if changes.files.is_empty() && !changes.is_partial {
        text::tell("no file was changed");
    }
    if changes.is_undone {
        text::tell("these changes have been reverted");
    }
    report::limits(&changes.parts, changes.is_partial && !args.stat)
        .into_iter()
        .for_each(text::tell);
    Ok(Exit::OK)
}

/// Of a session: the turns that are in place, or else those that were taken back last.
fn changes(timeline: &Timeline, turn: Option<u32>) -> anyhow::Result<TurnChanges> {
    if let Some(turn) = turn {
        return TurnChanges::of(timeline, &timeline.spans_of_turn(turn));
    }
    let mut spans = timeline.in_place(&timeline.spans_of_session())?;
    if let (true, Some((_, last))) = (spans.is_empty(), timeline.restores().next_back()) {
        spans = timeline.spans().iter().filter(|span| last.spans.contains(&span.number)).collect();
    }
    TurnChanges::of(timeline, &spans)
}

fn print_patch(changes: &TurnChanges) -> anyhow::Result<()> {
    anyhow::ensure!(
        !changes.is_expired,
        "a snapshot has expired. --names lists the files, and --turn shows a later turn"
    );
    let missing = if std::io::stdout().is_terminal() {
        changes.patches(Binary::Name, |patch| output::print(|out| colour(out, patch)))?
    } else {
        changes.patches(Binary::Contents, |patch| output::print_data(|out| out.write_all(patch)))?
    };
    if !missing.is_empty() {
        text::tell(format_args!("a patch cannot carry: {}", text::short_list(missing, 100)));
    }
    let private =
        changes.files.iter().filter(|it| it.is_undoable && (it.is_ignored || it.is_outside));
    let private = text::short_list(
        private.map(|it| format!("{} ({})", report::name(&it.path), it.change)),
        100,
    );
    if !private.is_empty() {
        text::tell(format_args!("ignored or outside the workspace, so not shown: {private}"));
    }
    let contested =
        changes.parts.iter().flat_map(|part| &part.effects.contested).map(|it| &it.path);
    let contested = text::short_list(contested, 20);
    if !contested.is_empty() {
        text::tell(format_args!("someone else may have changed these too: {contested}"));
    }
    Ok(())
}

fn colour(out: &mut dyn Write, patch: &[u8]) -> std::io::Result<()> {
    let mut in_hunks = false;
    for line in String::from_utf8_lossy(patch).lines() {
        in_hunks = line.starts_with('@') || in_hunks && !line.starts_with("diff ");
        let style = match line.chars().next() {
            _ if !in_hunks => Style::new().bold(),
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            Some('@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        writeln!(out, "{style}{}{style:#}", text::block(line))?;
    }
    Ok(())
}
