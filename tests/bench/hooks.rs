//! What `gov` adds to a tool call, to a long session, and to the start of a run.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use crate::config::Settings;
use crate::rule::event::{Action, Actor, Call, Event};
use crate::rule::judge::{Judge, Source};
use crate::rule::record::Header;
use crate::sandbox::Sandbox;
use crate::timing::{median, quietly, race, row, time};

/// Set when the benchmark is the child of a `gov run`. It holds the socket of a second, young run, or nothing.
pub const INSIDE: &str = "GOV_BENCH_INSIDE";
const COMMAND: &str = "git diff --stat HEAD~1 | head -20 && grep -rn login src";

fn payload(n: usize) -> String {
    let input = serde_json::json!({"command": format!("{COMMAND}/{n}"), "description": "Look at the change"});
    let call = serde_json::json!({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/", "tool_name": "Bash", "tool_use_id": format!("toolu_{n}"), "tool_input": input});
    call.to_string()
}

fn ratio(a: Duration, b: Duration) -> String {
    format!("{a:.2?} against {b:.2?}: {:.2} times", a.div_duration_f64(b))
}

pub fn run() {
    let sandbox = Sandbox::new();
    let this = std::env::current_exe().unwrap();
    let mut inside = sandbox.command(&["run", "--quiet", "--"]);
    assert!(inside.arg(&this).env(INSIDE, "").status().unwrap().success());

    let [governed, bare] = race(
        300,
        [&mut || quietly(&mut sandbox.command(&["run", "--", "true"])), &mut || {
            quietly(&mut sandbox.program("/bin/true"))
        }],
    );
    row("`gov run -- true` adds", format!("{:.2?}", governed.saturating_sub(bare)));
    row("a verdict on a shell command, in the process", format!("{:.2?}", verdict()));
}

fn verdict() -> Duration {
    let classifier = Arc::new(Settings::default().classifier(&[], Vec::new()));
    let (mut judge, at) = (Judge::new(classifier, &Header::default()), chrono::Utc::now());
    let actor = judge.actor(at, Source::default(), &Actor::root("s"));
    let call = |n| {
        Event::Call(Call::new(
            Some(format!("toolu_{n}")),
            "Bash",
            Action::Shell(format!("{COMMAND}/{n}")),
        ))
    };
    median((0..20_000).map(call).map(|call| time(|| drop(judge.handle(at, actor, call)))).collect())
}

pub fn inside_a_run(old_run: &OsStr) {
    let own = std::env::var_os("GOV_SOCKET").unwrap();
    if !old_run.is_empty() {
        // This run is young. Its steps take turns with those of the old one.
        (0..9).for_each(|n| ask(&own, n));
        let timed = |n: usize| (time(|| ask(old_run, 100_000 + n)), time(|| ask(&own, 9 + n)));
        return (0..10)
            .map(timed)
            .for_each(|(old, young)| println!("{} {}", old.as_nanos(), young.as_nanos()));
    }
    whole_hook();
    (0..100_000).for_each(|n| ask(&own, n));
    let (mut old, mut young) = (Vec::new(), Vec::new());
    for _ in 0..50 {
        let mut second = Command::new("gov");
        let said = second
            .args(["run", "--quiet", "--"])
            .arg(std::env::current_exe().unwrap())
            .env(INSIDE, &own)
            .output()
            .unwrap();
        for (at, nanos) in String::from_utf8(said.stdout).unwrap().split_whitespace().enumerate() {
            [&mut old, &mut young][at % 2].push(Duration::from_nanos(nanos.parse().unwrap()));
        }
    }
    row("a step past the 100,000th, against the 10th to 19th", ratio(median(old), median(young)));
}

/// One request over the socket, without the start of a process that would hide any growth.
fn ask(socket: &OsStr, n: usize) {
    let (mut stream, payload, mut answer) =
        (UnixStream::connect(socket).unwrap(), payload(n), String::new());
    stream.write_all(format!("1 {} hook claude\n{payload}", payload.len()).as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    assert_eq!(answer, "ok\n");
}

fn whole_hook() {
    std::fs::write("payload", payload(0)).unwrap();
    let hook = |program: &OsStr, args: &[&str]| {
        quietly(Command::new(program).args(args).stdin(File::open("payload").unwrap()))
    };
    let gov = || hook(crate::timing::GOV.as_ref(), &["hook", "claude"]);
    let [ours, nothing] = race(2000, [&mut { gov }, &mut || hook("/bin/true".as_ref(), &[])]);
    row("a whole `gov hook claude` process, against /bin/true", ratio(ours, nothing));

    let rival = "cc-safety-net";
    if Command::new(rival).arg("--version").output().is_err() {
        return row(rival, "skipped: it is not on PATH");
    }
    let [theirs, ours] =
        race(30, [&mut || hook(rival.as_ref(), &["hook", "--claude-code"]), &mut { gov }]);
    row("the hook of cc-safety-net, against ours", ratio(theirs, ours));
}
