//! `gov report`.

use crate::exit::Exit;

/// Write one self-contained HTML page
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov report` is not built yet")
}
