//! Finds other processes: those above a hook, those below the child, and those that a run has left behind.

mod peer;
#[cfg_attr(all(target_os = "linux", not(feature = "portable")), path = "table/linux.rs")]
#[cfg_attr(any(not(target_os = "linux"), feature = "portable"), path = "table/portable.rs")]
mod platform;

use std::os::fd::AsFd;
use std::time::Duration;

pub use self::peer::peer;
pub use self::platform::{command_line, die_with_parent, is_at_terminal, is_from_terminal};
pub use rustix::process::Pid;
use rustix::process::{Signal, kill_process};

use crate::run_dir::RunDir;

/// A process that is running. Its start time tells it from a later one with the same id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: Pid,
    pub name: String,
    pub parent: Option<Pid>,
    started: u64,
}

/// A process, as a stored file names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProcessId {
    pub pid: i32,
    pub started: u64,
}

impl ProcessId {
    pub fn is_alive(self) -> bool {
        let pid = Pid::from_raw(self.pid.max(0));
        pid.and_then(platform::find).is_some_and(|now| now.started == self.started)
    }

    /// Whether it has started, in the last `time`, a child or grandchild whose command line has `word` in it.
    pub fn has_started(self, word: &str, time: Duration) -> bool {
        let mut below = Pid::from_raw(self.pid.max(0)).map(platform::children).unwrap_or_default();
        below.extend(Vec::from_iter(below.iter().flat_map(|child| platform::children(child.pid))));
        let mut new = below.iter().filter(|process| platform::age(process) < time);
        new.any(|it| command_line(it.pid).iter().any(|arg| arg.to_string_lossy().contains(word)))
    }
}

impl Process {
    pub fn id(&self) -> ProcessId {
        ProcessId { pid: self.pid.as_raw_pid(), started: self.started }
    }

    pub fn is_alive(&self) -> bool {
        self.id().is_alive()
    }

    /// Whether its environment has this `NAME=value`.
    pub fn has_variable(&self, setting: &[u8]) -> bool {
        platform::environment(self.pid).split(|&byte| byte == 0).any(|it| it == setting)
    }

    pub fn signal(&self, signal: Signal) {
        if self.is_alive() {
            let _ = kill_process(self.pid, signal);
        }
    }
}

/// Whether `gov`'s process group has the terminal. `None` if the terminal names no group.
pub fn is_foreground(terminal: impl AsFd) -> Option<bool> {
    // SAFETY: it takes no argument and cannot fail.
    let own = unsafe { libc::getpgrp() };
    rustix::termios::tcgetpgrp(terminal).ok().map(|group| group.as_raw_pid() == own)
}

/// `pid` and the processes above it, up to this one.
pub fn ancestors(pid: Pid) -> Vec<Pid> {
    let own = rustix::process::getpid();
    upwards_from(Some(pid)).map(|process| process.pid).take_while(|pid| *pid != own).collect()
}

/// The processes above this one, the nearest first.
pub fn above() -> impl Iterator<Item = Process> {
    upwards_from(rustix::process::getppid())
}

/// A process and those above it.
pub fn upwards_from(pid: Option<Pid>) -> impl Iterator<Item = Process> {
    std::iter::successors(pid.and_then(platform::find), |it| platform::find(it.parent?)).take(64)
}

/// A variable's value in the nearest process above this one that has it set.
pub fn variable_above(name: &str) -> Option<String> {
    above().find_map(|process| {
        let environment = platform::environment(process.pid);
        let value = environment
            .split(|&byte| byte == 0)
            .find_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        (!value.is_empty()).then(|| String::from_utf8_lossy(value).into_owned())
    })
}

pub fn descendants(pid: Pid) -> Vec<Process> {
    let (mut rest, mut found) = (platform::all(), Vec::<Process>::new());
    let mut next = Some(pid);
    for at in 0.. {
        let Some(parent) = next else { break };
        found.extend(rest.extract_if(.., |process| process.parent == Some(parent)));
        next = found.get(at).map(|process| process.pid);
    }
    found
}

/// Every process that has inherited a run's `PATH`, however it has detached itself since.
pub fn started_under(run_dir: &RunDir) -> Vec<Process> {
    let (mut all, own) = (platform::all(), rustix::process::getpid());
    let mark = run_dir.bin();
    let mark = memchr::memmem::Finder::new(mark.as_os_str().as_encoded_bytes());
    all.retain(|process| {
        process.pid != own && mark.find(&platform::environment(process.pid)).is_some()
    });
    all
}
