//! `cargo bench [-- NAME…]`: every figure of `docs/performance.md`. It prints, and asserts no time.
#![allow(clippy::unwrap_used)]

mod checkpoints;
mod commands;
mod history;
mod playbooks;
mod timing;

// What is timed inside the process. The binary uses the rest of these modules.
#[allow(dead_code, unused_imports)]
#[path = "../../src/classify/mod.rs"]
mod classify;
#[allow(dead_code)]
#[path = "../../src/step.rs"]
mod step;
#[allow(dead_code, unused_imports)]
#[path = "../../src/text.rs"]
mod text;

const SECTIONS: &[(&str, fn())] = &[
    ("commands", commands::run),
    ("history", history::run),
    ("checkpoints", checkpoints::run),
    ("playbooks", playbooks::run),
];

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for (name, run) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|want| want == name) {
            println!("\n## {name}");
            run();
        }
    }
}
