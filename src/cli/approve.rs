//! `gov approve`.

use crate::exit::Exit;

/// Run the execution phase of a paused or reverted session
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov approve` is not built yet")
}
