//! `cargo bench [-- NAME…]`: every figure of `docs/internals/performance.md`. It prints, and asserts no time.
//!
//! A name selects the sections that start with it. To time a program that is already built, with no optimised
//! build: `GOV_BENCH_BINARY=/path/to/gov cargo test --bench bench -- NAME…`.
#![allow(clippy::unwrap_used)]

mod checkpoints;
mod commands;
mod history;
mod hooks;
mod installed;
mod overhead;
mod playbooks;
mod timing;
mod watch;

// What is timed inside the process. The binary uses the rest of these modules.
#[allow(dead_code, unused_imports)]
#[path = "../../src/config/mod.rs"]
mod config;
#[allow(dead_code, unused_imports)]
#[path = "../../src/kind.rs"]
mod kind;
#[allow(dead_code, unused_imports)]
#[path = "../../src/redact/mod.rs"]
mod redact;
#[allow(dead_code, unused_imports)]
#[path = "../../src/rule/mod.rs"]
mod rule;
#[allow(dead_code, unused_imports)]
#[path = "../../src/shell/mod.rs"]
mod shell;
#[allow(dead_code, unused_imports)]
#[path = "../../src/testing/mod.rs"]
mod testing;
#[allow(dead_code, unused_imports)]
#[path = "../../src/text.rs"]
mod text;

// The real agents and their scripted model, from the tests.
#[allow(dead_code)]
#[path = "../agents/rig/mod.rs"]
mod rig;
#[allow(dead_code)]
#[path = "../cli/sandbox.rs"]
mod sandbox;

const SECTIONS: &[(&str, fn())] = &[
    // First, since the peak memory of a child starts at that of this process.
    ("history", history::run),
    ("installed", installed::run),
    ("hooks/process", hooks::process),
    ("hooks/long-session", hooks::long_session),
    ("hooks/start", hooks::start),
    ("hooks/verdict", hooks::verdict),
    ("overhead", overhead::run),
    ("commands", commands::run),
    ("checkpoints", checkpoints::run),
    ("large-checkpoints", checkpoints::large),
    ("playbooks", playbooks::run),
    ("watch", watch::run),
];

fn main() {
    if let Some(inside) = std::env::var_os(hooks::INSIDE) {
        return hooks::inside_a_run(&inside);
    }
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let selects = |want: &String, name: &str| name.starts_with(want);
    for want in &wanted {
        let names = SECTIONS.iter().map(|(name, _)| *name).collect::<Vec<_>>();
        assert!(names.iter().any(|name| selects(want, name)), "{want} is none of {names:?}");
    }
    timing::row("the program that is timed", timing::GOV);
    if cfg!(debug_assertions) {
        println!("What is timed inside this process is not optimised.");
    }
    for (name, run) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|want| selects(want, name)) {
            println!("\n## {name}");
            run();
        }
    }
}
