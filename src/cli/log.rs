//! `gov log`.

use crate::exit::Exit;

/// List every step with its kind, reason and verdict
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov log` is not built yet")
}
