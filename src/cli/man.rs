//! `gov man`: one manual page for every command, made from the flags' own help.

use std::io::{self, Write};

use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::{help, output, reference};
use crate::exit::Exit;

/// Print the manual page
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gov man | man -l -
  gov man > ~/.local/share/man/man1/gov.1")]
pub struct Args {
    /// Print the manual's command reference instead
    #[arg(long)]
    markdown: bool,
}

/// Narrow enough for the page's margin on 80 columns.
const COLUMNS: usize = 71;

pub fn run(args: Args, gov: clap::Command) -> anyhow::Result<Exit> {
    output::print_data(
        |out| if args.markdown { reference::write(out, &gov) } else { page(out, gov) },
    )?;
    Ok(Exit::OK)
}

fn page(out: &mut dyn Write, gov: clap::Command) -> io::Result<()> {
    let mut gov = gov.disable_help_subcommand(true);
    gov.build();
    let man = Man::new(gov.clone());
    man.render_title(out)?;
    man.render_name_section(out)?;
    man.render_synopsis_section(out)?;
    verbatim("DESCRIPTION", &mut help::grouped(gov.clone(), COLUMNS)).to_writer(out)?;
    for command in gov.get_subcommands_mut() {
        verbatim(&format!("GOV {}", command.get_name().to_uppercase()), command).to_writer(out)?;
    }
    Ok(())
}

fn verbatim(title: &str, command: &mut clap::Command) -> Roff {
    let help = command.clone().term_width(COLUMNS).render_long_help().to_string();
    let mut section = Roff::new();
    section.control("SH", [title]).control("nf", []);
    for line in help.lines() {
        section.text([roman(line.trim_end())]);
    }
    section.control("fi", []);
    section
}
