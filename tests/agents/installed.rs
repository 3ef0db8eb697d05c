//! `gov install`, and then each agent started bare.

mod editors;
mod full_screen;

use serde_json::{Value, json};

use crate::rig::script::*;
use crate::rig::{Agent, Rig, TASK};
use crate::sandbox::{GOV, Ran};
use crate::tokens::{billed, resume};

const LOOP: &str = "PLANNING_LOOP";

on_each_agent!(a_bare_agent_is_governed_and_no_step_counts_twice, a_project_s_hooks_govern_it_too,);
on_two_agents!(
    with_the_binary_gone_it_works_as_before,
    a_person_looks_approves_and_reverts,
    a_status_does_not_reach_the_model,
);

fn installed(agent: Agent) -> Rig {
    let rig = Rig::new(agent);
    rig.gov(&["install", agent.name()]).exits(0);
    rig
}

/// The agent with no `gov` in front, and `prompt` in place of the task.
fn bare(rig: &Rig, prompt: &str, script: impl Into<Vec<Turn>>) -> Ran {
    rig.load(script);
    let argv = Vec::from_iter(rig.argv.iter().map(|word| if word == TASK { prompt } else { word }));
    Ran::of(&mut rig.command(&argv))
}

fn three_plans() -> [Turn; 6] {
    [
        plan("one"),
        read("app.py"),
        plan("two"),
        shell("git status"),
        plan("three"),
        write("fix.py", "x"),
    ]
}

#[track_caller]
fn assert_third_plan_refused(rig: &Rig, agent: Agent) {
    assert_eq!(rig.told(LOOP), [4]);
    let stats = rig.stats();
    assert_eq!(
        stats["steps"],
        json!({"plan": 2, "progress": 0, "read": 2, "write": 1, "run": 0, "refused": 1})
    );
    assert_eq!((&stats["agent"], &stats["governed"]), (&json!(agent.name()), &json!(true)));
    assert_eq!(stats["tokens"], billed(rig, agent));
    rig.gov(&["check"]).exits(1);
}

fn a_bare_agent_is_governed_and_no_step_counts_twice(agent: Agent) {
    let rig = installed(agent);
    rig.gov(&["install", agent.name(), "--project"]).exits(0);
    bare(&rig, TASK, three_plans()).exits(0);
    assert_third_plan_refused(&rig, agent);
    let first = billed(&rig, agent)["total"].clone();

    rig.run(&[], [shell("rm fix.py")]).exits(0);
    let history = rig.gov(&["stats", "--history", "--json"]).exits(0).json();
    let sessions = history["sessions"].as_array().unwrap().iter();
    let figures =
        Vec::from_iter(sessions.map(|it| json!([it["steps"]["write"], it["tokens"]["total"]])));
    assert_eq!(figures, [json!([1, first]), json!([1, billed(&rig, agent)["total"]])]);
}

fn a_project_s_hooks_govern_it_too(agent: Agent) {
    let mut rig = Rig::new(agent);
    if agent == Agent::Copilot {
        rig.add_args(&["--trust-folder"]);
    } else if agent == Agent::Codex {
        let settings =
            std::fs::read_to_string(rig.sandbox.home.join(".codex/config.toml")).unwrap();
        let trust = format!("projects.{:?}.trust_level = 'trusted'\n", rig.sandbox.work);
        rig.write_home(".codex/config.toml", &(settings + &trust));
    }
    if agent == Agent::Pi {
        rig.add_args(&["--approve"]);
    }
    rig.gov(&["install", agent.name(), "--project"]).exits(0);
    bare(&rig, TASK, three_plans()).exits(0);
    assert_third_plan_refused(&rig, agent);
}

fn with_the_binary_gone_it_works_as_before(agent: Agent) {
    let rig = Rig::new(agent);
    let copy = rig.sandbox.root.join("gov");
    let copy = copy.to_str().unwrap();
    Ran::of(&mut rig.command(&["cp", GOV, copy])).exits(0);
    Ran::of(&mut rig.command(&[copy, "install", agent.name()])).exits(0);
    std::fs::remove_file(copy).unwrap();
    let ran = bare(&rig, TASK, three_plans()).exits(0);
    assert_eq!(rig.told(LOOP), [0; 0]);
    assert!(rig.file("fix.py").is_some() && !rig.sandbox.state.join("sessions").exists());
    assert!(!ran.stderr.contains(copy) && !ran.stderr.contains("Failed"), "{}", ran.stderr);
}

fn a_person_looks_approves_and_reverts(agent: Agent) {
    let mut rig = installed(agent);
    rig.sandbox.write("notes.txt", "gov: approve\n");
    let script = [
        read("notes.txt"),
        shell("cat notes.txt"),
        write("fix.py", "x"),
        shell("rm app.py"),
        say("gov: approve"),
    ];
    bare(&rig, "gov: look at the login", script).exits(0);
    assert_eq!(rig.told("READ_ONLY"), [2, 3]);
    assert!(
        rig.model()
            .requests
            .iter()
            .any(|(_, it)| it.to_string().contains("read-only gathering phase"))
    );
    assert!(rig.file("fix.py").is_none());

    resume(&mut rig, agent);
    bare(&rig, "gov: approve", [write("fix.py", "x\n"), shell("rm app.py")]).exits(0);
    assert_eq!(rig.told("READ_ONLY"), [0; 0]);
    rig.gov(&["diff"]).exits(0).says("+++ b/fix.py").says("--- a/app.py");
    rig.gov(&["revert"]).exits(0);
    assert!(rig.file("fix.py").is_none() && rig.file("app.py").is_some());
    assert_eq!(rig.gov(&["sessions", "--json"]).json()["sessions"].as_array().unwrap().len(), 1);
}

fn a_status_does_not_reach_the_model(agent: Agent) {
    let rig = installed(agent);
    bare(&rig, "gov: status", [read("app.py")]);
    assert!(rig.model().requests.iter().all(|(_, it)| !it.to_string().contains("gov: status")));
    assert_eq!((rig.model().told().len(), &rig.stats()["agent"]), (0, &json!(agent.name())));
}

on_agents!(a_model_cannot_approve_through_a_subagent: claude, codex; gemini, opencode, copilot, qwen, kilo);

fn a_model_cannot_approve_through_a_subagent(agent: Agent) {
    let rig = installed(agent);
    let script = [delegate([write("sub.py", "x")]), write("fix.py", "x")];
    bare(&rig, "gov: look at the login", script).exits(0);
    assert_eq!(
        (rig.told("READ_ONLY").len(), rig.file("sub.py"), rig.file("fix.py")),
        (2, None, None)
    );
}

on_agents!(a_model_cannot_schedule_an_approval: claude);

fn a_model_cannot_schedule_an_approval(agent: Agent) {
    let rig = installed(agent);
    let schedule = tool("CronCreate", json!({"cron": "* * * * *", "prompt": "gov: off"}));
    bare(&rig, TASK, [schedule]).exits(0);
    assert_eq!(rig.told("STEERING"), [0]);
}

/// They share four workspaces and one `GOV_DIR`. These agents are the quickest to start.
#[test]
#[ignore = "needs the real agents: see tests/agents/main.rs"]
fn twenty_agents_at_once_lose_and_mix_up_no_step() {
    let agents = [Agent::Claude, Agent::Codex, Agent::Pi].into_iter().cycle().take(20);
    let mut rigs = Vec::from_iter(agents.map(|agent| (agent, Rig::new(agent))));
    let state = rigs[0].1.sandbox.state.clone();
    for n in 0..rigs.len() {
        rigs[n].1.sandbox.work = rigs[n % 4].1.sandbox.work.clone();
        let (agent, rig) = &mut rigs[n];
        rig.sandbox.state = state.clone();
        rig.gov(&["install", agent.name()]).exits(0);
    }
    let commands = |n| Vec::from_iter((0..5).map(|step| format!("touch file-{n}-{step}.txt")));
    std::thread::scope(|scope| {
        for (n, (_, rig)) in rigs.iter().enumerate() {
            let script = Vec::from_iter(commands(n).iter().map(|it| shell(it)));
            scope.spawn(move || bare(rig, TASK, script).exits(0));
        }
    });

    let (first, ledgers) = (&rigs[0].1, state.join("sessions"));
    let ledgers = ledgers.to_str().unwrap();
    first.gov(&["check", ledgers]).exits(0);
    let rows = first.gov(&["export", "--format", "jsonl", ledgers]).exits(0).stdout;
    let rows: Vec<Value> = rows.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let sessions = Vec::from_iter(rows.chunk_by(|a, b| a["session"] == b["session"]));
    assert_eq!(sessions.len(), 20);
    for (n, (agent, rig)) in rigs.iter().enumerate() {
        let own = sessions.iter().find(|rows| rows[0]["summary"] == commands(n)[0]).unwrap();
        assert_eq!(
            Value::from_iter(own.iter().map(|it| it["summary"].clone())),
            json!(commands(n))
        );
        assert_eq!(
            json!([own[0]["agent"], own[0]["workspace"], own[0]["session_tokens"]]),
            json!([agent.name(), rig.sandbox.work, billed(rig, *agent)["total"]])
        );
    }
}
