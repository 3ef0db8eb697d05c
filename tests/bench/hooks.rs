//! What `gov` adds to a tool call, to a long session, and to the start of a run.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use crate::config::Settings;
use crate::rule::event::{Action, Actor, Call, Done, Event};
use crate::rule::judge::{Judge, Source};
use crate::rule::record::Header;
use crate::rule::result::CallResult;
use crate::sandbox::Sandbox;
use crate::timing::{GOV, median, quietly, race, ratio, row, time};

/// Set when the benchmark is the child of a `gov run`. It holds the job to do there, or the socket of an old run.
pub const INSIDE: &str = "GOV_BENCH_INSIDE";
const COMMAND: &str = "git diff --stat HEAD~1 | head -20 && grep -rn login src";
const OUTPUT: &str = "src/login.rs:12: if tries > 3 { return fail(user); } // see the note above";

/// Claude Code's payload before call `n`, or after it. `output` is the text of a JSON string.
fn payload(n: usize, output: Option<&str>) -> String {
    let event = if output.is_some() { "PostToolUse" } else { "PreToolUse" };
    let response =
        output.map(|text| format!(r#","tool_response":{{"stdout":"{text}","stderr":""}}"#));
    format!(
        r#"{{"hook_event_name":"{event}","session_id":"s","cwd":"/","tool_name":"Bash","tool_use_id":"toolu_{n}","tool_input":{{"command":"{COMMAND}/{n}","description":"Look at the change"}}{}}}"#,
        response.unwrap_or_default()
    )
}

/// Makes `gov` start this benchmark under `gov run`, to do a job there.
fn under_a_run<'a>(gov: &'a mut Command, job: &OsStr) -> &'a mut Command {
    gov.args(["run", "--quiet", "--"]).arg(std::env::current_exe().unwrap()).env(INSIDE, job)
}

fn do_inside(job: &str) {
    assert!(
        under_a_run(&mut Sandbox::new().program(GOV), job.as_ref()).status().unwrap().success()
    );
}

pub fn process() {
    do_inside("process");
}

pub fn long_session() {
    do_inside("long-session");
}

pub fn start() {
    let sandbox = Sandbox::new();
    let [governed, bare] = race(
        300,
        [&mut || quietly(sandbox.program(GOV).args(["run", "--", "true"])), &mut || {
            quietly(&mut sandbox.program("/bin/true"))
        }],
    );
    row("`gov run -- true` adds", format!("{:.2?}", governed.saturating_sub(bare)));
}

pub fn verdict() {
    const CALLS: usize = 20_000;
    let classifier = Arc::new(Settings::default().classifier(&[], Vec::new()));
    let (mut judge, at) = (Judge::new(classifier, &Header::default()), chrono::Utc::now());
    let actor = judge.actor(at, Source::default(), &Actor::root("s"));
    let step = |n| {
        let call = Call::new(None, "Bash", Action::Shell(format!("{COMMAND}/{n}")));
        time(|| {
            judge.handle(at, actor, Event::Call(call));
            let result = Some(CallResult::masked(false, OUTPUT));
            judge.handle(at, actor, Event::Done(Done { result, ..Done::default() }));
        })
    };
    let took = median((0..CALLS).map(step).collect());
    row("a verdict on a shell command and its result, in the process", format!("{took:.2?}"));

    // The program's own judge, with the reading of a transcript on top. One conversation takes one thread.
    let lines = |n| {
        let line = |role: &str, block: String| {
            format!(
                r#"{{"type":"{role}","sessionId":"s","uuid":"{role}{n}","timestamp":"2026-01-01T00:00:00Z","message":{{"id":"m{n}","content":[{block}]}}}}"#
            ) + "\n"
        };
        let call = format!(
            r#"{{"type":"tool_use","id":"t{n}","name":"Bash","input":{{"command":"{COMMAND}/{n}"}}}}"#
        );
        let result =
            format!(r#"{{"type":"tool_result","tool_use_id":"t{n}","content":"{OUTPUT}"}}"#);
        line("assistant", call) + &line("user", result)
    };
    let sandbox = Sandbox::new();
    sandbox.write("s.jsonl", (0..CALLS).map(lines).collect::<String>());
    let stats = sandbox.program(GOV).args(["stats", "--json", "s.jsonl"]).output().unwrap();
    let stats: serde_json::Value = serde_json::from_slice(&stats.stdout).unwrap();
    assert_eq!(stats["steps"]["read"], CALLS);
    let [took] = race(5, [&mut || quietly(sandbox.program(GOV).args(["check", "s.jsonl"]))]);
    row(
        "at most, as `gov check` of a transcript over its calls",
        format!("{:.2?}", took / CALLS as u32),
    );
}

pub fn inside_a_run(job: &OsStr) {
    let own = std::env::var_os("GOV_SOCKET").unwrap();
    match job.to_str() {
        Some("process") => whole_hook(&own),
        Some("long-session") => many_steps(&own),
        _ => {
            // This run is young. Its steps take turns with those of the old one.
            (0..9).for_each(|n| step(&own, n));
            let first = 100_000 + 10 * std::process::id() as usize;
            for n in 0..10 {
                let (old, young) = (time(|| step(job, first + n)), time(|| step(&own, 9 + n)));
                println!("{} {}", old.as_nanos(), young.as_nanos());
            }
        }
    }
}

fn many_steps(own: &OsStr) {
    let run = std::os::unix::process::parent_id().to_string();
    let [early, late] = [0..1000, 1000..100_000].map(|steps| {
        steps.for_each(|n| step(own, n));
        let kilobytes =
            Command::new("ps").args(["-o", "rss=", "-p", &run]).output().unwrap().stdout;
        String::from_utf8(kilobytes).unwrap().trim().parse::<f64>().unwrap() * 1024.0 / 1e6
    });
    row(
        "memory of `gov run` after 100,000 steps, against 1,000",
        format!("{late:.1} MB against {early:.1} MB"),
    );
    let (mut old, mut young) = (Vec::new(), Vec::new());
    for _ in 0..50 {
        let said = under_a_run(&mut Command::new(GOV), own).output().unwrap();
        for (at, nanos) in String::from_utf8(said.stdout).unwrap().split_whitespace().enumerate() {
            [&mut old, &mut young][at % 2].push(Duration::from_nanos(nanos.parse().unwrap()));
        }
    }
    row("a step past the 100,000th, against the 10th to 19th", ratio(median(old), median(young)));
}

/// A call and its result.
fn step(socket: &OsStr, n: usize) {
    ask(socket, &payload(n, None));
    ask(socket, &payload(n, Some(OUTPUT)));
}

/// One request over the socket, without the start of a process that would hide any growth.
fn ask(socket: &OsStr, payload: &str) {
    let (mut stream, mut answer) = (UnixStream::connect(socket).unwrap(), String::new());
    stream.write_all(format!("{} hook claude\n{payload}", payload.len()).as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    assert_eq!(answer, "ok\n");
}

fn whole_hook(own: &OsStr) {
    let hook = |program: &str, args: &[&str]| {
        quietly(Command::new(program).args(args).stdin(File::open("payload").unwrap()))
    };
    let (gov, nothing) = (|| hook(GOV, &["hook", "claude"]), || hook("/bin/true", &[]));
    fs::write("payload", payload(0, None)).unwrap();
    let [ours, bare] = race(2000, [&mut { gov }, &mut { nothing }]);
    row("a whole `gov hook claude` process, against /bin/true", ratio(ours, bare));

    let rival = "cc-safety-net";
    if Command::new(rival).arg("--version").output().is_ok() {
        let [theirs, ours] =
            race(30, [&mut || hook(rival, &["hook", "--claude-code"]), &mut { gov }]);
        row("the hook of cc-safety-net, against ours", ratio(theirs, ours));
    } else {
        row(rival, "skipped: it is not on PATH");
    }

    let output = format!("{OUTPUT}\\n").repeat(1_000_000 / OUTPUT.len());
    let round = |n| {
        fs::write("payload", payload(n, Some(&output))).unwrap();
        ask(own, &payload(n, None));
        race(1, [&mut { gov }, &mut { nothing }, &mut || hook("cat", &[])])
    };
    let rounds: Vec<_> = (1..=300).map(round).collect();
    let [ours, bare, cat] = [0, 1, 2].map(|job| median(rounds.iter().map(|it| it[job]).collect()));
    row("the hook after a result of 1 MB, against /bin/true", ratio(ours, bare));
    row("and against `cat`, which reads its input too", ratio(ours, cat));
}
