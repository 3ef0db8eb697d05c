//! `gov export`.

use crate::exit::Exit;

/// Write steps for a warehouse or a tracing back end
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov export` is not built yet")
}
