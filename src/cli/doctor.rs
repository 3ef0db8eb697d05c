//! `gov doctor`.

use crate::exit::Exit;

/// Show which agents can be governed here, and why not
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov doctor` is not built yet")
}
