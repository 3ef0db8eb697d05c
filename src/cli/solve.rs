//! `gov solve`.

use crate::exit::Exit;

/// Plan and run a playbook in two phases
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("`gov solve` is not built yet")
}
