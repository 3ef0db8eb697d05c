//! Timing that stays fair on a busy machine: rivals take turns, and the median counts.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use crate::sandbox::GOV;

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

pub fn time(job: impl FnOnce()) -> Duration {
    let started = Instant::now();
    job();
    started.elapsed()
}

/// The median time of each job over `rounds` rounds, in each of which every job runs once.
pub fn race<const N: usize>(rounds: usize, mut jobs: [&mut dyn FnMut(); N]) -> [Duration; N] {
    let mut times = [const { Vec::new() }; N];
    for round in 0..rounds {
        // Each goes first in turn.
        for job in (0..N).map(|place| (round + place) % N) {
            times[job].push(time(&mut jobs[job]));
        }
    }
    times.map(median)
}

/// Runs a command with its output thrown away. It must succeed.
pub fn quietly(command: &mut Command) {
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    assert!(status.success(), "{command:?}: {status}");
}

pub fn ratio(a: Duration, b: Duration) -> String {
    format!("{a:.2?} against {b:.2?}: {:.2} times", a.div_duration_f64(b))
}

pub fn row(what: &str, figure: impl std::fmt::Display) {
    println!("{what:<64} {figure}");
}
