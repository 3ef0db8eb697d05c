//! Drives the real binary in temporary folders. No agent is needed.
#![allow(clippy::unwrap_used)]

mod accounting;
mod architecture;
mod classify;
mod conversation;
mod installed;
mod judging;
mod manual;
mod phases;
mod playbooks;
mod read_only;
mod receipts;
mod reports;
mod runs;
mod sandbox;
mod secrets;
mod sessions;
mod transcripts;
mod undo;
mod upkeep;

/// For a property test that drives the binary. `PROPTEST_CASES` asks for more than `cases`.
fn seeded(seed: u64, cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap()),
        rng_seed: proptest::test_runner::RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 24,
        ..Default::default()
    }
}
