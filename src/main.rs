//! `gov` governs a coding agent's run. `docs/internals/architecture.md` shows how the modules fit together.

mod agents;
mod cli;
mod clock;
mod config;
mod exit;
mod git;
mod history;
mod install;
mod json;
mod kind;
mod ledger;
mod overview;
mod playbook;
mod process;
mod receipt;
mod redact;
mod report;
mod rule;
mod run;
mod run_dir;
mod sandbox;
mod session;
mod shell;
mod stats;
mod storage;
mod testing;
mod text;
mod workspace;

/// The C library's own allocator slows a scan of the history, and a hook with a large result.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
