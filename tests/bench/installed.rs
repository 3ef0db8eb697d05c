//! What an installed hook and the status line cost, late in a long session.

use std::fs::File;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::timing::{median, quietly, race, ratio, row, time};

pub fn run() {
    let sandbox = Sandbox::new();
    let start = |program: &str, args: &[&str], payload: &str| {
        // Not `sandbox.program`, whose fork would add the same long time to both rivals.
        let (mut command, payload) = (Command::new(program), sandbox.root.join(payload));
        command.args(args).env_clear().env("HOME", &sandbox.home).env("GOV_DIR", &sandbox.state);
        quietly(command.stdin(File::open(payload).unwrap()))
    };
    let gov = |args: &[&str], payload: &str| start(crate::timing::GOV, args, payload);
    let hook = |payload: &str| gov(&["hook", "claude", "--installed"], payload);
    let prepare = |name: &str, event: &str, n: usize, mut payload: Value| {
        payload["hook_event_name"] = event.into();
        (payload["session_id"], payload["cwd"]) = (json!("s"), json!(sandbox.work));
        (payload["tool_name"], payload["tool_use_id"]) =
            (json!("Bash"), json!(format!("toolu_{n}")));
        payload["tool_input"] =
            json!({"command": format!("git diff --stat | head -20 && grep -rn login src/{n}")});
        sandbox.write(sandbox.root.join(name), payload.to_string());
    };
    let (mut before, mut after, mut nothing) = (Vec::new(), Vec::new(), Vec::new());
    for n in 0..10_000 {
        prepare("before", "PreToolUse", n, json!({}));
        prepare(
            "after",
            "PostToolUse",
            n,
            json!({"tool_response": {"stdout": format!("line {n}")}}),
        );
        prepare(
            "batch",
            "PostToolBatch",
            n,
            json!({"tool_calls": [{"tool_name": "Bash", "tool_use_id": format!("toolu_{n}")}]}),
        );
        before.push(time(|| hook("before")));
        if n >= 9000 {
            nothing.push(time(|| start("/bin/true", &[], "before")));
        }
        after.push(time(|| hook("after")));
        hook("batch");
    }
    let [before, after, nothing] =
        [before, after, nothing].map(|mut times| median(times.split_off(times.len() - 1000)));
    compare("before a read", before, nothing);
    compare("after a read", after, nothing);
    assert_eq!(sandbox.gov(&["stats", "--json"]).json()["steps"]["read"], 10_000);
    let [status] = race(200, [&mut || gov(&["statusline"], "before")]);
    row("`gov statusline` on a session of 10,000 steps", format!("{status:.2?}"));

    let mut step = 10_000;
    let mut before_a_command = || {
        step += 1;
        let call = json!({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": sandbox.work,
            "tool_name": "Bash", "tool_use_id": step.to_string(), "tool_input": {"command": format!("make {step}")}});
        sandbox.write(sandbox.root.join("command"), call.to_string());
        [time(|| hook("command")), time(|| start("/bin/true", &[], "command"))]
    };
    // So many that most of these hooks come too soon to look for edits.
    (0..1000).for_each(|n| drop(sandbox.write(format!("{n}.py"), "x")));
    let rounds = [(); 100].map(|()| before_a_command());
    compare(
        "before a command",
        median(rounds.map(|it| it[0]).into()),
        median(rounds.map(|it| it[1]).into()),
    );
}

fn compare(when: &str, ours: Duration, nothing: Duration) {
    row(&format!("an installed hook {when}, against /bin/true"), ratio(ours, nothing));
}
