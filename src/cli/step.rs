//! `gov step`.

use crate::exit::Exit;

/// Ask for one step, from inside a governed program
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov step` is not built yet")
}
