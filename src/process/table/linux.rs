//! Processes as Linux shows them, in `/proc`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;
use std::{fs, io};

use rustix::process::{self, Signal};

use super::{Pid, Process};

fn read(pid: Pid, file: &str) -> Vec<u8> {
    fs::read(format!("/proc/{}/{file}", pid.as_raw_nonzero())).unwrap_or_default()
}

/// `None` also for a process that has ended and waits to be reaped.
pub fn find(pid: Pid) -> Option<Process> {
    let stat = String::from_utf8_lossy(&read(pid, "stat")).into_owned();
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = rest.split(' ').collect();
    let (state, parent, started) =
        (*fields.first()?, fields.get(1)?.parse().ok()?, fields.get(19)?.parse().ok()?);
    (state != "Z").then(|| Process {
        pid,
        name: name.into(),
        parent: Pid::from_raw(parent),
        started,
    })
}

pub fn all() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| find(Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?))
        .collect()
}

pub fn children(pid: Pid) -> Vec<Process> {
    let threads = fs::read_dir(format!("/proc/{}/task", pid.as_raw_nonzero()));
    let lists = threads.into_iter().flatten().flatten().map(|it| it.path().join("children"));
    let ids: String = lists.filter_map(|list| fs::read_to_string(list).ok()).collect();
    ids.split_whitespace().filter_map(|id| find(Pid::from_raw(id.parse().ok()?)?)).collect()
}

/// At most 10 ms too little.
pub fn age(process: &Process) -> Duration {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    let started = Duration::from_millis((process.started + 1) * 10);
    Duration::try_from(now).unwrap_or_default().saturating_sub(started)
}

pub fn environment(pid: Pid) -> Vec<u8> {
    read(pid, "environ")
}

pub fn command_line(pid: Pid) -> Vec<OsString> {
    let line = read(pid, "cmdline");
    let words = line.strip_suffix(&[0]).unwrap_or(&line).split(|&byte| byte == 0);
    words.map(|word| OsStr::from_bytes(word).into()).collect()
}

pub fn is_at_terminal(pid: Pid) -> bool {
    let target =
        |fd| fs::read_link(format!("/proc/{}/fd/{fd}", pid.as_raw_nonzero())).unwrap_or_default();
    [0, 1].map(target).iter().all(|path| {
        ["/dev/pts/", "/dev/tty"].iter().any(|tty| path.to_string_lossy().starts_with(tty))
    })
}

/// A sender outside this process namespace has no id, like the terminal, but its code is SI_USER, which is 0.
pub fn is_from_terminal(_signal: i32, code: i32, _sender: Option<Pid>) -> bool {
    code > 0
}

/// For a child between fork and exec: it is killed when the thread that started it ends.
pub fn die_with_parent(parent: Pid) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    if process::getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
}
