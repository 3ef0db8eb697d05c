//! `gov stats`.

use crate::exit::Exit;

/// Show steps, loops, time, tokens and cost
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov stats` is not built yet")
}
