//! `gov check`.

use std::io::Write;
use std::path::Path;

use super::context::Context;
use super::output;
use super::which::{Needs, Which};
use crate::config::path_variable;
use crate::exit::Exit;
use crate::history::{self, Inputs, Options, Session, Window};
use crate::ledger::origin;
use crate::rule::record::Header;
use crate::rule::step::Time;
use crate::stats::check::{Check, Remark, SessionCheck};
use crate::{report, storage, text};

/// Fail if a session had a planning loop, was stopped, or failed its verifying
///
/// Exits with 0 if none did, 1 if one did, and 2 if there is nothing to judge or a session was ungoverned,
/// unfinished or damaged. A stall that stopped nothing is a warning unless --max-stalls is given.
/// In a CI job, naming no session means every session of that job.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gov check
  gov check --require-tests
  gov check --max-loops 1 --format junit > gov.xml
  gov check ledgers/")]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// How many loops to tolerate, in all the sessions together
    #[arg(long, value_name = "N", default_value_t = 0)]
    max_loops: u64,
    /// Fail on more stalls than this, in all the sessions together [default: only warn]
    #[arg(long, value_name = "N")]
    max_stalls: Option<u64>,
    /// Also fail unless tests passed after the last change of code
    #[arg(long)]
    require_tests: bool,
    /// [default: github in a GitHub job, else text]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// Text, with annotations and a job summary
    Github,
    /// JUnit XML, for GitLab and others
    Junit,
}

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let in_github = std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
    let usual = if in_github { Format::Github } else { Format::Text };
    let format = args.format.unwrap_or(if args.json { Format::Json } else { usual });
    let selection = context.aggregator().and_then(|aggregator| {
        let check =
            |session: Session| aggregator.breakdown(&session.ledger, session.replayed).check();
        let needs = Needs { summaries: true, ci_job: true, ..Needs::default() };
        let mut selection = args.which.select(context, needs, check)?;
        if args.which.is_unnamed() && origin::ci_job().is_some() {
            let first = selection.sessions.first().map_or(context.now, |it| it.started_at);
            let mut others = ungoverned(context, first, check)?;
            others.retain(|other| selection.sessions.iter().all(|it| it.session != other.session));
            selection.sessions.extend(others);
        }
        if args.require_tests {
            selection.sessions.iter_mut().for_each(SessionCheck::require_tests);
        }
        Ok(selection)
    });
    let is_latest = args.which.is_unnamed() && selection.as_ref().is_ok_and(|it| !it.many);
    let check = match (selection, format) {
        (Ok(selection), _) => {
            Check::new(selection.sessions, selection.problems, args.max_loops, args.max_stalls)
        }
        (Err(error), Format::Text) => return Err(error),
        // A CI system shows only what is in the format that it reads.
        (Err(error), _) => {
            Check::new(Vec::new(), vec![format!("{error:#}")], args.max_loops, args.max_stalls)
        }
    };
    if let Some(session) = check.sessions.first().filter(|_| is_latest) {
        let chosen = report::check::chosen(session, context.now);
        match format {
            Format::Text | Format::Github => output::print(|out| writeln!(out, "{chosen}"))?,
            Format::Json | Format::Junit => text::tell(chosen),
        }
    }
    match format {
        Format::Text => output::print(|out| report::check::text(out, &check))?,
        Format::Json => output::print_data(|out| report::json::document(out, &check))?,
        Format::Junit => output::print_data(|out| report::junit::write(out, &check))?,
        Format::Github => {
            add_job_summary(&check);
            output::print(|out| {
                report::check::text(out, &check)?;
                report::github::annotations(out, &check)
            })?;
        }
    }
    if !check.passed && matches!(format, Format::Json | Format::Junit) {
        // Stdout is most likely a file, and a job's log should say why it failed.
        text::tell(report::check::brief(&check));
    }
    Ok(Exit::Status(check.exit_status))
}

/// The agents that worked in this job's workspace with no `gov`, judged from their transcripts.
/// `first` is when the job's first governed session began.
fn ungoverned(
    context: &Context,
    first: Time,
    check: impl Fn(Session) -> SessionCheck + Sync,
) -> anyhow::Result<Vec<SessionCheck>> {
    let (workspace, store, job) = (context.workspace()?, context.store()?, origin::ci_job());
    let is_here = |header: &Header| {
        header.workspace.as_deref().is_some_and(|it| Path::new(it).starts_with(&workspace))
    };
    let (stored, _) = store.list()?;
    let of_other_jobs = stored.iter().filter(|it| it.header.ci != job && is_here(&it.header));
    let ends = of_other_jobs.filter_map(|it| storage::modified(&it.path));
    let start = ends.map(Time::from).chain(origin::job_start(&workspace)).max();
    let since = start.map_or(Window::ALWAYS.since, |start| start.min(first));
    // With every ledger, no governed conversation is taken for an ungoverned one.
    let inputs = Inputs { paths: store.paths()?, history: true, ..Inputs::default() };
    let options = Options {
        settings: context.settings()?,
        window: Window { since, ..Window::ALWAYS },
        describes: true,
        titles: false,
        archiver: None,
        progress: &|_, _| {},
    };
    let loaded = history::load(&inputs, options, |session| {
        let is_wanted = session.replayed && is_here(&session.ledger.header);
        let mut judged = is_wanted.then(|| check(session)).filter(|it| it.steps > 0)?;
        let message = "it ran in this job without gov, and is judged from its transcript".into();
        judged.warnings.push(Remark { code: "NOT_GOVERNED", message });
        Some(judged)
    });
    Ok(loaded.sessions.into_iter().flatten().collect())
}

/// The result does not depend on the summary, so a failure to write it is only a warning.
fn add_job_summary(check: &Check) {
    let Some(path) = path_variable("GITHUB_STEP_SUMMARY") else { return };
    let file = std::fs::OpenOptions::new().create(true).append(true).open(&path);
    let summary = report::github::job_summary(check);
    if let Err(error) = file.and_then(|mut file| file.write_all(summary.as_bytes())) {
        text::tell(format_args!("cannot write the job summary to {}: {error}", path.display()));
    }
}
