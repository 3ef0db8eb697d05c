//! The ways in which editors start an agent, in which no command can be put in front of it.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{assert_third_plan_refused, installed, three_plans};
use crate::rig::{Agent, TASK};
use crate::sandbox::Ran;

on_agents!(through_the_agent_sdk: claude);
on_agents!(through_the_app_server: codex);

fn through_the_agent_sdk(agent: Agent) {
    let rig = installed(agent);
    let path = std::env::var_os("PATH").unwrap();
    let bin = std::env::split_paths(&path).find(|folder| folder.join("claude").exists()).unwrap();
    let sdk = bin.join("../@anthropic-ai/claude-agent-sdk/sdk.mjs");
    let program = format!(
        "import {{ query }} from {sdk:?};
         for await (const _ of query({{ prompt: {TASK:?}, options: {{ allowedTools: ['Bash', 'Write'] }} }}));"
    );
    rig.load(three_plans());
    Ran::of(&mut rig.command(&["node", "--input-type=module", "-e", &program])).exits(0);
    assert_third_plan_refused(&rig, agent);
}

fn through_the_app_server(agent: Agent) {
    let rig = installed(agent);
    rig.load(three_plans());
    let mut command = rig.command(&["codex", "app-server"]);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut requests = server.stdin.take().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut ask = |request: Value, is_answer: &dyn Fn(&Value) -> bool| {
        writeln!(requests, "{request}").unwrap();
        lines
            .by_ref()
            .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
            .find(is_answer)
            .unwrap()
    };
    let client = json!({"clientInfo": {"name": "editor", "version": "1"}});
    ask(json!({"id": 1, "method": "initialize", "params": client}), &|it| it["id"] == 1);
    let start = json!({"id": 2, "method": "thread/start", "params": {"cwd": rig.sandbox.work}});
    let thread = ask(start, &|it| it["id"] == 2)["result"]["thread"]["id"].clone();
    let turn = json!({"threadId": thread, "input": [{"type": "text", "text": TASK}]});
    ask(json!({"id": 3, "method": "turn/start", "params": turn}), &|it| {
        it["method"] == "turn/completed"
    });
    assert_third_plan_refused(&rig, agent);
    drop(requests);
    server.wait().unwrap();
}
