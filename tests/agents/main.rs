//! Drives the real agents under `gov`, against a scripted model on loopback, with a throwaway home and made-up keys.
//!
//! Install the versions in `package.json`, put their `node_modules/.bin` on `PATH`, and run
//! `cargo test --test agents -- --ignored`. `.ci/run` does all of that.
#![allow(clippy::unwrap_used)]

/// Makes one test for each agent out of functions that take an [`rig::Agent`].
macro_rules! on_each_agent {
    ($($test:ident),+ $(,)?) => { $(on_agents!($test: claude, codex, gemini, opencode, copilot, qwen, pi, kilo);)+ };
}

macro_rules! on_agents {
    ($test:ident: $($agent:ident),+) => {
        mod $test {
            $(
                #[test]
                #[ignore = "needs the real agent: see tests/agents/main.rs"]
                fn $agent() {
                    super::$test(crate::rig::Agent::named(stringify!($agent)));
                }
            )+
        }
    };
}

mod copilot_qwen;
mod gathering;
mod installed;
mod launch;
mod loops;
mod phases;
mod playbooks;
mod receipts;
mod results;
mod results_codex_opencode;
mod rig;
#[expect(dead_code, reason = "it is shared with the other tests")]
#[path = "../cli/sandbox.rs"]
mod sandbox;
mod sdks;
mod stalls;
mod tokens;
mod tools;
mod undo;
mod upkeep;
