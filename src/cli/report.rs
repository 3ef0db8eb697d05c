//! `gov report`.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::anyhow;

use super::context::Context;
use super::destination;
use super::which::{Needs, Which};
use crate::exit::{BadInput, Exit};
use crate::report::html::{self, SessionSummary};
use crate::text;

/// Write one self-contained HTML page
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gov report -o session.html
  gov report --history --since 30d -o month.html")]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// The file to write, or - for stdout
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Show the sessions' titles, which tell what was asked of the agents
    #[arg(long)]
    titles: bool,
}

pub fn run(context: &Context, Args { which, output, titles }: Args) -> anyhow::Result<Exit> {
    let aggregator = super::stats::aggregator(context, &which)?;
    // Only one session is kept whole, in case it turns out to be the only one.
    let first = OnceLock::new();
    let selection = which.select(
        context,
        Needs { summaries: true, titles, ..Needs::default() },
        |session| {
            let summary = {
                let breakdown = aggregator.breakdown(&session.ledger, session.replayed);
                let contexts = breakdown.contexts(&session.earlier);
                SessionSummary::of(&breakdown, &contexts, breakdown.why(&session, &contexts))
            };
            let path = session.path.clone();
            let _ = first.set(session);
            (path, summary)
        },
    )?;
    let (exit, unread) = (selection.tell_problems(), selection.problems.len() as u64);
    let (sources, mut summaries): (Vec<_>, Vec<_>) = selection.sessions.into_iter().unzip();
    for summary in &mut summaries {
        summary.title =
            summary.conversation.as_ref().and_then(|id| selection.titles.get(id)?.clone());
    }
    let count = summaries.len();
    let page = match first.get() {
        Some(session) if count == 1 => {
            let breakdown = aggregator.breakdown(&session.ledger, session.replayed);
            html::session(&summaries[0], &breakdown, &breakdown.contexts(&session.earlier), unread)
        }
        Some(_) => html::overview(summaries, unread),
        None => {
            let error = anyhow!("there is no session to report. Try --history, or other dates");
            return Err(BadInput::wrap(error));
        }
    };
    let sources = sources.iter().map(PathBuf::as_path);
    destination::write(&output, sources, |out| out.write_all(page.as_bytes()))?;
    if output != *"-" {
        text::tell(format_args!("wrote {} to {}", text::count(count, "session"), output.display()));
    }
    Ok(exit)
}
