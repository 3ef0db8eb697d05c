//! `gov schema`.

use crate::exit::Exit;

/// Print the JSON Schema of gov's output
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov schema` is not built yet")
}
