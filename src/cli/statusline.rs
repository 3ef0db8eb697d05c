//! `gov statusline`.

use std::io::Read;
use std::path::PathBuf;

use super::context::Context;
use super::output;
use crate::exit::Exit;
use crate::json::Document;
use crate::ledger::{Ledger, Store};
use crate::receipt::Receipts;
use crate::rule::record::Entry;
use crate::session::phase::PhaseState;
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
    let store = args.dir.map(Store::at).or_else(|| context.store().ok().cloned());
    let conversation = document.root().get("session_id").text();
    let id = std::env::var("GOV_SESSION")
        .unwrap_or_else(|_| Store::conversation_id("claude", &conversation));
    let ledger = store.and_then(|store| Ledger::read(&store.ledger_path(&id)).ok());
    let mut parts = ledger.as_ref().map_or(vec!["no step yet".into()], standing);
    let dollars = document.root().get("cost").get("total_cost_usd").raw().parse::<f64>();
    parts.extend(dollars.map(|dollars| format!("${dollars:.2}")));
    let line = if parts.is_empty() { "on".into() } else { parts.join(" · ") };
    output::print(|out| writeln!(out, "gov: {line}"))?;
    Ok(Exit::OK)
}

/// What is worth a word: a phase or mode out of the ordinary, the files and tests, and a budget that is in use.
fn standing(ledger: &Ledger) -> Vec<String> {
    let (mut updates, mut is_off) = (0, false);
    for record in &ledger.records {
        match record.entry {
            Entry::Count { updates: count } => updates = count,
            Entry::ReportOnly { on } => is_off = on,
            _ => {}
        }
    }
    let limit = ledger.max_plan_updates();
    let parts = [
        PhaseState::of(&ledger.records).is_read_only().then(|| "read-only".into()),
        is_off.then(|| "off (only reports)".into()),
        Some(Receipts::of(&ledger.records).session().brief()).filter(|it| !it.is_empty()),
        (updates > 0)
            .then(|| format!("{} of {limit} plan updates left", limit.saturating_sub(updates))),
    ];
    parts.into_iter().flatten().collect()
}
