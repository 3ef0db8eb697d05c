//! `gov status --all` and `gov watch`, with no terminal.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::conversation::Conversation;
use crate::sandbox::{Ran, Sandbox};

fn at<'a>(sandbox: &'a Sandbox, id: &str, time: &'a str) -> Conversation<'a> {
    let chat =
        Conversation { env: vec![("GOV_TEST_TIME", time)], ..Conversation::named(sandbox, id) };
    chat.prompt(if id == "looked" { "gov: look" } else { "Fix it" });
    chat
}

fn gov(sandbox: &Sandbox, args: &[&str]) -> Ran {
    Ran::of(sandbox.command(args).env("GOV_TEST_TIME", "2026-12-01T10:10:00Z")).exits(0)
}

fn state(sandbox: &Sandbox) -> Value {
    let all = sandbox.gov(&["status", "--all", "--json"]).exits(0).json();
    let one = sandbox.gov(&["status", "--json"]).exits(0).json();
    assert_eq!(all["sessions"][0]["state"], one["state"]);
    one["state"].clone()
}

#[test]
fn those_that_need_a_person_come_first() {
    let sandbox = Sandbox::new();
    at(&sandbox, "old", "2026-11-29T10:00:00Z").hook("SessionEnd", json!({}));
    at(&sandbox, "ended", "2026-12-01T08:00:00Z").hook("SessionEnd", json!({}));
    at(&sandbox, "working", "2026-12-01T10:09:30Z").shell("tail -f '\x1b]0;owned\x07' 日本語.log");
    at(&sandbox, "idle", "2026-11-20T10:00:00Z").end_turn();
    at(&sandbox, "esc", "2026-12-01T10:05:00Z").hook("Interrupt", json!({}));
    let stuck = at(&sandbox, "stuck", "2026-12-01T10:03:00Z");
    for plan in ["a", "b", "c"] {
        stuck.plan(plan);
    }
    let asks = at(&sandbox, "asks", "2026-12-01T10:02:00Z");
    // No other test starts this program, which would look like the permission being given.
    asks.shell("unexpand");
    asks.hook("PermissionRequest", json!({}));
    let question = json!({"tool_name": "AskUserQuestion", "tool_input": {}});
    at(&sandbox, "question", "2026-12-01T10:01:00Z").hook("PreToolUse", question);
    // Last, since later conversations of the same process would be read-only too.
    at(&sandbox, "looked", "2026-12-01T10:04:00Z").end_turn();

    let listed = gov(&sandbox, &["status", "--all"]).stdout;
    insta::assert_snapshot!(listed);
    assert_eq!(gov(&sandbox, &["watch"]).stdout, listed, "with no terminal it prints once");
    assert_eq!(
        gov(&sandbox, &["status", "--all", "--json"]).json()["sessions"][1],
        json!({
            "session": asks.session(), "agent": "claude", "title": null, "workspace": sandbox.work,
            "branch": null, "state": "waiting", "since": "2026-12-01T10:02:00Z",
            "detail": "permission for Bash unexpand", "tests": null, "cost_usd": null,
        })
    );
}

#[test]
fn a_command_that_starts_shows_that_its_permission_was_given() {
    let sandbox = Sandbox::new();
    let chat = Conversation::new(&sandbox);
    chat.prompt("Fix it");
    chat.shell("numfmt");
    assert_eq!(state(&sandbox), "working");
    chat.hook("PermissionRequest", json!({}));
    assert_eq!(state(&sandbox), "waiting");

    // This process has run the hooks, so to `gov` it is the agent.
    let mut command = sandbox.program("numfmt").stdin(Stdio::piped()).spawn().unwrap();
    assert_eq!(state(&sandbox), "working");
    command.wait().unwrap();
    chat.end_turn();
    assert_eq!(state(&sandbox), "idle");
}

#[test]
fn a_run_that_was_stopped_or_paused_still_needs_a_person() {
    let (stopped, paused, done) = (Sandbox::new(), Sandbox::new(), Sandbox::new());
    stopped
        .run(&["--on-loop", "stop"], "for n in 1 2 3; do gov step plan $n; done; sleep 9")
        .exits(121);
    paused.run(&["--two-phase"], "echo Plan > $GOV_FINDINGS; gov step read a").exits(122);
    done.run(&[], "gov step read a").exits(0);
    assert_eq!([&stopped, &paused, &done].map(state), ["stuck", "waiting", "ended"]);
}
