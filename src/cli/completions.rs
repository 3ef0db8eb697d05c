//! `gov completions`.

use clap::CommandFactory;

use super::{Cli, output};
use crate::exit::Exit;

/// Print a completion script for a shell
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

const EXAMPLES: &str = "\
Examples:
  gov completions bash > ~/.local/share/bash-completion/completions/gov
  gov completions fish > ~/.config/fish/completions/gov.fish";

pub fn run(args: Args) -> anyhow::Result<Exit> {
    // Into memory first, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "gov", &mut script);
    output::print_data(|out| out.write_all(&script))?;
    Ok(Exit::OK)
}
