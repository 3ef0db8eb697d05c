//! `gov check`.

use crate::exit::Exit;

/// Fail on planning loops: the CI gate
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov check` is not built yet")
}
