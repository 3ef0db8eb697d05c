//! Tokens equal the model's bill, and a transcript replays as the run went.

use std::fs;

use serde_json::{Value, json};

use crate::rig::model::{Asker, Bill};
use crate::rig::script::*;
use crate::rig::{Agent, Rig, TASK};
use crate::sandbox::Ran;

on_each_agent!(tokens_equal_the_bill_with_a_subagent_and_after_a_resume);
on_two_agents!(
    a_replay_agrees_with_the_live_run,
    each_reply_belongs_to_the_branch_on_which_it_was_made,
);
on_agents!(stream_json_has_the_same_steps_and_tokens: claude);
on_agents!(a_request_that_is_not_recorded_still_counts: claude);
on_agents!(a_run_with_no_transcript_has_unknown_tokens: claude);
on_agents!(each_call_of_a_script_is_a_step: codex);

/// What has been billed since the script was loaded, as `gov stats` shows it.
pub fn billed(rig: &Rig, agent: Agent) -> Value {
    let model = rig.model();
    // opencode and Kilo ask for a title, and record that request nowhere.
    let bills = model.bills.iter().filter(|(asker, _)| {
        !matches!(agent, Agent::Opencode | Agent::Kilo) || *asker != Asker::Side
    });
    let sum = |kind: fn(&Bill) -> u64| bills.clone().map(|(_, bill)| kind(bill)).sum::<u64>();
    json!({
        "input": sum(|bill| bill.input),
        "cache_read": sum(|bill| bill.cache_read),
        "cache_write": sum(|bill| bill.cache_write),
        "output": sum(|bill| bill.output),
        "reasoning": sum(|bill| bill.reasoning),
        "total": sum(|bill| bill.input + bill.cache_read + bill.cache_write + bill.output),
    })
}

/// The sessions that the agent's own files give, with no ledger at hand.
fn replayed(rig: &Rig) -> Value {
    let mut command = rig.command(&["gov", "stats", "--history", "--json"]);
    Ran::of(command.env("GOV_DIR", rig.sandbox.root.join("no-ledgers"))).exits(0).json()
}

fn assert_replay_agrees(rig: &Rig) {
    let (live, history) = (rig.stats(), replayed(rig));
    let [replay] = history["sessions"].as_array().unwrap().as_slice() else { panic!("{history}") };
    for field in ["steps", "cycles", "budget", "tokens", "tokens_by_activity"] {
        assert_eq!(replay[field], live[field], "{field}");
    }
    let loops = |stats: &Value| -> Vec<Value> {
        stats["loops"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["step"], it["updates"]]))
            .collect()
    };
    assert_eq!(loops(replay), loops(&live));
}

pub fn resume(rig: &mut Rig, agent: Agent) {
    let id = replayed(rig)["sessions"][0]["session"].as_str().unwrap().to_owned();
    match agent {
        Agent::Claude | Agent::Gemini | Agent::Copilot | Agent::Qwen => {
            rig.add_args(&["--resume", &id])
        }
        Agent::Codex => rig.argv(&["codex", "exec", "resume", &id, TASK]),
        Agent::Opencode | Agent::Pi | Agent::Kilo => rig.add_args(&["--session", &id]),
    }
}

fn tokens_equal_the_bill_with_a_subagent_and_after_a_resume(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.run(&[], [read("app.py"), delegate([write("sub.py", "x")]), plan("one")]).exits(0);
    let (first, stats) = (billed(&rig, agent), rig.stats());
    assert_eq!(stats["tokens"], first);
    let bills = rig.model().bills.clone();
    // With no subagent, as in pi, the third reply writes.
    let (_, wrote) = bills.iter().find(|(asker, _)| *asker == Asker::Subagent).unwrap_or(&bills[2]);
    assert_eq!(stats["tokens_by_activity"]["execution"]["output"], wrote.output);

    resume(&mut rig, agent);
    rig.load([read("app.py")]);
    Ran::of(&mut rig.command(&rig.argv.iter().map(String::as_str).collect::<Vec<_>>())).exits(0);
    let bare = billed(&rig, agent);
    rig.run(&[], [write("fix.py", "x")]).exits(0);
    let last = billed(&rig, agent);
    assert_eq!(rig.stats()["tokens"], last);

    let history = rig.gov(&["stats", "--history", "--json"]).exits(0).json();
    let tokens: Vec<_> =
        history["sessions"].as_array().unwrap().iter().map(|it| &it["tokens"]).collect();
    assert_eq!(tokens, [&first, &bare, &last], "each turn counts once, governed or not");
    fs::remove_dir_all(&rig.sandbox.home).unwrap();
    assert_eq!(rig.stats()["tokens"], last, "the ledger outlives the agent's files");
}

fn a_replay_agrees_with_the_live_run(agent: Agent) {
    let rig = Rig::new(agent);
    let script = [
        plan("one"),
        together([read("app.py"), shell("git status")]),
        plan("two"),
        read("missing.py"),
        plan("three"),
        tool("no_such_tool", json!({})),
        delegate([read("app.py"), write("sub.py", "x")]),
        shell("sh -c ./missing"),
        plan("four"),
    ];
    rig.run(&[], script).exits(0);
    assert_eq!(rig.stats()["steps"]["refused"], 1);
    assert_replay_agrees(&rig);
}

fn stream_json_has_the_same_steps_and_tokens(agent: Agent) {
    for format in ["stream-json", "json"] {
        let mut rig = Rig::new(agent);
        rig.add_args(&["--verbose", "--output-format", format]);
        let script = [plan("a"), read("app.py"), plan("b"), delegate([read("app.py")]), plan("c")];
        rig.sandbox.write("output", rig.run(&[], script).exits(0).stdout);
        let (live, replay) = (rig.stats(), rig.gov(&["stats", "--json", "output"]).exits(0).json());
        assert_eq!(replay["steps"], live["steps"], "{format}");
        for kind in ["input", "cache_read", "cache_write", "output"] {
            assert_eq!(replay["tokens"][kind], billed(&rig, agent)[kind], "{kind} in {format}");
        }
        rig.gov(&["check", "output"]).exits(1);
    }
}

fn a_request_that_is_not_recorded_still_counts(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.run(&[], [read("app.py")]).exits(0);
    rig.argv(&["claude", "-p", "/compact"]);
    resume(&mut rig, agent);
    rig.run(&[], [say("<summary>Nothing yet.</summary>")]).exits(0);
    assert_ne!(billed(&rig, agent)["total"], 0);
    assert_eq!(rig.stats()["tokens"], billed(&rig, agent));
}

fn a_run_with_no_transcript_has_unknown_tokens(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.add_args(&["--no-session-persistence"]);
    rig.run(&[], [read("app.py")]).exits(0);
    assert_eq!(rig.stats()["tokens"], Value::Null);
    rig.gov(&["stats"]).exits(0).says("was not found");
}

fn each_call_of_a_script_is_a_step(agent: Agent) {
    let rig = Rig::new(agent);
    let script = |text: &str| tool("exec", text.into());
    let update = |step: &str| {
        format!("tools.update_plan({{plan: [{{step: '{step}', status: `pending`}}]}})")
    };
    let [a, b, c, d] = ["a", "b", "c", "d"].map(update);
    rig.run(
        &[],
        [
            script(&format!("await {a}; for (const f of [1, 2]) await tools.exec_command({{cmd: `echo ${{f}}`}});")),
            script(&format!("await {b}; if (false) await tools.exec_command({{cmd: 'touch never'}});")),
            script(&format!("await tools.exec_command({{cmd: 'ls'}}); await {c}; await tools.exec_command({{cmd: 'touch after'}});")),
            script(&format!("text(await Promise.allSettled([{d}]));")),
            script("await tools.exec_command({cmd: 'touch broken'"),
            write("fix.py", "x"),
        ],
    )
    .exits(0);
    let steps = json!({"plan": 2, "progress": 0, "read": 3, "write": 1, "run": 0, "refused": 2});
    assert_eq!(rig.stats()["steps"], steps);
    assert_replay_agrees(&rig);
}

fn each_reply_belongs_to_the_branch_on_which_it_was_made(agent: Agent) {
    let mut rig = Rig::new(agent);
    if agent == Agent::Codex {
        // Its own sandbox keeps `.git` read-only.
        rig.add_args(&["--add-dir", ".git"]);
    }
    rig.run(&[], [read("app.py"), shell("git switch -qc second"), write("fix.py", "x")]).exits(0);
    let stats = rig.gov(&["stats", "--json", "--by", "branch"]).exits(0).json();
    let group = |it: &Value| {
        let has_tokens = |activity: &str| it["tokens_by_activity"][activity]["total"] != 0;
        json!([it["key"], has_tokens("gathering"), has_tokens("execution"), has_tokens("other")])
    };
    let groups = Value::from_iter(stats["groups"].as_array().unwrap().iter().map(group));
    assert_eq!(groups[1], json!(["second", false, true, true]), "{stats}");
    assert_eq!(groups[0].as_array().unwrap()[..3], [json!("main"), json!(true), json!(true)]);
}
