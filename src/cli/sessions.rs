//! `gov sessions`.

use std::cmp::Reverse;

use super::context::Context;
use super::output;
use super::which::{self, Needs, Which};
use crate::exit::Exit;
use crate::history::Titles;
use crate::history::worktrees::Project;
use crate::stats::SCHEMA;
use crate::stats::entries::{SessionEntry, SessionList};
use crate::{agents, report};

/// List sessions, with their titles, cost and how to resume them
///
/// With no WHICH it lists every session of this repository and its worktrees, governed or not.
#[derive(Debug, clap::Args)]
#[command(mut_arg("names", |names| names.help(which::NAMES)))]
#[command(after_help = "\
Examples:
  gov sessions
  gov sessions --history --since 7d --sort cost --limit 10
  gov sessions --search login --json")]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// What to put first
    #[arg(long, value_name = "KEY", default_value = "date", ignore_case = true)]
    sort: Sort,
    /// List only the first N
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Only those whose title, id, agent, workspace or branch has this text, in any letter case
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Print JSON, as `gov schema sessions` describes it
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Sort {
    /// The dearest
    Cost,
    /// The most working time
    Time,
    /// The latest
    Date,
    /// The most loops, then the most stalls
    Loops,
}

pub fn run(
    context: &Context,
    Args { mut which, sort, limit, search, json }: Args,
) -> anyhow::Result<Exit> {
    let aggregator = super::stats::aggregator(context, &which)?;
    // Only its content tells a transcript's workspace, so all are read.
    let here = which.widen_to_history().then(|| context.workspace()).transpose()?;
    let here = here.as_deref().map(Project::of);
    let mut selection =
        which.select(context, Needs { titles: true, ..Needs::default() }, |session| {
            let is_wanted = here.as_ref().is_none_or(|here| here.has(&session.ledger.header));
            is_wanted.then(|| aggregator.breakdown(&session.ledger, session.replayed).entry())
        })?;
    let sessions = std::mem::take(&mut selection.sessions).into_iter().flatten().rev();
    let mut sessions: Vec<_> = sessions.map(|it| described(it, &selection.titles)).collect();
    if let Some(text) = search.map(|text| text.trim().to_lowercase()) {
        sessions.retain(|it| {
            let names = [&it.title, &it.conversation, &it.agent, &it.workspace, &it.branch];
            let mut names = names.into_iter().flatten().chain(&it.branches).chain([&it.session]);
            names.any(|name| name.to_lowercase().contains(&text))
        });
    }
    let cost = |it: &SessionEntry| it.cost_usd.unwrap_or(-1.0);
    match sort {
        Sort::Cost => sessions.sort_by(|a, b| cost(b).total_cmp(&cost(a))),
        Sort::Time => sessions.sort_by(|a, b| b.working_seconds.total_cmp(&a.working_seconds)),
        Sort::Date => {}
        Sort::Loops => sessions.sort_by_key(|it| Reverse((it.loops, it.stalls))),
    }
    let more = sessions.drain(limit.unwrap_or(usize::MAX).min(sessions.len())..).count();
    let list = SessionList { schema: SCHEMA, sessions };
    match json {
        true => output::print_data(|out| report::json::document(out, &list))?,
        false => output::print(|out| report::sessions::text(out, &list.sessions, more))?,
    }
    Ok(selection.tell_problems())
}

/// Adds the title and the command that resumes it, if the agent still has its record.
fn described(mut entry: SessionEntry, titles: &Titles) -> SessionEntry {
    if let Some((id, title)) = entry.conversation.as_ref().and_then(|id| titles.get_key_value(id)) {
        let agent = entry.agent.as_deref().and_then(agents::named);
        // An id from a file must not become a flag or a second command.
        let id = shlex::try_quote(id).ok().filter(|_| !id.starts_with('-'));
        entry.resume = agent.zip(id).map(|(agent, id)| format!("{} {id}", agent.info().resume));
        entry.title = title.clone();
    }
    entry
}
