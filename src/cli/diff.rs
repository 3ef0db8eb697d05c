//! `gov diff`.

use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};

use super::output;
use crate::checkpoint::{Direction, changes_to_list};
use crate::exit::Exit;
use crate::ledger::Store;
use crate::phases::{find, revert};
use crate::text;

/// Show what the execution phase changed
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  gov diff\n  gov diff --names\n  gov diff > fix.patch")]
pub struct Args {
    /// A session id or the start of one [default: the latest with a checkpoint in this workspace]
    session: Option<String>,
    /// Only name the files, and say what happened to each
    #[arg(long, visible_alias = "name-status")]
    names: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let (_, checkpoint) = find::checkpoint(&Store::locate()?, args.session.as_deref())?;
    let effects = checkpoint.effects()?;
    if args.names {
        output::print(|out| {
            let mut changes = changes_to_list(&effects.changes).into_iter();
            changes.try_for_each(|change| writeln!(out, "{:<8} {}", change.verb(), change.path))
        })?;
    } else if std::io::stdout().is_terminal() {
        checkpoint.patches(&effects.changes, |patch| output::print(|out| colour(out, patch)))?;
    } else {
        checkpoint
            .patches(&effects.changes, |patch| output::print_data(|out| out.write_all(patch)))?;
    }
    if !checkpoint.is_finished() {
        text::tell("the phase has not ended, so this is all that has changed since its checkpoint");
    } else if effects.changes.is_empty() {
        text::tell("the phase changed no file");
    } else if checkpoint.latest_restore() == Some((Direction::Revert, true)) {
        text::tell("these changes have been reverted");
    }
    revert::warn_irreversible(&effects);
    Ok(Exit::OK)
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
