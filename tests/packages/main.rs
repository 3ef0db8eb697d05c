//! Installs the packages as a user would, and runs the GitHub Action and the CI examples with real agents.
//!
//! Make the packages with `.ci/package DIR`, or `.ci/package --binary target/debug/gov DIR`. Then, with npm, uv
//! and the agents of `tests/agents` on `PATH`, run `GOV_TEST_PACKAGES=DIR cargo test --test packages -- --ignored`.
#![allow(clippy::unwrap_used)]

mod action;
mod examples;
mod github;
mod installing;
mod lasting;
mod machine;
#[expect(dead_code, reason = "it is shared with the other tests")]
#[path = "../agents/rig/mod.rs"]
mod rig;
#[expect(dead_code, reason = "it is shared with the other tests")]
#[path = "../cli/sandbox.rs"]
mod sandbox;
mod server;
