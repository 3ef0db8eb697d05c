//! `gov run`.

use crate::exit::Exit;

/// Run a command, governed
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov run` is not built yet")
}
