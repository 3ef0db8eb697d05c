//! `gov install` and `gov uninstall`.

use clap::builder::PossibleValuesParser;

use super::context::Context;
use super::{archive, output};
use crate::agents::{self, Agent};
use crate::exit::{self, Exit};
use crate::install::{self, Action, Report, Request};
use crate::text;

/// Add gov's hooks to your agents, so that they are governed without `gov run`
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  gov install\n  gov install claude --project --dry-run")]
pub struct Install {
    #[command(flatten)]
    args: Args,
}

/// Take away what `gov install` added
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  gov uninstall\n  gov uninstall claude --project")]
pub struct Uninstall {
    #[command(flatten)]
    args: Args,
}

#[derive(Debug, clap::Args)]
struct Args {
    /// The agents [default: each that is found]
    #[arg(value_name = "AGENT", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(agents::ALL.map(|agent| agent.info().name)))]
    agents: Vec<String>,
    /// In this workspace's settings, in place of your own
    #[arg(long)]
    project: bool,
    /// List the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

pub fn install(context: &Context, Install { args }: Install) -> anyhow::Result<Exit> {
    run(context, &args, Action::Install)
}

pub fn uninstall(context: &Context, Uninstall { args }: Uninstall) -> anyhow::Result<Exit> {
    run(context, &args, Action::Uninstall)
}

fn run(context: &Context, args: &Args, action: Action) -> anyhow::Result<Exit> {
    let chosen: Vec<&dyn Agent> = match args.agents.is_empty() {
        true => agents::ALL
            .into_iter()
            .filter(|it| action == Action::Uninstall || install::is_found(*it))
            .collect(),
        false => args.agents.iter().filter_map(|name| agents::named(name)).collect(),
    };
    anyhow::ensure!(
        !chosen.is_empty(),
        "no agent was found. Install one, or name it: gov install AGENT, where AGENT is {}",
        agents::listed(|info| info.name, "or")
    );
    let (store, workspace) = (context.store()?, &context.workspace()?);
    let request = Request { action, workspace, for_project: args.project, dry_run: args.dry_run };
    let (mut governed, mut has_failed, mut is_quiet) = (Vec::new(), false, true);
    for agent in chosen {
        let title = agent.info().title;
        let report = match install::apply(store, agent, request) {
            Ok(report) => report,
            Err(error) => {
                text::tell(format_args!("{title}: {error:#}"));
                has_failed = true;
                continue;
            }
        };
        print(title, &report, request)?;
        is_quiet &= report.changes.is_empty() && report.remarks.is_empty();
        has_failed |= !report.obstacles.is_empty();
        governed.extend(report.obstacles.is_empty().then_some(title));
    }
    let closing = match action {
        Action::Uninstall => (is_quiet && !has_failed).then(|| "Nothing is installed".into()),
        Action::Install if args.dry_run || governed.is_empty() => None,
        Action::Install => {
            let whose =
                if has_failed { format!(" of {}", governed.join(", ")) } else { String::new() };
            Some(format!(
                "New conversations{whose} are now governed. Type `gov: status` in one to see that."
            ))
        }
    };
    if action == Action::Install
        && !args.dry_run
        && let Err(error) = archive::update(context)
    {
        text::tell(format_args!("the history is not archived: {error:#}"));
    }
    output::print(|out| closing.iter().try_for_each(|line| writeln!(out, "{line}")))?;
    Ok(Exit::Status(if has_failed { exit::FAILED } else { exit::OK }))
}

fn print(title: &str, report: &Report, request: Request<'_>) -> anyhow::Result<()> {
    let mut lines = Vec::new();
    if report.changes.is_empty() && request.action == Action::Install {
        lines.push("already installed".to_owned());
    }
    for (path, is_removed) in &report.changes {
        let verb = match (request.dry_run, is_removed) {
            (false, false) => "wrote",
            (false, true) => "removed",
            (true, false) => "would write",
            (true, true) => "would remove",
        };
        lines.push(format!("{verb} {}", path.display()));
    }
    lines.extend(report.backups.iter().map(|copy| format!("kept a copy in {}", copy.display())));
    output::print(|out| {
        lines.iter().try_for_each(|line| writeln!(out, "{title}: {}", text::line(line)))
    })?;
    for remark in &report.remarks {
        text::tell(format_args!("{title}: {remark}"));
    }
    for obstacle in &report.obstacles {
        text::tell(format_args!("{title} is not governed: {obstacle}"));
    }
    Ok(())
}
