//! A repeat checkpoint beside `git status`, and a revert beside `git checkout`, in a repository of 50,000 files.
//!
//! A checkpoint is timed from outside, between the lines that `gov run` prints before and after it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::timing::{GOV, median, quietly, row, time};

const FILES: usize = 50_000;
const ROUNDS: usize = 15;
const REVERT_ROUNDS: usize = 3;
const IDENTITY: [&str; 6] =
    ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0"];

pub fn run() {
    let top = tempfile::tempdir().unwrap();
    let (work, state) = (top.path().join("work"), top.path().join("state"));
    let git = |args: &[&str]| quietly(isolated("git", &work).args(IDENTITY).args(args));
    fill(&work);
    git(&["init", "-q"]);
    git(&["add", "."]);
    git(&["commit", "-qm", "Start"]);
    // Git reads again any file that is as new as its index.
    std::thread::sleep(Duration::from_secs(2));
    git(&["status"]);

    row("first checkpoint of 50,000 files", millis(two_phases(&work, &state).0));
    let (mut statuses, mut checkpoints, mut runs) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        statuses.push(time(|| git(&["status"])));
        let (checkpoint, run) = two_phases(&work, &state);
        checkpoints.push(checkpoint);
        runs.push(run);
    }
    let (status, checkpoint) = (median(statuses), median(checkpoints));
    row("git status", millis(status));
    row("repeat checkpoint, one file changed", millis(checkpoint));
    row("repeat checkpoint / git status", format!("{:.2}", checkpoint.div_duration_f64(status)));
    row("whole two-phase run of a shell script (four scans)", millis(median(runs)));
    reverts(&work, &state);
}

/// A phase changes every file. Git and `gov` then each take the workspace back and forth.
fn reverts(work: &Path, state: &Path) {
    let git = |args: &[&str]| quietly(isolated("git", work).args(IDENTITY).args(args));
    let gov = |args: &[&str]| quietly(isolated(GOV, work).env("GOV_DIR", state).args(args));
    git(&["commit", "-qam", "Before"]);
    let edit = r#"for file in package*/*/*.py; do echo changed >> "$file"; done"#;
    gov(&["run", "--verify", "true", "--", "sh", "-c", edit]);
    git(&["commit", "-qam", "After"]);
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..REVERT_ROUNDS {
        times[1].push(time(|| gov(&["revert"])));
        times[2].push(time(|| gov(&["revert", "--undo"])));
        for commit in ["HEAD~", "HEAD"] {
            times[0].push(time(|| git(&["checkout", commit, "--", "."])));
        }
    }
    let [checkout, revert, undo] = times.map(median);
    row("git checkout of 50,000 changed files", millis(checkout));
    for (name, time) in [("revert", revert), ("undo", undo)] {
        row(&format!("{name} of 50,000 changed files"), millis(time));
        row(&format!("{name} / git checkout"), format!("{:.2}", time.div_duration_f64(checkout)));
    }
}

fn millis(time: Duration) -> String {
    format!("{:.0} ms", time.as_secs_f64() * 1e3)
}

fn isolated(program: &str, work: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(work).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command
}

/// Files of about 2 kB, 20 to a folder, with ignore rules and something for them to match.
fn fill(work: &Path) {
    for number in 0..FILES {
        let folder = work.join(format!("package{}/module{}", number / 1000, number / 20));
        fs::create_dir_all(&folder).unwrap();
        let text = format!("value_{number} = compute({number})\n").repeat(70);
        fs::write(folder.join(format!("source{number}.py")), text).unwrap();
    }
    fs::write(work.join(".gitignore"), "*.log\n*.pyc\n__pycache__/\n/build/\n.env\n").unwrap();
    fs::create_dir(work.join("build")).unwrap();
    fs::write(work.join("build/out.bin"), "x").unwrap();
}

/// How long the checkpoint took, and the whole run.
fn two_phases(work: &Path, state: &Path) -> (Duration, Duration) {
    let script = r#"[ "$GOV_PHASE" = gather ] || echo more >> package0/module0/source0.py"#;
    let mut gov = isolated(GOV, work);
    gov.args(["run", "--two-phase", "--approve", "yes", "--", "sh", "-c", script]);
    let started = Instant::now();
    let mut gov =
        gov.env("GOV_DIR", state).stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(gov.stderr.take().unwrap()).lines();
    let lines: Vec<_> = lines.map(|line| (line.unwrap(), Instant::now())).collect();
    assert!(gov.wait().unwrap().success(), "{lines:?}");
    let when = |start: &str| lines.iter().find(|(line, _)| line.starts_with(start)).unwrap().1;
    (when("gov: checkpoint of") - when("gov: executing"), started.elapsed())
}
