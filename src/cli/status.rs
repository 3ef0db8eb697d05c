//! `gov status`.

use crate::exit::Exit;

/// Show the plan budget of a live run in one line
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov status` is not built yet")
}
