//! Drives the real agents under `gov`, against a scripted model on loopback, with a throwaway home and made-up keys.
//!
//! Install the versions in `package.json`, put their `node_modules/.bin` on `PATH`, and run
//! `cargo test --test agents -- --ignored`. `.ci/run` does all of that.
#![allow(clippy::unwrap_used)]

/// Makes one test for each agent out of functions that take an [`rig::Agent`]. It is for what differs by agent.
macro_rules! on_each_agent {
    ($($test:ident),+ $(,)?) => { $(on_agents!($test: claude, codex, gemini, opencode, copilot, qwen, pi, kilo);)+ };
}

/// For what is the same on every agent. CI runs two, and with `GOV_CI_ALL` the rest.
macro_rules! on_two_agents {
    ($($test:ident),+ $(,)?) => { $(on_agents!($test: claude, pi; codex, gemini, opencode, copilot, qwen, kilo);)+ };
}

/// The agents after a semicolon go into a module `matrix`, which CI leaves out unless `GOV_CI_ALL` is set.
macro_rules! on_agents {
    ($test:ident: $($agent:ident),+ $(; $($more:ident),+)?) => {
        mod $test {
            on_agents!(@tests super::$test, $($agent),+);
            $(mod matrix {
                on_agents!(@tests super::super::$test, $($more),+);
            })?
        }
    };
    (@tests $test:path, $($agent:ident),+) => {
        $(
            #[test]
            #[ignore = "needs the real agent: see tests/agents/main.rs"]
            fn $agent() {
                $test(crate::rig::Agent::named(stringify!($agent)));
            }
        )+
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
mod screen;
mod sdks;
mod stalls;
mod tokens;
mod tools;
mod undo;
mod upkeep;
mod watch;
