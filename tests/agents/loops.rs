//! The budget rule, as each agent's model meets it.

use serde_json::json;

use crate::rig::script::*;
use crate::rig::{Agent, Rig};

const LOOP: &str = "PLANNING_LOOP";

on_each_agent!(a_model_that_never_stops_planning_is_stopped, a_denied_execution_resets_nothing,);
on_two_agents!(
    the_third_update_is_refused_until_a_write,
    a_healthy_run_is_never_refused,
    repeated_and_empty_plans_are_updates,
    rewriting_a_plan_file_is_planning,
    one_reply_is_one_refusal,
);
on_agents!(a_subagent_has_its_own_count: claude, codex, gemini, opencode, copilot, qwen, kilo);

/// Claude Code then has one tool for the whole plan, as the others do.
fn with_whole_plans(agent: Agent) -> Rig {
    let mut rig = Rig::new(agent);
    rig.set("CLAUDE_CODE_ENABLE_TASKS", "0");
    rig
}

fn the_third_update_is_refused_until_a_write(agent: Agent) {
    let rig = Rig::new(agent);
    let script = [
        plan("one"),
        read("app.py"),
        plan("two"),
        shell("git status"),
        plan("refused-text"),
        write("fix.py", "x"),
        plan("four"),
    ];
    rig.run(&[], script).exits(0);
    assert_eq!(rig.told(LOOP), [4]);
    assert_eq!(rig.told("3 plan updates without execution."), [4]);
    assert_eq!(rig.told("refused-text"), [0; 0], "no tool confirms the refused plan");
    assert!(rig.file("fix.py").is_some());
    let stats = rig.stats();
    assert_eq!(
        stats["steps"],
        json!({"plan": 3, "progress": 0, "read": 2, "write": 1, "run": 0, "refused": 1})
    );
    assert_eq!(
        (&stats["agent"], &stats["governed"], &stats["loops"][0]["step"]),
        (&json!(agent.name()), &json!(true), &json!(5))
    );
    rig.gov(&["check"]).exits(1);
}

fn a_model_that_never_stops_planning_is_stopped(agent: Agent) {
    let rig = Rig::new(agent);
    let endless = (0..40).flat_map(|n| [plan(&format!("attempt {n}")), read("app.py")]);
    rig.run(&[], endless.collect::<Vec<_>>()).exits(121);
    assert!(rig.model().told().len() <= 14, "the model is not asked on");
    let stats = rig.stats();
    assert_eq!(
        (&stats["outcome"], &stats["steps"]["plan"], &stats["steps"]["refused"]),
        (&json!("stopped"), &json!(2), &json!(5 + late_calls(&rig, agent)))
    );
    rig.gov(&["check"]).exits(1);
}

/// Copilot CLI goes on while it shuts down, so a reply may still come after the signal. Its call is refused too.
pub fn late_calls(rig: &Rig, agent: Agent) -> usize {
    let log = rig.gov(&["log", "--json"]).exits(0).stdout;
    if agent == Agent::Copilot { log.matches("came after gov had stopped").count() } else { 0 }
}

fn a_healthy_run_is_never_refused(agent: Agent) {
    let (rig, items) = (Rig::new(agent), ["look", "fix", "test"]);
    let script = [
        ticked(&items, 0),
        read("app.py"),
        ticked(&items, 1),
        write("fix.py", "x"),
        ticked(&items, 2),
        shell("sh -c ./fix.py"),
        ticked(&items, 3),
    ];
    rig.run(&[], script).exits(0);
    let stats = rig.stats();
    assert_eq!(
        (&stats["steps"]["refused"], &stats["steps"]["write"], &stats["steps"]["run"]),
        (&json!(0), &json!(1), &json!(1))
    );
    rig.gov(&["check"]).exits(0);
}

fn repeated_and_empty_plans_are_updates(agent: Agent) {
    let (rig, empty) = (with_whole_plans(agent), || ticked(&[], 0));
    rig.run(
        &[],
        [
            plan("fix it"),
            plan("Fix It"),
            plan("fix it"),
            write("fix.py", "x"),
            empty(),
            empty(),
            empty(),
        ],
    )
    .exits(0);
    // Copilot empties its plan in one call and fills it in the next, so to empty it is only a piece of an update.
    assert_eq!(rig.told(LOOP), if agent == Agent::Copilot { &[2][..] } else { &[2, 6] });
}

fn rewriting_a_plan_file_is_planning(agent: Agent) {
    let rig = Rig::new(agent);
    let script = [
        write("PLAN.md", "- [ ] first\n"),
        read("PLAN.md"),
        shell("cat > PLAN.md <<'END'\n- [ ] second\nEND"),
        read("PLAN.md"),
        write("PLAN.md", "- [ ] third\n"),
        shell("echo '- [ ] fourth' > PLAN.md"),
        edit("PLAN.md", "- [ ] second", "- [x] second"),
    ];
    rig.run(&[], script).exits(0);
    assert_eq!(rig.told(LOOP), [4, 5]);
    assert_eq!(rig.file("PLAN.md").unwrap(), "- [x] second\n");
}

fn a_denied_execution_resets_nothing(agent: Agent) {
    let mut rig = with_whole_plans(agent);
    match agent {
        Agent::Claude => rig.add_args(&["--disallowedTools", "Bash(rm:*)"]),
        // It forbids `rm -rf` by itself.
        Agent::Codex => {}
        Agent::Gemini => {
            let rule = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'rm'\ndecision = 'deny'\npriority = 500\n";
            rig.write_home(".gemini/policies/mine.toml", rule);
        }
        Agent::Pi => {
            let guard = "({input}) => input.command?.startsWith('rm') ? {block: true, reason: 'No'} : undefined";
            rig.write_home(
                ".pi/agent/extensions/mine.js",
                &format!("export default (pi) => pi.on('tool_call', {guard});"),
            );
        }
        Agent::Opencode | Agent::Kilo => rig.set(
            &format!("{}_CONFIG_CONTENT", agent.name().to_uppercase()),
            r#"{"permission": {"bash": {"r*": "allow", "*app.py": "deny"},}, /* mine */}"#,
        ),
        Agent::Copilot => rig.add_args(&["--deny-tool=shell(rm)"]),
        Agent::Qwen => rig.add_args(&["--exclude-tools", "run_shell_command(rm)"]),
    }
    rig.run(&[], [plan("one"), plan("two"), shell("rm -rf app.py"), plan("three")]).exits(0);
    assert!(rig.file("app.py").is_some(), "the user's own permissions hold");
    assert_eq!(rig.told(LOOP), [3]);
}

fn a_subagent_has_its_own_count(agent: Agent) {
    let rig = Rig::new(agent);
    // The first file is the plan that counts, and the second shows that the call ran.
    let draft = |name: &str| shell(&format!("echo {name} > PLAN.md; echo {name} > {name}.plan.md"));
    let script = [
        draft("a"),
        draft("b"),
        delegate([draft("c"), draft("d"), draft("e")]),
        draft("f"),
        delegate([write("fix.py", "x")]),
        draft("g"),
    ];
    rig.run(&[], script).exits(0);
    let written: Vec<char> =
        ('a'..='g').filter(|name| rig.file(&format!("{name}.plan.md")).is_some()).collect();
    assert_eq!(written, ['a', 'b', 'c', 'd', 'g'], "{:#?}", rig.model().told());
}

on_agents!(thirteen_tasks_one_a_reply_are_one_update: claude);

fn thirteen_tasks_one_a_reply_are_one_update(agent: Agent) {
    let rig = Rig::new(agent);
    let names: Vec<String> = (0..13).map(|n| format!("task {n}")).collect();
    let script =
        [0, 1].into_iter().flat_map(|done| names.iter().map(move |name| ticked(&[name], done)));
    rig.run(&[], script.collect::<Vec<_>>()).exits(0);
    let stats = rig.stats();
    assert_eq!(
        stats["steps"],
        json!({"plan": 13, "progress": 13, "read": 0, "write": 0, "run": 0, "refused": 0})
    );
    assert_eq!(stats["budget"]["plan_iterations"], 1);
}

fn one_reply_is_one_refusal(agent: Agent) {
    let rig = with_whole_plans(agent);
    let burst = together((0..6).map(|n| plan(&format!("piece {n}"))));
    rig.run(&[], [plan("one"), plan("two"), burst, write("fix.py", "x")]).exits(0);
    assert_eq!(rig.told(LOOP), [2, 3, 4, 5, 6, 7]);
}

// The others have no plan mode, or no plan tool in it.
on_agents!(in_plan_mode_a_new_read_earns_another_update: claude, opencode; copilot, qwen);

fn in_plan_mode_a_new_read_earns_another_update(agent: Agent) {
    let mut rig = with_whole_plans(agent);
    match agent {
        Agent::Claude => rig.add_args(&["--permission-mode", "plan"]),
        Agent::Copilot => rig.add_args(&["--plan"]),
        Agent::Qwen => rig.argv[2] = "plan".into(),
        _ => rig.add_args(&["--agent", "plan"]),
    }
    rig.run(
        &[],
        [
            plan("one"),
            plan("two"),
            read("app.py"),
            plan("three"),
            read("app.py"),
            plan("four"),
            plan("five"),
        ],
    )
    .exits(0);
    assert_eq!(rig.told("Stop planning and present your plan"), [6], "{:#?}", rig.model().told());
}

on_agents!(tools_called_without_a_script_are_governed_too: codex);

fn tools_called_without_a_script_are_governed_too(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.add_args(&["-m", "gpt-5.5"]);
    let endless_sleep =
        tool("exec_command", json!({"cmd": "sh -c 'sleep 3; ./x'", "yield_time_ms": 250}));
    rig.run(
        &[],
        [
            plan("one"),
            plan("two"),
            shell("rm -rf app.py"),
            plan("three"),
            endless_sleep,
            plan("four"),
        ],
    )
    .exits(0);
    assert_eq!(rig.told(LOOP), [3]);
}
