//! `gov completions`.

use crate::exit::Exit;

/// Print a completion script for a shell
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov completions` is not built yet")
}
