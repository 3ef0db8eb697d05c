//! `gov classify`.

use crate::exit::Exit;

/// Print a shell command's kind, and the reason
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov classify` is not built yet")
}
