//! `gov man`.

use crate::exit::Exit;

/// Print the manual page
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov man` is not built yet")
}
