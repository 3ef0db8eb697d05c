//! Programs that are built on an SDK, and agents that an editor starts over ACP, as `docs/guides/sdks.md` shows them.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::rig::model::Asker;
use crate::rig::script::*;
use crate::rig::{Agent, Rig, TASK};

const MANUAL: &str = include_str!("../../docs/guides/sdks.md");

on_agents!(a_program_on_its_sdk_is_governed: claude, codex);
on_agents!(an_editor_starts_it_under_gov_over_acp: codex, opencode; copilot, qwen);
on_agents!(over_acp_it_cannot_pass: gemini);

fn three_plans() -> [Turn; 6] {
    [plan("one"), read("app.py"), plan("two"), shell("git status"), plan("three"), say("Done.")]
}

#[track_caller]
fn assert_governed(rig: &Rig) {
    assert_eq!(rig.told("PLANNING_LOOP"), [4], "{:#?}", rig.model().told());
    let stats = rig.stats();
    assert_eq!((&stats["governed"], &stats["steps"]["read"]), (&json!(true), &json!(2)));
    let bills = rig.model().bills.clone();
    let replies = bills.iter().filter(|(asker, _)| *asker == Asker::Main);
    assert_eq!(stats["tokens"]["output"], replies.map(|(_, bill)| bill.output).sum::<u64>());
    rig.gov(&["check"]).exits(1);
}

fn a_program_on_its_sdk_is_governed(agent: Agent) {
    let mut rig = Rig::new(agent);
    crate::launch::install_in_project(&rig, agent);
    let mut examples = MANUAL.split("```js\n").skip(1).filter_map(|it| it.split("```").next());
    let example = examples.find(|it| it.contains(&format!("/{}-", agent.name()))).unwrap();
    rig.sandbox.write("agent.mjs", example);
    rig.argv(&["node", "agent.mjs"]);
    rig.run(&[], three_plans()).exits(0).says("Done.");
    assert_governed(&rig);
}

/// Has one turn as an editor would, with the command that the manual gives.
fn prompt_over_acp(rig: &Rig, agent: Agent) {
    let mut commands =
        MANUAL.split('`').filter(|it| it.starts_with("gov run -- ") && it.contains("acp"));
    let listed = commands.find(|it| it.contains(agent.name())).unwrap_or("gov run -- gemini --acp");
    let mut command = rig.command(&Vec::from_iter(listed.split(' ')));
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut ask = |method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        writeln!(input, "{request}").unwrap();
        loop {
            // Anything else that `gov` printed here would break the protocol.
            let message: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
            if message["id"] == method {
                assert_eq!(message["error"], Value::Null);
                return message["result"].clone();
            } else if message["method"] == "session/request_permission" {
                let options = message["params"]["options"].as_array().unwrap();
                let allow = options.iter().find(|it| it["kind"] == "allow_once").unwrap();
                let outcome =
                    json!({"outcome": {"outcome": "selected", "optionId": allow["optionId"]}});
                writeln!(
                    input,
                    "{}",
                    json!({"jsonrpc": "2.0", "id": message["id"], "result": outcome})
                )
                .unwrap();
            }
        }
    };
    ask("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}));
    let session = ask("session/new", json!({"cwd": rig.sandbox.work, "mcpServers": []}));
    let prompt = json!([{"type": "text", "text": TASK}]);
    ask("session/prompt", json!({"sessionId": session["sessionId"], "prompt": prompt}));
    drop(input);
    lines.for_each(drop);
    server.wait().unwrap();
}

fn an_editor_starts_it_under_gov_over_acp(agent: Agent) {
    let rig = Rig::new(agent);
    rig.load(three_plans());
    prompt_over_acp(&rig, agent);
    assert_governed(&rig);
}

fn over_acp_it_cannot_pass(agent: Agent) {
    let rig = Rig::new(agent);
    rig.load([read("app.py")]);
    prompt_over_acp(&rig, agent);
    assert_eq!(rig.told("return user.name"), [0]);
    rig.gov(&["check"]).exits(2).says("--acp");
}
