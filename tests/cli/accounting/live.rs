//! Real runs: their summary, and `gov status` and `gov log --follow` while they last.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Runs `before`, waits for a line on stdin, and runs `after`. Returns once it waits.
fn paused_run(sandbox: &Sandbox, before: &str, after: &str) -> Child {
    let script = format!("{before}; echo waiting; read line; {after}");
    let mut command = sandbox.command(&["run", "--quiet", "--", "sh", "-c", &script]);
    let mut run =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    run
}

fn finish(mut run: Child) {
    writeln!(run.stdin.as_ref().unwrap()).unwrap();
    run.wait().unwrap();
}

#[test]
fn status_tells_a_program_when_to_execute() {
    let script = "for kind in read write write plan plan write plan; do gov step $kind; gov status --json; done";
    let ran = Sandbox::new().run(&[], script).exits(0);
    let advice = ran.stdout.lines().map(|line| {
        let status: Value = serde_json::from_str(line).unwrap();
        assert_eq!([&status["outcome"], &status["phase"]], ["running", "execute"]);
        json!([status["updates_left"], status["should_execute"], status["planning_heavy"]])
    });
    let fresh = json!([2, false, false]);
    assert_eq!(
        Value::from_iter(advice),
        json!([fresh, fresh, fresh, [1, false, false], [0, true, false], fresh, [1, false, false]])
    );
}

#[test]
fn status_from_another_terminal_prefers_the_live_session_to_a_later_one() {
    let sandbox = Sandbox::new();
    sandbox.gov(&["status"]).exits(2).says("no session has run");
    let run = paused_run(&sandbox, "gov step plan", "true");
    sandbox.run(&[], "gov step write").exits(0);
    let live = sandbox.gov(&["status"]).exits(0);
    live.says("running: execute phase, 1 of 2 plan updates left, 0 executions, should execute");
    finish(run);
    sandbox
        .gov(&["status"])
        .exits(0)
        .says("finished: execute phase, 2 of 2 plan updates left, 1 execution");
}

#[test]
fn following_prints_each_step_once_and_ends_with_the_run() {
    let sandbox = Sandbox::new();
    let run = paused_run(&sandbox, "gov step plan", "gov step plan; gov step plan");
    sandbox.gov(&["check"]).exits(2).says("still running");
    let mut log =
        sandbox.command(&["log", "--follow", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut steps = BufReader::new(log.stdout.take().unwrap()).lines().map(|line| {
        let row: Value = serde_json::from_str(&line.unwrap()).unwrap();
        json!([row["step"], row["verdict"]])
    });
    assert_eq!(steps.next(), Some(json!([1, "allowed"])));
    finish(run);
    assert_eq!(Value::from_iter(steps), json!([[2, "allowed"], [3, "refused"]]));
    assert!(log.wait().unwrap().success());
}

#[test]
fn a_run_ends_with_its_steps_loops_and_tokens() {
    let script = "for n in 1 2 3; do gov step plan; done; gov step write
        gov step usage --model gpt-5 --input 8000 --output 1000";
    let ran = Sandbox::new().run(&[], script).exits(0);
    ran.says("4 steps (2 plan, 1 write, 1 refused), 1 planning loop, 1 cycle")
        .says("9,000 tokens, $0.02: 8,000 input, 0 cache read, 0 cache write, 1,000 output");
}
