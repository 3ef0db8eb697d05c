//! `gov` governs a coding agent's run. `docs/architecture.md` shows how the modules fit together.

mod agents;
mod checkpoint;
mod cli;
mod config;
mod exit;
mod git;
mod history;
mod install;
mod kind;
mod ledger;
mod live;
mod phases;
mod playbook;
mod process;
mod redact;
mod report;
mod rule;
mod run_dir;
mod sandbox;
mod shell;
mod socket;
mod stats;
mod storage;
mod text;

fn main() -> std::process::ExitCode {
    cli::main()
}
