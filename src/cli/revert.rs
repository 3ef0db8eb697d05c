//! `gov revert`.

use crate::exit::Exit;

/// Take back what the execution phase changed
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov revert` is not built yet")
}
