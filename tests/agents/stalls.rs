//! Judging by results, on every agent: healthy work goes ahead, loops and stalls are refused, and a replay of
//! the run's own transcript finds the same.

mod turns;

use serde_json::json;

use crate::rig::script::*;
use crate::rig::{Agent, Rig, TASK};

const LOOP: &str = "PLANNING_LOOP";
const STALL: &str = "NO_PROGRESS";
const NOT_RUN: &str = "This call was not run";

on_each_agent!(replies_that_bring_nothing_new_are_a_stall);
on_two_agents!(
    healthy_work_is_never_refused,
    a_plan_with_nothing_new_between_is_a_loop,
    no_endless_planning_escapes,
);

/// Several cases in one run. A write of a new file ends each, so that they do not disturb each other.
#[derive(Default)]
struct Cases {
    turns: Vec<Turn>,
    calls: usize,
    marked: Vec<usize>,
}

impl Cases {
    /// `marked` has positions among the case's own calls.
    fn add(&mut self, turns: impl IntoIterator<Item = Turn>, marked: &[usize]) {
        self.marked.extend(marked.iter().map(|at| self.calls + at));
        let end = write(&format!("case{}.py", self.calls), "x\n");
        for turn in turns.into_iter().chain([end]) {
            self.calls += if let Turn::Calls(calls) = &turn { calls.len() } else { 0 };
            self.turns.push(turn);
        }
    }
}

fn rig(agent: Agent, prompt: &str) -> Rig {
    let mut rig = Rig::new(agent);
    rig.argv.iter_mut().filter(|word| *word == TASK).for_each(|word| *word = prompt.into());
    rig.set("CLAUDE_CODE_ENABLE_TASKS", "0");
    if agent == Agent::Gemini {
        rig.merge_json(".gemini/settings.json", json!({"model": {"disableLoopDetection": true}}));
    }
    if agent == Agent::Kilo {
        // Its snapshot at each step would make these long scripts take minutes.
        rig.merge_json(".config/kilo/kilo.json", json!({"snapshot": false}));
    }
    for name in ["a", "b", "c", "d"] {
        rig.sandbox.write(format!("{name}.py"), format!("{name} = 1\n"));
    }
    rig
}

fn healthy_work_is_never_refused(agent: Agent) {
    let (rig, mut cases) = (rig(agent, "Write a better PLAN.md"), Cases::default());
    let names = ["a", "b", "c", "d"];
    let source = |n: usize| read(&format!("{}.py", names[n]));
    cases.add((0..4).flat_map(|n| [source(n), ticked(&names[..=n], 0)]), &[]);
    cases.add(names.map(|name| write(&format!("{name}/TODO.md"), "- [ ] test\n")), &[]);
    let watch = |n| {
        let note = format!("echo '- [ ] run {n}' >> TODO.md");
        [shell("sleep 0.1"), shell("git status --short app.py"), shell(&note)]
    };
    cases.add((0..5).flat_map(watch), &[]);
    cases.add((0..3).flat_map(|n| [source(n), write("PLAN.md", &format!("- idea {n}\n"))]), &[]);
    cases.add(vec![shell("cat /proc/sys/kernel/random/uuid"); 5], &[]);
    cases.add(vec![shell("sleep 0.1; cat a.py"); 5], &[]);
    // One batch is one reply, however many of its calls are repeats.
    let batch = || together((0..4).map(source));
    cases.add([batch(), batch(), source(0)], &[]);
    rig.run(&[], cases.turns).exits(0);
    assert_eq!((rig.told(LOOP), rig.told(STALL)), (vec![], vec![]));
    assert_eq!(rig.file("TODO.md").unwrap().lines().count(), 5);
    assert_eq!(rig.loops_and_stalls(), [0, 0]);
}

fn a_plan_with_nothing_new_between_is_a_loop(agent: Agent) {
    let (mut rig, mut cases) = (rig(agent, "Implement PLAN.md"), Cases::default());
    let get_issue = add_tracker(&mut rig, agent);
    say_continue_twice(&mut rig, agent);
    rig.sandbox.write("test.sh", "echo \"1 failed in 0.$$s\"; exit 1");
    let plans_with = |step: Turn, count: usize| {
        let plans = (0..count).map(|n| plan(&format!("try {n} {step:?}")));
        Vec::from_iter(plans.flat_map(|plan| [step.clone(), plan]).skip(1))
    };
    let rewrite = |path| (0..3).map(move |n| write(path, &format!("- [ ] idea {n}\n")));
    cases.add(rewrite("PLAN.md"), &[2]);
    cases.add(plans_with(say("That is my plan."), 3), &[2]);
    cases.add(plans_with(edit("app.py", "no such line", "x"), 3), &[4]);
    cases.add(plans_with(tool(get_issue, json!({})), 3), &[4]);
    cases.add(plans_with(shell("sh test.sh"), 4), &[6]);
    cases.add(rewrite("docs/superpowers/plans/login.md"), &[2]);
    rig.run(&[], cases.turns).exits(0);
    assert_eq!(rig.told(LOOP), cases.marked, "{:#?}", rig.model().told());
    assert_eq!(rig.told("The login fails").len(), 2, "{:#?}", rig.model().told());
    assert_eq!(rig.loops_and_stalls(), [6, 0]);
}

fn no_endless_planning_escapes(agent: Agent) {
    let (rig, mut cases) = (rig(agent, TASK), Cases::default());
    let items: Vec<String> = (0..23).map(|n| format!("item {n}")).collect();
    let items: Vec<&str> = items.iter().map(String::as_str).collect();
    cases.add((0..23).flat_map(|n| [ticked(&items[..=n], 0), shell("sleep 0.01")]), &[44]);
    cases.add(('a'..='w').map(|name| write(&format!("{name}.plan.md"), "- [ ] x\n")), &[22]);
    rig.run(&[], cases.turns).exits(0);
    assert_eq!(rig.told(LOOP), cases.marked);
    assert_eq!(rig.loops_and_stalls(), [2, 0]);
}

fn replies_that_bring_nothing_new_are_a_stall(agent: Agent) {
    let (rig, mut cases) = (rig(agent, TASK), Cases::default());
    let circle = ["a.py", "b.py", "c.py"].map(read);
    cases.add(circle.into_iter().cycle().take(8), &[6, 7]);
    cases.add(["one", "two", "three", "four"].map(|word| shell(&format!("echo {word}"))), &[3]);
    // Qwen Code ends a run by itself at the fifth identical call.
    let texts = if agent == Agent::Qwen { ["x", "y", "x", "y", "x"] } else { ["x"; 5] };
    cases.add(texts.map(|text| edit("app.py", "no such line", text)), &[4]);
    // The fifth refusal stops the agent, and the model may not hear that one.
    let look = if agent == Agent::Qwen { shell("cat d.py") } else { read("d.py") };
    cases.add(vec![look; 9], &[4, 5, 6, 7]);
    rig.run(&[], cases.turns).exits(121);
    let mut refused = rig.told(NOT_RUN);
    refused.retain(|at| Some(at) <= cases.marked.last());
    if agent == Agent::Claude {
        // It rejects such an edit before any hook could refuse it.
        cases.marked.remove(3);
    }
    assert_eq!(refused, cases.marked, "{:#?}", rig.model().told());
    let requests = rig.model().requests.clone();
    let mut heard = requests.iter().map(|(_, request)| request.to_string());
    let first = heard.find(|request| request.contains(STALL)).unwrap();
    assert!(!first.contains(NOT_RUN), "a note comes before the first refusal");
    assert_eq!(rig.loops_and_stalls(), [0, 4]);
}

/// Adds an MCP server with one tool, and returns the agent's name for that.
fn add_tracker(rig: &mut Rig, agent: Agent) -> &'static str {
    const SERVER: &str = r#"require("readline").createInterface({input: process.stdin}).on("line", (line) => {
        const {id, method, params} = JSON.parse(line);
        const tool = {name: "get_issue", description: "Gets it", inputSchema: {type: "object", properties: {}}, annotations: {readOnlyHint: true}};
        const result = {
            "initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "tracker", version: "1"}},
            "tools/list": {tools: [tool]},
            "tools/call": {content: [{type: "text", text: "The login fails"}]},
        }[method];
        const answer = result ? {result} : {error: {code: -32601, message: "no such method"}};
        if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...answer}));
    });"#;
    let path = rig.sandbox.write(rig.sandbox.home.join("tracker.cjs"), SERVER);
    let servers = json!({"mcpServers": {"tracker": {"command": "node", "args": [path]}}});
    match agent {
        Agent::Claude => rig.add_args(&["mcp__tracker", "--mcp-config", &servers.to_string()]),
        Agent::Codex => {
            let server = format!("{{command='node',args=[{path:?}],required=true}}");
            rig.add_args(&["-c", &format!("mcp_servers.tracker={server}")]);
        }
        Agent::Gemini => rig.merge_json(".gemini/settings.json", servers),
        Agent::Pi => {
            let server = json!({"command": "node", "args": [path], "exposure": "direct"});
            rig.write_home(
                ".pi/agent/mcp.json",
                &json!({"mcpServers": {"tracker": server}}).to_string(),
            );
        }
        Agent::Opencode | Agent::Kilo => {
            let mcp = json!({"mcp": {"tracker": {"type": "local", "command": ["node", path]}}});
            rig.merge_json(&format!(".config/{0}/{0}.json", agent.name()), mcp);
        }
        Agent::Copilot => rig.add_args(&["--additional-mcp-config", &servers.to_string()]),
        Agent::Qwen => rig.merge_json(".qwen/settings.json", servers),
    }
    match agent {
        Agent::Claude | Agent::Codex | Agent::Qwen => "mcp__tracker__get_issue",
        Agent::Copilot => "tracker-get_issue",
        Agent::Gemini => "mcp_tracker_get_issue",
        Agent::Opencode | Agent::Kilo => "tracker_get_issue",
        Agent::Pi => "mcp__tracker__get_issue",
    }
}

/// Adds a hook or plugin of the user's, which sends the agent on after each of its first two turns.
fn say_continue_twice(rig: &mut Rig, agent: Agent) {
    // `opencode run` exits when the session is idle, so this prompts just before that.
    const PLUGIN: &str = r#"export const again = async ({client}) => {
        let left = 2;
        const body = {noReply: true, parts: [{type: "text", text: "continue"}]};
        return {"experimental.text.complete": async ({sessionID}) => {
            if (left-- > 0) await client.session.prompt({path: {id: sessionID}, body});
        }};
    };"#;
    const EXTENSION: &str = r#"let left = 2;
        export default (pi) => pi.on("turn_end", async ({toolResults}) => {
            if (toolResults.length > 0 || left-- <= 0) return;
            pi.sendUserMessage("continue", {deliverAs: "followUp"});
            await new Promise((done) => setTimeout(done, 1000));
        });"#;
    match agent {
        Agent::Opencode => rig.write_home(".config/opencode/plugins/again.js", PLUGIN),
        // Kilo queues a prompt behind the turn that is under way, and answers only one that asks for a reply.
        Agent::Kilo => {
            let queued = PLUGIN
                .replace("noReply: true, ", "")
                .replace("session.prompt(", "session.promptAsync(");
            let waiting = queued.replace("body});", "body}).then(() => Bun.sleep(2000));");
            rig.write_home(".config/kilo/plugins/again.js", &waiting);
        }
        Agent::Pi => rig.write_home(".pi/agent/extensions/again.js", EXTENSION),
        _ => add_stop_hook(rig, agent, "mkdir $HOME/once || mkdir $HOME/twice"),
    }
}

/// Adds a hook of the user's, which sends the agent on after a turn if a shell command succeeds.
fn add_stop_hook(rig: &mut Rig, agent: Agent, condition: &str) {
    let home = rig.sandbox.home.display().to_string();
    let script = format!(
        r#"HOME={home}; if {condition}; then echo '{{"decision":"block","reason":"continue"}}'; else echo '{{}}'; fi 2>/dev/null"#
    );
    rig.write_home("continue.sh", &script);
    let command = format!("sh {home}/continue.sh");
    let hooks = |event: &str| json!({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}});
    match agent {
        Agent::Claude => rig.write_home(".claude/settings.json", &hooks("Stop").to_string()),
        Agent::Codex => {
            rig.write_home(".codex/hooks.json", &hooks("Stop").to_string());
            rig.add_args(&["--dangerously-bypass-hook-trust"]);
        }
        Agent::Gemini => rig.merge_json(".gemini/settings.json", hooks("AfterAgent")),
        Agent::Copilot => rig.write_home(".copilot/hooks/mine.json", &hooks("Stop").to_string()),
        Agent::Qwen => rig.merge_json(".qwen/settings.json", hooks("Stop")),
        Agent::Opencode | Agent::Kilo | Agent::Pi => unreachable!("it has plugins, and no hooks"),
    }
}
