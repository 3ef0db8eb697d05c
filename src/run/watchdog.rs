//! A small process that outlives a `gov run` which is killed, to leave no ungoverned agent behind.
//!
//! The kernel can end only the direct child, and most agents are a launcher with the real program below it.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;

use super::environment;
use crate::process::table;
use crate::run_dir::RunDir;

/// The hidden command that it runs as.
pub const COMMAND: &str = "__watchdog";

pub struct Watchdog(Child);

impl Watchdog {
    /// It waits for the end of a pipe that only this process holds, in a group of its own so that a signal to
    /// `gov`'s group spares it.
    pub fn start(run_dir: &RunDir) -> io::Result<Self> {
        let mut command = Command::new(std::path::absolute(std::env::current_exe()?)?);
        command.arg(COMMAND).arg(&run_dir.folder).process_group(0).current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // After a panic the agent may still run. Waiting closes the pipe, so the watchdog ends it.
        if !std::thread::panicking() {
            let _ = self.0.kill();
        }
        let _ = self.0.wait();
    }
}

pub fn watch(folder: &std::path::Path) {
    // It deletes the folder, so it must be a run's.
    let Some(run_dir) = RunDir::of_bin(&folder.join("bin")) else { return };
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    // More than once, for what was being started meanwhile.
    for _ in 0..10 {
        let left = table::started_under(&run_dir);
        if left.is_empty() {
            break;
        }
        left.iter().for_each(|process| process.signal(Signal::KILL));
    }
    environment::remove(&run_dir);
}
