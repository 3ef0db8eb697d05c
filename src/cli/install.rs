//! `gov install` and `gov uninstall`.

use clap::builder::PossibleValuesParser;

use super::context::Context;
use super::output;
use crate::agents::{self, Agent};
use crate::exit::{self, Exit};
use crate::install::{self, Action};
use crate::text;

/// Add gov's hooks to your agents for good, so that they are governed without `gov run`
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
    let project = args.project.then(|| context.workspace()).transpose()?;
    let (mut lines, mut status) = (Vec::new(), exit::OK);
    for agent in chosen {
        let title = agent.info().title;
        match install::apply(agent, project.as_deref(), action, args.dry_run) {
            Err(error) => {
                text::tell(format_args!("{title}: {error:#}"));
                status = exit::FAILED;
            }
            Ok(report) => {
                if report.changes.is_empty() && action == Action::Install {
                    lines.push(format!("{title}: already installed"));
                }
                for (path, is_removed) in report.changes {
                    let verb = [["wrote", "removed"], ["would write", "would remove"]]
                        [usize::from(args.dry_run)];
                    lines.push(format!(
                        "{title}: {} {}",
                        verb[usize::from(is_removed)],
                        path.display()
                    ));
                }
                report
                    .remarks
                    .iter()
                    .for_each(|remark| text::tell(format_args!("{title}: {remark}")));
            }
        }
    }
    match action {
        Action::Uninstall if lines.is_empty() && status == exit::OK => {
            lines.push("Nothing is installed".into())
        }
        Action::Install if !args.dry_run && !lines.is_empty() => {
            lines.push(
                "New conversations are now governed. Type `gov: status` in one to see that.".into(),
            );
        }
        _ => {}
    }
    output::print(|out| lines.iter().try_for_each(|line| writeln!(out, "{}", text::line(line))))?;
    Ok(Exit::Status(status))
}
