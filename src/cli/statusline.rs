//! `gov statusline`.

use std::io::Read;
use std::path::PathBuf;

use super::context::Context;
use super::output;
use crate::exit::Exit;
use crate::install::host;
use crate::json::Document;
use crate::ledger::Store;
use crate::run::socket::client::Client;
use crate::run::socket::protocol;
use crate::text;

/// Print one line for Claude Code's status line, from its JSON on stdin
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  echo '{\"session_id\": \"ID\"}' | gov statusline")]
pub struct Args {
    /// Where sessions are kept [default: GOV_DIR]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// `gov install` passes these, and knows its own entries by the first.
    #[arg(long, hide = true)]
    installed: bool,
    #[arg(long, hide = true)]
    project: bool,
}

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let mut bytes = Vec::new();
    std::io::stdin().take(1 << 20).read_to_end(&mut bytes)?;
    let input = text::decode_lossy(&bytes);
    let document = Document::parse(&input);
    let of_run = Client::surrounding().and_then(|client| client.ask(protocol::STATUS, b"").ok());
    let of_conversation = || {
        let store = args.dir.map(Store::at).or_else(|| context.store().ok().cloned())?;
        host::brief(&store, "claude", &document.root().get("session_id").string()?)
    };
    let brief = of_run.or_else(of_conversation).unwrap_or("no step yet".into());
    let mut parts = Vec::from_iter(Some(brief).filter(|it| !it.is_empty()));
    let dollars = document.root().get("cost").get("total_cost_usd").raw().parse::<f64>();
    parts.extend(dollars.map(|dollars| format!("${dollars:.2}")));
    let line = if parts.is_empty() { "on".into() } else { parts.join(" · ") };
    output::print(|out| writeln!(out, "gov: {line}"))?;
    Ok(Exit::OK)
}
