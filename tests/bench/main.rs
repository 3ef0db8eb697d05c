//! `cargo bench [-- NAME…]`: every figure of `docs/performance.md`. It prints, and asserts no time.
#![allow(clippy::unwrap_used)]

mod checkpoints;
mod commands;
mod history;
mod playbooks;
mod timing;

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
