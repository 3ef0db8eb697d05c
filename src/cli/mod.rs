//! Flags and exit statuses. Each command has a file with its `Args` and its `run`.

mod approve;
mod archive;
mod budget_flags;
mod check;
mod classify;
mod completions;
mod context;
mod date;
mod destination;
mod diff;
mod doctor;
mod export;
mod help;
mod hook;
mod install;
mod log;
mod man;
mod output;
mod phase_flags;
mod prune;
mod reference;
mod report;
mod revert;
mod run;
mod schema;
mod sealed;
mod sessions;
mod show;
mod solve;
mod stats;
mod status;
mod statusline;
mod step;
mod undo;
mod verify;
mod watch;
mod which;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use self::context::Context;
use crate::exit::{self, BadInput, Exit};
use crate::process;
use crate::run::{shim, watchdog};
use crate::text;

/// Govern coding agents: stop their loops, undo their turns, and see what they did and what it cost.
#[derive(Debug, Parser)]
#[command(name = "gov", version, max_term_width = HELP_COLUMNS, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const HELP_COLUMNS: usize = 100;

const EXAMPLES: &str = "\
Terms:
  session  One run of an agent, or one conversation in its transcripts
  turn     A prompt, and all that the agent does until it stops
  step     One tool call. It is an execution if it writes a file or runs something
  loop     More plan updates than allowed (2) with no execution between them
  stall    Calls, or turns that no person started, that go on with nothing new
  cycle    A plan update followed by an execution
  actor    A conversation, subagent or worker. Each has its own count
  ledger   The file in which gov records a session

Examples:
  gov install
  gov undo --dry-run
  gov stats --history --since 7d --why
  gov run -- claude -p \"Fix the login bug\"
  gov help run";

#[derive(Debug, clap::Subcommand)]
enum Command {
    Install(install::Install),
    Uninstall(install::Uninstall),
    Run(run::Args),
    Step(step::Args),
    Status(status::Args),
    Watch(watch::Args),
    Statusline(statusline::Args),
    Classify(classify::Args),
    Stats(stats::Args),
    Sessions(sessions::Args),
    Log(log::Args),
    Check(check::Args),
    Report(report::Args),
    Export(export::Args),
    Try(sealed::Args),
    Show(show::Args),
    Approve(approve::Args),
    Diff(diff::Args),
    Undo(undo::Args),
    Redo(undo::RedoArgs),
    Revert(revert::Args),
    Verify(verify::Args),
    Solve(solve::Args),
    Doctor(doctor::Args),
    Archive(archive::Args),
    Prune(prune::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    fn run(self, context: &Context) -> anyhow::Result<Exit> {
        match self {
            Self::Install(args) => install::install(context, args),
            Self::Uninstall(args) => install::uninstall(context, args),
            Self::Statusline(args) => statusline::run(context, args),
            Self::Run(args) => run::run(context, args),
            Self::Step(args) => step::run(args),
            Self::Status(args) => status::run(context, args),
            Self::Watch(args) => watch::run(context, args),
            Self::Classify(args) => classify::run(context, args),
            Self::Stats(args) => stats::run(context, args),
            Self::Sessions(args) => sessions::run(context, args),
            Self::Log(args) => log::run(context, args),
            Self::Check(args) => check::run(context, args),
            Self::Report(args) => report::run(context, args),
            Self::Export(args) => export::run(context, args),
            Self::Try(args) => sealed::run(context, args),
            Self::Show(args) => show::run(context, args),
            Self::Approve(args) => approve::run(context, args),
            Self::Diff(args) => diff::run(context, args),
            Self::Undo(args) => undo::run(context, args),
            Self::Redo(args) => undo::redo(context, args),
            Self::Revert(args) => revert::run(context, args),
            Self::Verify(args) => verify::run(context, args),
            Self::Solve(args) => solve::run(context, args),
            Self::Doctor(args) => doctor::run(context, args),
            Self::Archive(args) => archive::run(context, args),
            Self::Prune(args) => prune::run(context, args),
            Self::Schema(args) => schema::run(args),
            Self::Completions(args) => completions::run(args, Cli::command()),
            Self::Man(args) => man::run(args, Cli::command()),
        }
    }
}

pub fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    if let Some(status) = shim::run(&args) {
        return status.into();
    }
    let name = args.get(1).and_then(|name| name.to_str()).unwrap_or_default();
    match (name, args.get(2)) {
        ("hook", _) => drop(std::panic::catch_unwind(|| hook::run(&args[2..]))),
        (watchdog::COMMAND, Some(folder)) => watchdog::watch(folder.as_ref()),
        _ if args.len() == 1 && std::io::stdout().is_terminal() => return bare(),
        _ => return command(name, &args),
    }
    ExitCode::SUCCESS
}

/// A person who types only `gov` is shown who needs them.
fn bare() -> ExitCode {
    let status = command("status", &["gov", "status", "--all"].map(OsString::from));
    text::tell("`gov watch` keeps this list up to date, and `gov --help` lists the commands");
    status
}

fn command(name: &str, args: &[OsString]) -> ExitCode {
    start_tracing();
    let exit = match parse(name, args) {
        Ok(cli) => cli.command.run(&Context::new()).unwrap_or_else(|error| {
            text::tell(format_args!("{error:#}"));
            Exit::Status(failure_status(name, error.is::<BadInput>()))
        }),
        Err(error) => {
            let _ = error.print();
            Exit::Status(if error.use_stderr() { failure_status(name, true) } else { exit::OK })
        }
    };
    if let Exit::Signal(signal) = exit {
        process::die_by(signal);
    }
    ExitCode::from(exit.code() as u8)
}

fn parse(name: &str, args: &[OsString]) -> Result<Cli, clap::Error> {
    let mut gov = Cli::command();
    if gov.find_subcommand(name).is_none() {
        gov = help::grouped(gov, HELP_COLUMNS);
    }
    Cli::from_arg_matches(&gov.try_get_matches_from(args)?)
}

fn failure_status(command: &str, bad_input: bool) -> u8 {
    match command {
        // These pass on their child's status, with which 1 and 2 would clash.
        "run" | "approve" | "solve" | "try" => exit::GOV_FAILED,
        // For `check`, 1 means a loop and nothing else.
        "check" | "step" => exit::BAD_INPUT,
        _ if bad_input => exit::BAD_INPUT,
        _ => exit::FAILED,
    }
}

fn start_tracing() {
    use tracing_subscriber::prelude::*;
    let Ok(filter) = std::env::var("GOV_LOG") else { return };
    match filter.parse::<tracing_subscriber::filter::Targets>() {
        Ok(targets) => {
            let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
            tracing_subscriber::registry().with(layer).with(targets).init();
        }
        Err(error) => text::tell(format_args!("GOV_LOG is ignored: {error}. Try GOV_LOG=debug")),
    }
}
