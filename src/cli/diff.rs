//! `gov diff`.

use crate::exit::Exit;

/// Show what the execution phase changed
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov diff` is not built yet")
}
