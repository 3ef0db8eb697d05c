//! `gov run`, `gov step` and `gov hook`.

mod faults;
mod hooks;
mod ledgers;
mod process;
mod results;
mod settings;
mod shims;
mod steps;
mod terminal;
mod unheard;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::sandbox::{Ran, Sandbox};

/// The deadline only keeps a failing test from hanging.
#[track_caller]
pub fn until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

/// The first letter of a process's state, as `ps` has it; `None` once it has ended.
fn state(pid: impl ToString) -> Option<char> {
    let ps = std::process::Command::new("ps")
        .args(["-o", "state=", "-p", pid.to_string().trim()])
        .output()
        .unwrap();
    String::from_utf8_lossy(&ps.stdout).trim().chars().next().filter(|state| *state != 'Z')
}

impl Sandbox {
    /// Starts `gov run -- sh -c SCRIPT`, and waits until the script has made the file `ready`.
    fn start_run(&self, script: &str) -> Child {
        let child = self
            .command(&["run", "--", "sh", "-c", script])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        until(|| self.work.join("ready").exists());
        child
    }

    /// `gov run -- sh -c SCRIPT`, with these scripts first on `PATH`: each in a folder of its own, in this order.
    fn run_with(&self, programs: &[(&str, &str)], script: &str) -> Ran {
        let mut path = String::new();
        for (at, (name, body)) in programs.iter().enumerate() {
            let program = self.write(format!("bin{at}/{name}"), format!("#!/bin/sh\n{body}\n"));
            std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
            path += &format!("{}:", program.parent().unwrap().display());
        }
        Ran::of(
            self.command(&["run", "--", "sh", "-c", script]).env("PATH", path + "/usr/bin:/bin"),
        )
    }

    fn text_of(&self, path: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.work.join(path)).unwrap_or_default()
    }

    fn latest_stats(&self) -> Value {
        self.gov(&["stats", "--json"]).exits(0).json()
    }

    fn only_ledger(&self) -> PathBuf {
        let files = std::fs::read_dir(self.state.join("sessions"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_file());
        let [ledger] = &files.collect::<Vec<_>>()[..] else {
            panic!("there is not just one session")
        };
        ledger.clone()
    }

    /// The step records of the only session.
    fn recorded_steps(&self) -> Vec<Value> {
        let ledger = self.text_of(self.only_ledger());
        ledger
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|record| record["type"] == "step")
            .collect()
    }
}
