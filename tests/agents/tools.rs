//! Every tool that a running agent offers its model is in `gov`'s table for that agent.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::rig::model::each;
use crate::rig::{Agent, Rig};

on_each_agent!(no_built_in_tool_is_unknown);

/// The names as hooks spell them, wherever each API keeps them.
fn collect(tools: &Value, namespace: &str, names: &mut BTreeSet<String>) {
    for tool in each(tools) {
        let name =
            [&tool["name"], &tool["function"]["name"], &tool["custom"]["name"], &tool["type"]]
                .into_iter()
                .find_map(Value::as_str)
                .unwrap_or_default();
        match [&tool["tools"], &tool["functionDeclarations"]]
            .into_iter()
            .find(|inner| inner.is_array())
        {
            Some(inner) => collect(inner, tool["name"].as_str().unwrap_or_default(), names),
            // Codex's script tool fires no hook itself, and describes the tools that do.
            None if name == "exec" => {
                let described = tool["description"].as_str().unwrap().split("### `").skip(1);
                names.extend(described.map(|rest| rest.split('`').next().unwrap().to_owned()));
            }
            None => drop(names.insert(format!("{namespace}{name}"))),
        }
    }
}

fn no_built_in_tool_is_unknown(agent: Agent) {
    let mut names = BTreeSet::new();
    for more_tools in [false, true] {
        let mut rig = Rig::new(agent);
        match agent {
            _ if !more_tools => {}
            Agent::Claude => [("CLAUDE_CODE_ENABLE_TASKS", "0"), ("ENABLE_TOOL_SEARCH", "true")]
                .into_iter()
                .for_each(|(name, value)| rig.set(name, value)),
            Agent::Codex => rig.add_args(&["-m", "gpt-5.5"]),
            Agent::Gemini => rig.argv[4] = "plan".into(),
            Agent::Opencode => rig.set("OPENCODE_EXPERIMENTAL", "1"),
            Agent::Kilo => rig.set("KILO_EXPERIMENTAL", "1"),
            Agent::Pi => rig.add_args(&["--tools", "+grep,+find,+ls,+codemode"]),
            Agent::Copilot => rig.add_args(&[
                "--model",
                "claude-sonnet-4.5",
                "--autopilot",
                "--max-autopilot-continues=0",
            ]),
            Agent::Qwen => rig.argv[2] = "plan".into(),
        }
        rig.run(&[], []).exits(0);
        for (_, request) in &rig.model().requests {
            collect(&request["tools"], "", &mut names);
            each(&request["input"]).for_each(|item| collect(&item["tools"], "", &mut names));
        }
    }
    assert!(names.len() >= if agent == Agent::Pi { 8 } else { 10 }, "{names:?}");
    names.insert("made_up".into());

    let (rig, input) = (Rig::new(agent), json!({"command": "ls"}));
    let event = if agent == Agent::Gemini { "BeforeTool" } else { "PreToolUse" };
    let payload = |tool: &String| match agent {
        Agent::Opencode | Agent::Pi | Agent::Kilo => {
            json!({"event": "before", "session": "s", "tool": tool, "args": input})
        }
        _ => {
            json!({"hook_event_name": event, "session_id": "s", "tool_name": tool, "tool_input": input})
        }
    };
    let script: String = names
        .iter()
        .map(|tool| format!("echo '{}' | gov hook {}\n", payload(tool), agent.name()))
        .collect();
    rig.gov(&["run", "--on-loop", "report", "--", "sh", "-c", &script]).exits(0);
    let log = rig.gov(&["log", "--json"]).exits(0).stdout;
    let steps = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let unknown =
        steps.filter(|step| step["reason"].as_str().unwrap().contains("not a tool that gov knows"));
    assert_eq!(unknown.map(|step| step["tool"].clone()).collect::<Vec<_>>(), ["made_up"]);
}
