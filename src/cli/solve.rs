//! `gov solve`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::value_parser;

use super::budget_flags::{self, BudgetFlags};
use super::context::Context;
use super::output;
use super::phase_flags::words;
use crate::exit::Exit;
use crate::playbook::{self, Limits, PlaybookRunner, Waves};
use crate::run::{self, Approve, Mode};
use crate::{report, text};

/// Plan and run a playbook in two phases
///
/// Read-only actions learn the facts. From those gov computes a shortest plan, has it approved, and runs it
/// in parallel waves. It ends with 120 if an action or a check of its work fails or no plan exists, and
/// with 122 if not approved.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The playbook, a TOML file
    playbook: PathBuf,
    /// Who approves the plan
    #[arg(long, value_name = "HOW", ignore_case = true, default_value = "ask")]
    approve: Approve,
    /// Judge the result with this shell command
    #[arg(long, value_name = "CMD", value_parser = words)]
    verify: Option<String>,
    /// Revert without asking if an action or --verify fails
    #[arg(long)]
    revert_on_fail: bool,
    /// Take this session's facts and plan, if the playbook and the workspace are as they were
    #[arg(long, value_name = "SESSION", value_parser = words)]
    reuse: Option<String>,
    /// How many actions may run at once
    #[arg(long, short, value_name = "N", default_value_t = 4, value_parser = value_parser!(u16).range(1..=256))]
    jobs: u16,
    /// Gather, then only print the plan
    #[arg(long)]
    dry_run: bool,
    /// Print the waves of both phases as JSON
    #[arg(long)]
    json: bool,
    /// Write the second phase into this folder as domain.pddl, problem.pddl and plan.txt
    #[arg(long, value_name = "DIR")]
    pddl: Option<PathBuf>,
    /// Have AGENT, read-only, turn this sentence into the goals
    #[arg(long, value_name = "TEXT", requires = "command", value_parser = words)]
    task: Option<String>,
    /// How often gathering may plan again with new facts
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    max_rounds: u32,
    /// Millions of steps that the planner may take to find a plan, and again to prove it shortest
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    search_limit: u32,
    #[command(flatten)]
    budget: BudgetFlags,
    /// The agent for --task, with its flags and no prompt
    #[arg(last = true, value_name = "AGENT", requires = "task")]
    command: Vec<OsString>,
}

const EXAMPLES: &str = "\
Examples:
  gov solve playbook.toml --dry-run
  gov solve playbook.toml --approve yes --revert-on-fail --jobs 8
  gov solve playbook.toml --task \"Fix the login bug\" -- claude -p";

#[derive(serde::Serialize)]
struct JsonOutput<'a> {
    #[serde(flatten)]
    waves: Waves,
    session: &'a str,
}

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let Args { approve, verify, revert_on_fail, reuse, task, pddl, mut command, .. } = args;
    if command.is_empty() {
        command.push(args.playbook.clone().into());
    }
    let (setup, quiet) = (args.budget.setup(context, command)?, args.budget.quiet);
    let settings = setup.settings.clone();
    let limits =
        Limits { rounds: args.max_rounds, search: u64::from(args.search_limit) * 1_000_000 };
    let options = playbook::Options { jobs: args.jobs.into(), limits, task, pddl, quiet };
    let mut work = PlaybookRunner::new(&args.playbook, &setup, options)?;

    let mode = if args.dry_run { Mode::Gather } else { Mode::Both };
    let options =
        run::Options { mode, approve, verify, revert_on_fail, reuse, quiet, ..Default::default() };
    let finished = run::start(setup, options, &mut work)?;
    budget_flags::summarise(&finished.ledger, &settings, quiet);
    if args.json {
        let json = JsonOutput { waves: work.waves(), session: &finished.ledger.header.session };
        output::print_data(|out| report::json::lines(out, [json]))?;
    } else if args.dry_run {
        output::print(|out| out.write_all(text::logged(work.findings()).as_bytes()))?;
    }
    Ok(finished.exit)
}
