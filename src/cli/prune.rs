//! `gov prune`.

use crate::exit::Exit;

/// Delete old sessions
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov prune` is not built yet")
}
