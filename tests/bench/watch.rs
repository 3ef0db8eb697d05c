//! What `gov watch` costs with 20 live sessions among 2,000 stored ones, and how soon it shows a change.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use rustix::pty::{self, OpenptFlags};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::timing::row;

const LIVE: usize = 20;
const STORED: usize = 2000;
const STEPS_BEFORE: usize = 100;
const SECONDS: u32 = 30;

/// This process runs the hooks, so it stands for the agents.
fn hook(sandbox: &Sandbox, session: usize, event: &str, mut payload: Value) {
    payload["hook_event_name"] = event.into();
    (payload["session_id"], payload["cwd"]) = (json!(format!("s{session}")), json!(sandbox.work));
    let mut hook = sandbox.command(&["hook", "claude", "--installed"]);
    let mut hook = hook.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    hook.stdin.take().unwrap().write_all(payload.to_string().as_bytes()).unwrap();
    hook.wait().unwrap();
}

fn read(sandbox: &Sandbox, session: usize, file: &str) {
    hook(
        sandbox,
        session,
        "PreToolUse",
        json!({"tool_name": "Read", "tool_input": {"file_path": file}}),
    );
}

/// The time that all of a process's threads have run for.
fn cpu_time(pid: u32) -> Duration {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let stats = threads.filter_map(|it| fs::read_to_string(it.path().join("schedstat")).ok());
    stats.map(|it| Duration::from_nanos(it.split(' ').next().unwrap().parse().unwrap())).sum()
}

pub fn run() {
    let sandbox = Sandbox::new();
    for session in 0..LIVE {
        hook(&sandbox, session, "UserPromptSubmit", json!({"prompt": "Fix it"}));
        (0..STEPS_BEFORE).for_each(|n| read(&sandbox, session, &format!("file-{n}")));
    }
    for n in 0..STORED {
        let path = sandbox.state.join(format!("sessions/{n:016}.jsonl"));
        fs::write(&path, include_str!("../formats/ledger-1.jsonl")).unwrap();
        let written = SystemTime::now() - Duration::from_secs(3 * 86_400);
        File::open(path).unwrap().set_modified(written).unwrap();
    }

    let mut terminal = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
    pty::grantpt(&terminal).and_then(|()| pty::unlockpt(&terminal)).unwrap();
    let size = rustix::termios::Winsize { ws_row: 70, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 };
    rustix::termios::tcsetwinsize(&terminal, size).unwrap();
    let name = pty::ptsname(&terminal, Vec::new()).unwrap().into_string().unwrap();
    let side = || File::options().read(true).write(true).open(&name).unwrap();
    let mut watch = sandbox.command(&["watch"]).stdin(side()).stdout(side()).spawn().unwrap();
    let (sender, drawn) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = [0; 1 << 16];
        while let Ok(length @ 1..) = terminal.read(&mut bytes) {
            let _ = sender
                .send((Instant::now(), String::from_utf8_lossy(&bytes[..length]).into_owned()));
        }
    });
    drawn.recv().unwrap();
    std::thread::sleep(Duration::from_secs(1));

    // Each session makes a call every two seconds.
    let (began, before, mut slowest) = (Instant::now(), cpu_time(watch.id()), Duration::ZERO);
    for round in 1..=SECONDS / 2 {
        let file = format!("round-{round}.txt");
        read(&sandbox, 0, &file);
        let changed = Instant::now();
        (1..LIVE).for_each(|session| read(&sandbox, session, &format!("other-{round}")));
        let (shown, _) = drawn.iter().find(|(_, text)| text.contains(&file)).unwrap();
        slowest = slowest.max(shown - changed);
        std::thread::sleep((began + Duration::from_millis(2030) * round) - Instant::now());
    }
    let share = (cpu_time(watch.id()) - before).div_duration_f64(began.elapsed());
    watch.kill().and_then(|()| watch.wait()).unwrap();
    row(
        "`gov watch`, 20 sessions at work among 2,000: share of a core",
        format!("{:.2}%", share * 100.0),
    );
    row("the longest that a change took to show", format!("{slowest:.0?}"));
}
