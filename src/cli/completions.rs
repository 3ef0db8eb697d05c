//! `gov completions`.

use super::output;
use crate::exit::Exit;

/// Print a completion script for a shell
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gov completions bash > ~/.local/share/bash-completion/completions/gov
  gov completions fish > ~/.config/fish/completions/gov.fish")]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

pub fn run(args: Args, mut gov: clap::Command) -> anyhow::Result<Exit> {
    // Into memory first, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut gov, "gov", &mut script);
    output::print_data(|out| out.write_all(&script))?;
    Ok(Exit::OK)
}
