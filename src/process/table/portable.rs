//! Processes on systems with no `/proc`, such as macOS. The feature `portable` builds this on Linux too.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStringExt;
use std::time::{Duration, UNIX_EPOCH};

use rustix::termios::{LocalModes, tcgetattr};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{Pid, Process, is_foreground};

fn read<T>(
    pid: Option<Pid>,
    details: ProcessRefreshKind,
    convert: impl Fn(&sysinfo::Process) -> Option<T>,
) -> Vec<T> {
    let one = pid.map(|pid| [sysinfo::Pid::from_u32(pid.as_raw_pid().cast_unsigned())]);
    let which = one.as_ref().map_or(ProcessesToUpdate::All, |one| ProcessesToUpdate::Some(one));
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(which, true, details.without_tasks());
    system.processes().values().filter_map(convert).collect()
}

fn running(process: &sysinfo::Process) -> Option<Process> {
    let pid = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32().cast_signed());
    let found = Process {
        pid: pid(process.pid())?,
        name: process.name().to_string_lossy().into_owned(),
        parent: process.parent().and_then(pid),
        started: process.start_time(),
    };
    (process.status() != ProcessStatus::Zombie).then_some(found)
}

pub fn find(pid: Pid) -> Option<Process> {
    read(Some(pid), ProcessRefreshKind::nothing(), running).pop()
}

pub fn all() -> Vec<Process> {
    read(None, ProcessRefreshKind::nothing(), running)
}

pub fn children(pid: Pid) -> Vec<Process> {
    all().into_iter().filter(|process| process.parent == Some(pid)).collect()
}

/// At most a second too little.
pub fn age(process: &Process) -> Duration {
    (UNIX_EPOCH + Duration::from_secs(process.started + 1)).elapsed().unwrap_or_default()
}

pub fn environment(pid: Pid) -> Vec<u8> {
    let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    read(Some(pid), details, |it| Some(it.environ().join("\0".as_ref()).into_vec())).concat()
}

pub fn command_line(pid: Pid) -> Vec<OsString> {
    let details = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    read(Some(pid), details, |it| Some(it.cmd().to_vec())).concat()
}

pub fn is_at_terminal(_pid: Pid) -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// macOS names the terminal emulator as the sender of Ctrl-C, just as if it had called `kill`. So a signal
/// is taken for a key if a key could have sent it, and its sender runs outside the terminal's session.
pub fn is_from_terminal(signal: i32, _code: i32, sender: Option<Pid>) -> bool {
    let keys_reach_gov = |terminal: std::fs::File| {
        is_foreground(&terminal) == Some(true)
            && tcgetattr(&terminal).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ISIG))
    };
    // SAFETY: it takes and returns only a number, which is -1 for a process that has gone.
    let session = |pid| unsafe { libc::getsid(pid) };
    let is_outside = |sender: Pid| ![-1, session(0)].contains(&session(sender.as_raw_pid()));
    [libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP].contains(&signal)
        && sender.is_none_or(is_outside)
        && std::fs::File::open("/dev/tty").is_ok_and(keys_reach_gov)
}

/// The kernel offers nothing for this, so it is left to the watchdog.
pub fn die_with_parent(_parent: Pid) -> io::Result<()> {
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_child_is_found_with_its_exact_arguments_and_environment() {
        let argv = ["sh", "-c", "echo; read line", "two words"];
        let mut command = Command::new(argv[0]);
        command.args(&argv[1..]).env("MARK", "a b").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let pid = Pid::from_child(&child);

        let found = find(pid).unwrap();
        assert_eq!(found.parent, Some(rustix::process::getpid()));
        assert!(all().contains(&found));
        assert_eq!(command_line(pid), argv);
        // macOS hides the environment of its own programs, such as the shell.
        let is_marked = environment(pid).split(|byte| *byte == 0).any(|it| it == b"MARK=a b");
        assert!(is_marked || cfg!(target_os = "macos"));
        child.wait().unwrap();
        assert_eq!(find(pid), None);
    }
}
