//! `gov diff`.

use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};

use super::context::Context;
use super::output;
use crate::exit::Exit;
use crate::run::{find, revert};
use crate::text;
use crate::workspace::{Binary, Checkpoint, Effects, changes_to_list};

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

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let store = context.store()?;
    let (session, mut checkpoint) = find::checkpoint(store, args.session.as_deref())?;
    if !checkpoint.is_finished() {
        checkpoint.locate(&std::env::current_dir()?)?;
    }
    text::tell(format_args!(
        "session {}, in {}",
        session.header.session,
        checkpoint.root().display()
    ));
    if args.session.is_none()
        && let Some(later) =
            find::later_session(store, &session, Some(&checkpoint), &context.workspace()?)?
    {
        text::tell(format_args!(
            "a later session, {later}, has run in this workspace with no checkpoint"
        ));
    }
    let effects = checkpoint.effects()?;
    if args.names {
        output::print(|out| {
            let mut changes = changes_to_list(&effects.changes).into_iter();
            changes.try_for_each(|change| writeln!(out, "{:<8} {}", change.verb(), change.path))
        })?;
    } else {
        print_patch(&checkpoint, &effects)?;
    }
    let moved = text::short_list(effects.moved_in(), 100);
    if !moved.is_empty() {
        text::tell(format_args!(
            "moved by the phase, with no earlier copy in the checkpoint: {moved}"
        ));
    }
    if !checkpoint.is_finished() {
        text::tell("the phase has not ended, so this is all that has changed since its checkpoint");
    } else if !effects.changed_files() {
        text::tell("the phase changed no file");
    } else if checkpoint.is_reverted() {
        text::tell("these changes have been reverted");
    }
    revert::warn_irreversible(&effects);
    Ok(Exit::OK)
}

fn print_patch(checkpoint: &Checkpoint, effects: &Effects) -> anyhow::Result<()> {
    let missing = if std::io::stdout().is_terminal() {
        checkpoint
            .patches(effects, Binary::Name, |patch| output::print(|out| colour(out, patch)))?
    } else {
        let print = |patch: &[u8]| output::print_data(|out| out.write_all(patch));
        checkpoint.patches(effects, Binary::Contents, print)?
    };
    if !missing.is_empty() {
        text::tell(format_args!("a patch cannot carry: {}", text::short_list(missing, 100)));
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
