//! Processes as `ps` shows them, for systems with no `/proc`.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::net::UnixStream;
use std::process::Command;

use super::{Pid, Process};

const COLUMNS: &str = "pid=,ppid=,state=,lstart=,ucomm=";

fn ps(args: &[&str]) -> String {
    Command::new("/bin/ps")
        .args(args)
        .output()
        .map(|ps| String::from_utf8_lossy(&ps.stdout).into_owned())
        .unwrap_or_default()
}

fn parse(line: &str) -> Option<Process> {
    let fields: Vec<&str> = line.split_whitespace().collect();
    let [pid, parent, state, rest @ ..] = &fields[..] else { return None };
    let (started, name) = rest.split_at_checked(5)?;
    let (pid, parent) = (Pid::from_raw(pid.parse().ok()?)?, Pid::from_raw(parent.parse().ok()?));
    (!state.starts_with('Z')).then(|| Process {
        pid,
        name: name.join(" "),
        parent,
        started: started.join(" "),
    })
}

pub fn find(pid: Pid) -> Option<Process> {
    parse(&ps(&["-o", COLUMNS, "-p", &pid.as_raw_nonzero().to_string()]))
}

pub fn all() -> Vec<Process> {
    ps(&["-x", "-o", COLUMNS]).lines().filter_map(parse).collect()
}

pub fn environment(pid: Pid) -> Vec<u8> {
    ps(&["-Eww", "-o", "command=", "-p", &pid.as_raw_nonzero().to_string()]).into_bytes()
}

pub fn command_line(pid: Pid) -> Vec<OsString> {
    ps(&["-ww", "-o", "command=", "-p", &pid.as_raw_nonzero().to_string()])
        .split_whitespace()
        .map(OsString::from)
        .collect()
}

pub fn is_at_terminal(_pid: Pid) -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

pub fn peer(_stream: &UnixStream) -> Option<Pid> {
    None
}

/// The kernel offers nothing for this, so it is left to the watchdog.
pub fn die_with_parent(_parent: Pid) -> io::Result<()> {
    Ok(())
}
