//! `gov run` as the foreground job of an interactive shell.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::{Arc, Mutex};

use rustix::pty::{self, OpenptFlags};

use super::{state, until};
use crate::sandbox::Sandbox;

struct Terminal {
    sandbox: Sandbox,
    keys: File,
    screen: Arc<Mutex<String>>,
    shell: Child,
}

impl Terminal {
    /// Types `gov run FLAGS -- ./PROGRAM`, where the program is `script`.
    fn running(flags: &str, program: &str, script: &str) -> Self {
        let sandbox = Sandbox::new();
        let path = sandbox.write(program, format!("#!/bin/sh\necho $PPID > gov.pid\n{script}"));
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
        let keys = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        pty::grantpt(&keys).and_then(|()| pty::unlockpt(&keys)).unwrap();
        let name = pty::ptsname(&keys, Vec::new()).unwrap().into_string().unwrap();
        let side = || {
            File::from(
                rustix::fs::open(
                    &name,
                    rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY,
                    0.into(),
                )
                .unwrap(),
            )
        };
        let mut shell = sandbox.program("bash");
        shell.args(["--norc", "--noediting", "-i"]).stdin(side()).stdout(side()).stderr(side());
        // SAFETY: only system calls are made.
        unsafe {
            shell.pre_exec(|| {
                Ok(rustix::process::setsid()
                    .and_then(|_| rustix::process::ioctl_tiocsctty(std::io::stdin()))?)
            })
        };
        let (mut reader, screen) = (keys.try_clone().unwrap(), Arc::<Mutex<String>>::default());
        let mut terminal =
            Self { shell: shell.spawn().unwrap(), sandbox, keys, screen: Arc::clone(&screen) };
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(size @ 1..) = reader.read(&mut bytes) {
                screen.lock().unwrap().push_str(&String::from_utf8_lossy(&bytes[..size]));
            }
        });
        terminal.press(&format!("gov run {flags} -- ./{program}; echo status=$?\n"));
        terminal
    }

    fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        until(|| self.screen.lock().unwrap().contains(text));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{:?}", self.screen.lock().map(|screen| screen.clone()).ok());
        }
        let _ = self.shell.kill().and_then(|()| self.shell.wait());
    }
}

#[test]
fn one_ctrl_c_reaches_the_agent_once_and_gov_lives_on() {
    let script = "trap 'echo x >> interrupts; echo cancelled' INT; echo ready; until test -e go; do sleep 0.02; done; gov step write";
    let mut terminal = Terminal::running("", "agent", script);
    terminal.shows("ready");
    terminal.press("\x03");
    terminal.shows("cancelled");
    std::thread::sleep(std::time::Duration::from_millis(200));
    terminal.sandbox.write("go", "");
    terminal.shows("status=0");
    assert_eq!(terminal.sandbox.text_of("interrupts"), "x\n");
}

#[test]
fn ctrl_z_and_fg_work_also_when_the_agent_stops_only_itself() {
    for (stop, keys) in [("", "\x1a"), ("kill -STOP $$;", ""), ("kill -TSTP 0;", "")] {
        let mut terminal = Terminal::running(
            "",
            "agent",
            &format!("echo ready; {stop} read line; gov step write && echo got-$line"),
        );
        terminal.shows("ready");
        terminal.press(keys);
        terminal.shows("Stopped");
        assert_eq!(state(terminal.sandbox.text_of("gov.pid")), Some('T'));
        terminal.press("fg; echo after=$?\n");
        until(|| state(terminal.sandbox.text_of("gov.pid")) != Some('T'));
        terminal.press("this\n");
        terminal.shows("got-this");
        terminal.shows("after=0");
    }
}

#[test]
fn a_stop_leaves_the_terminal_usable() {
    let mut terminal = Terminal::running(
        "--on-loop stop --max-plan-updates 0",
        "agent",
        "stty raw -echo; gov step plan; sleep 600",
    );
    terminal.shows("status=121");
    terminal.press("stty -a\n");
    terminal.shows(" icanon");
}

#[test]
fn in_a_full_screen_agent_only_the_turn_ends() {
    let payload = r#"{"hook_event_name":"PreToolUse","tool_name":"TodoWrite"}"#;
    let script = format!("echo '{payload}' | gov hook claude; read line");
    let mut terminal = Terminal::running("--on-loop stop --max-plan-updates 0", "claude", &script);
    terminal.shows(r#""continue":false"#);
    terminal.press("bye\n");
    terminal.shows("status=0");
}
