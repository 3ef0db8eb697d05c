//! `gov install`, and the hooks that it adds. `tests/agents/installed.rs` has the real agents.

mod files;
mod hooks;
