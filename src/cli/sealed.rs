//! `gov try`.

use std::ffi::OsString;

use super::context::Context;
use crate::exit::Exit;
use crate::run::socket::client::Client;
use crate::sandbox;

/// Run a command sealed, so that nothing it does lasts
///
/// Its writes to the workspace, to caches and to /tmp go to a throwaway layer, which the tries of one
/// read-only phase share. The rest of the disk is read-only. It has no network but its own loopback, and no
/// way to the machine's sockets. With no user namespaces there is no layer, and writes fail. gov ends with
/// the command's own status, or with 125 if it cannot seal the command, which then does not run.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

const EXAMPLES: &str = "\
Examples:
  gov try -- python3 reproduce.py
  gov try -- sh -c 'git apply fix.patch && cargo test'";

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let run_dir = Client::surrounding().map(|client| client.run_dir);
    sandbox::run_try(&context.workspace()?, run_dir.as_ref(), &args.command)
}
