//! What a wrapper owes its child and its caller. The rows that need a terminal are in `terminal.rs`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

use rustix::process::Signal;

use super::{signal, state, until};
use crate::sandbox::{Ran, Sandbox};

#[test]
fn the_child_s_status_comes_back_unchanged() {
    for status in [0, 1, 2, 42, 255] {
        Sandbox::new().run(&[], &format!("exit {status}")).exits(status);
    }
}

#[test]
fn failures_to_start_have_the_statuses_of_timeout() {
    let sandbox = Sandbox::new();
    sandbox.write("data", "");
    sandbox
        .gov(&["run", "--", "no-such-program"])
        .exits(127)
        .says("no-such-program: command not found")
        .says("could not be started");
    sandbox.gov(&["run", "--", "./data"]).exits(126).says("./data");
    for args in [
        &["run"][..],
        &["run", "--on-loop", "maybe", "--", "true"],
        &["run", "--timeout=5", "--", "true"],
    ] {
        sandbox.gov(args).exits(125);
    }
}

#[test]
fn gov_dies_by_its_child_s_signal_after_closing_the_ledger() {
    for (name, number) in [("INT", 2), ("KILL", 9), ("PIPE", 13), ("TERM", 15)] {
        let sandbox = Sandbox::new();
        let ended = sandbox
            .command(&["run", "--", "sh", "-c", &format!("gov step read; kill -{name} $$")])
            .output()
            .unwrap();
        assert_eq!(ended.status.signal(), Some(number));
        assert_eq!(sandbox.latest_stats()["exit_status"], 128 + number);
    }
}

#[test]
fn signals_from_a_process_are_forwarded_and_gov_waits() {
    for (name, sent) in
        [("TERM", Signal::TERM), ("HUP", Signal::HUP), ("INT", Signal::INT), ("QUIT", Signal::QUIT)]
    {
        let sandbox = Sandbox::new();
        let mut gov = sandbox.start_run(&format!(
            "trap 'gov step write; exit 7' {name}; touch ready; while :; do sleep 0.02; done"
        ));
        signal(&gov, sent);
        assert_eq!(gov.wait().unwrap().code(), Some(7), "{name}");
        assert_eq!(sandbox.latest_stats()["steps"]["write"], 1);
    }
}

#[test]
fn a_stopped_child_is_continued_so_that_it_can_act_on_term() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.command(&[
        "run",
        "--",
        "sh",
        "-c",
        "trap 'exit 7' TERM; echo $$ > pid; kill -STOP $$; sleep 0.1",
    ]);
    let mut gov = run.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    until(|| state(sandbox.text_of("pid")) == Some('T'));
    signal(&gov, Signal::TERM);
    assert_eq!(gov.wait().unwrap().code(), Some(7));
}

#[test]
fn a_stop_is_term_and_then_kill_for_the_child_and_all_below_it() {
    let sandbox = Sandbox::new();
    let script = "(trap '' TERM; exec sleep 600) & echo $! > pid; trap 'touch termed' TERM; gov step plan; while :; do sleep 0.02; done";
    sandbox.run(&["--on-loop=stop", "--max-plan-updates=0"], script).exits(121);
    assert!(sandbox.work.join("termed").exists());
    assert_eq!(state(sandbox.text_of("pid")), None);
}

#[test]
fn the_streams_are_the_caller_s_own() {
    let sandbox = Sandbox::new();
    let script = "echo in > i; gov run -- sh -c 'cat; test -f /dev/stdin -a -f /dev/stdout -a -f /dev/stderr' < i > o 2> e";
    Ran::of(sandbox.program("sh").args(["-c", script])).exits(0);
    assert_eq!(sandbox.text_of("o"), "in\n");
}

#[cfg(target_os = "linux")]
#[test]
fn the_child_starts_with_the_caller_s_mask_and_dispositions() {
    let sandbox = Sandbox::new();
    for caller in [&[][..], &["--ignore-signal=HUP,PIPE,CHLD,INT", "--block-signal=USR1,TERM,CHLD"]]
    {
        let seen = |wrapper: &[&str]| {
            Ran::of(sandbox.program("env").args(caller).args(wrapper).args([
                "grep",
                "^Sig[BI]",
                "/proc/self/status",
            ]))
            .exits(0)
            .stdout
        };
        assert_eq!(seen(&["gov", "run", "--"]), seen(&[]));
    }
}

#[test]
fn a_term_is_never_lost_however_early_it_comes() {
    let sandbox = Sandbox::new();
    for delay in 0..40 {
        let mut gov =
            sandbox.command(&["run", "--", "sleep", "600"]).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_micros(delay * 400));
        signal(&gov, Signal::TERM);
        until(|| gov.try_wait().unwrap().is_some());
        assert_eq!(gov.wait().unwrap().signal(), Some(15));
    }
}

#[test]
fn a_reader_that_leaves_is_no_error_and_check_keeps_its_status() {
    let sandbox = Sandbox::new();
    sandbox.run(&[], "gov step plan; gov step plan; gov step plan");
    for (command, status) in [("log", 0), ("check", 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Ran::of(sandbox.command(&[command]).stdout(writer)).exits(status).stderr, "");
    }
}

#[test]
fn a_grandchild_that_holds_the_streams_does_not_hold_gov() {
    let sandbox = Sandbox::new();
    let mut gov = sandbox.start_run("sleep 600 & echo $! > pid; touch ready");
    until(|| gov.try_wait().unwrap().is_some());
    assert!(
        state(sandbox.text_of("pid")).is_some(),
        "what a finished run leaves behind is the user's"
    );
    Ran::of(sandbox.program("sh").args(["-c", "kill $(cat pid)"])).exits(0);
}

#[test]
fn a_killed_gov_leaves_an_interrupted_session_and_no_agent() {
    let sandbox = Sandbox::new();
    let mut gov = sandbox.start_run("gov step write; sleep 600 & echo $! > below; echo $$ > pid; printf %s $GOV_SOCKET > socket; touch ready; wait");
    assert_eq!(sandbox.latest_stats()["outcome"], "running");
    signal(&gov, Signal::KILL);
    gov.wait().unwrap();
    until(|| ["pid", "below"].iter().all(|file| state(sandbox.text_of(file)).is_none()));
    until(|| !std::path::Path::new(&sandbox.text_of("socket")).parent().unwrap().exists());
    assert_eq!(sandbox.latest_stats()["outcome"], "interrupted");
    sandbox.gov(&["check"]).exits(2);
}

#[test]
fn arguments_pass_byte_for_byte() {
    let words: [&[u8]; 6] = [b"", b"--help", b"--", b"a b\n$(c)", b"\xff\xfe", b"--quiet"];
    let output = Sandbox::new()
        .command(&["run", "--", "printf", "%s|"])
        .args(words.map(OsStr::from_bytes))
        .output()
        .unwrap();
    assert_eq!(output.stdout, [words.join(&b'|'), b"|".into()].concat());
}
