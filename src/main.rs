//! `gov` governs a coding agent's run. `docs/architecture.md` shows how the modules fit together.

mod account;
mod agents;
mod classify;
mod cli;
mod config;
mod event;
mod exit;
mod governor;
mod judge;
mod ledger;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod maths;
mod phase;
mod playbook;
mod report;
mod step;
mod supervise;
mod text;

fn main() -> std::process::ExitCode {
    cli::main()
}
