//! Agents' transcripts as input.

mod branches;
mod claude;
mod codex;
mod copilot;
mod counts;
mod damage;
mod gemini;
mod governed;
mod opencode;
mod qwen;
mod turns;
mod which;

use serde_json::Value;

use crate::sandbox::Sandbox;

/// So many seconds after noon on 1 March 2026.
fn at(seconds: i64) -> String {
    let time = chrono::DateTime::from_timestamp(1_772_366_400 + seconds, 0).unwrap();
    time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}

fn jsonl(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

#[track_caller]
fn stats(sandbox: &Sandbox, which: &[&str]) -> Value {
    sandbox.gov(&[&["stats", "--json"], which].concat()).exits(0).json()
}

/// Input, cache read, cache write and output.
#[track_caller]
fn tokens(stats: &Value) -> [u64; 4] {
    ["input", "cache_read", "cache_write", "output"]
        .map(|kind| stats["tokens"][kind].as_u64().unwrap())
}

/// Plan, progress, read, write, run and refused.
#[track_caller]
fn steps(stats: &Value) -> [u64; 6] {
    ["plan", "progress", "read", "write", "run", "refused"]
        .map(|kind| stats["steps"][kind].as_u64().unwrap())
}

/// Each listed session's id and output tokens.
#[track_caller]
fn outputs(listing: &Value) -> Vec<(&str, u64)> {
    let sessions = listing["sessions"].as_array().unwrap().iter();
    sessions.map(|it| (it["session"].as_str().unwrap(), tokens(it)[3])).collect()
}

const REFUSAL: &str = "PLANNING_LOOP: 3 plan updates without execution.\nMax allowed: 2";
