//! `gov log`.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::anyhow;

use super::context::Context;
use super::output;
use super::which::{Needs, Which};
use crate::exit::{BadInput, Exit};
use crate::ledger::{Follower, Ledger, Listed};
use crate::report;
use crate::rule::record::StepNumber;
use crate::stats::{Aggregator, Row};

/// List every step, with its kind, reason and verdict
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gov log
  gov log --follow
  gov log --all --json | jq 'select(.verdict != \"allowed\")'")]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    /// Go on printing the steps of a running session until it ends
    #[arg(long, short, conflicts_with_all = ["all", "history", "until"])]
    follow: bool,
}

const POLL: Duration = Duration::from_millis(100);

pub fn run(context: &Context, Args { which, json, follow }: Args) -> anyhow::Result<Exit> {
    let aggregator = super::stats::aggregator(context, &which)?;
    let selection =
        which.select(context, Needs { summaries: true, ..Needs::default() }, |session| {
            let breakdown = aggregator.breakdown(&session.ledger, session.replayed);
            let mut text = Vec::new();
            if !json {
                report::log::heading(&mut text, &breakdown)?;
            }
            let follows = follow && session.ledger.alive;
            write(&mut text, breakdown.rows(), json, follows)?;
            let last = breakdown.steps.last().map_or(0, |timed| timed.step.step);
            io::Result::Ok((text, follows.then(|| (session.path.clone(), last))))
        })?;
    if follow && selection.sessions.len() > 1 {
        return Err(BadInput::wrap(anyhow!("--follow takes one session. Name just one")));
    }
    let exit = selection.tell_problems();
    print(json, |out| {
        for (index, session) in selection.sessions.into_iter().enumerate() {
            let (text, running) = session?;
            if index > 0 && !json {
                writeln!(out)?;
            }
            out.write_all(&text)?;
            if let Some((path, last)) = running {
                follow_ledger(out, &aggregator, &path, last, json)?;
            }
        }
        Ok(())
    })?;
    Ok(exit)
}

fn print(json: bool, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    if json { output::print_data(write) } else { output::print(write) }
}

/// A step of a session that is followed may not be over, so its time is not known.
fn write<'a>(
    out: &mut impl Write,
    rows: impl Iterator<Item = Row<'a>>,
    json: bool,
    follows: bool,
) -> io::Result<()> {
    let mut rows = rows.map(|row| Row { seconds: row.seconds.filter(|_| !follows), ..row });
    match json {
        true => report::json::lines(out, rows),
        false => rows.try_for_each(|row| report::log::step(out, &row)),
    }
}

fn follow_ledger(
    mut out: &mut dyn Write,
    aggregator: &Aggregator,
    path: &Path,
    mut last: StepNumber,
    json: bool,
) -> io::Result<()> {
    let header = Ledger::read_header(path).map_err(io::Error::other)?;
    let (mut follower, mut pause) = (Follower::new(Listed { path: path.into(), header }), POLL);
    loop {
        out.flush()?;
        std::thread::sleep(pause);
        let began = Instant::now();
        if follower.refresh().map_err(io::Error::other)? {
            let breakdown = aggregator.breakdown(&follower.ledger, false);
            write(&mut out, breakdown.rows().filter(|row| row.step > last), json, true)?;
            last = breakdown.steps.last().map_or(last, |timed| timed.step.step);
        }
        if !follower.ledger.alive {
            return Ok(());
        }
        // A very long ledger is added up less often, so that watching a run does not slow it.
        pause = POLL.max(began.elapsed() * 10);
    }
}
