//! `gov show`.

use crate::exit::Exit;

#[derive(Debug, clap::Args)]
#[command(hide = true)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov show` is not available in this build")
}
