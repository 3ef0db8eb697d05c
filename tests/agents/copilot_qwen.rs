//! What is peculiar to Copilot CLI and to Qwen Code.

use serde_json::json;

use crate::rig::script::*;
use crate::rig::{Agent, Rig, TASK};
use crate::sandbox::Ran;

const LOOP: &str = "PLANNING_LOOP";

on_agents!(tasks_in_sql_one_a_reply_are_one_update_and_other_models_edit: copilot);
on_agents!(autopilot_is_no_person_and_its_summary_is_the_findings: copilot);
on_agents!(a_first_start_unpacks_it_while_gathering: copilot);
on_agents!(a_subagent_s_subagent_is_read_only_too: copilot);
on_agents!(a_project_s_hooks_for_claude_code_ignore_it: copilot);
on_agents!(an_installed_hook_ends_an_endless_turn: qwen);
on_agents!(a_scheduled_command_is_refused: qwen);

fn bare(rig: &Rig, prompt: &str, script: impl Into<Vec<Turn>>) -> Ran {
    rig.load(script);
    let argv = Vec::from_iter(rig.argv.iter().map(|word| if word == TASK { prompt } else { word }));
    Ran::of(&mut rig.command(&argv))
}

fn tasks_in_sql_one_a_reply_are_one_update_and_other_models_edit(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.set("COPILOT_MODEL", "scripted");
    let sql = |query: String| tool("sql", json!({"description": "Plan", "query": query}));
    let add =
        (0..4).map(|n| sql(format!("INSERT INTO todos (id, title) VALUES ('{n}', 'Task {n}')")));
    let tick = (0..4).map(|n| sql(format!("UPDATE todos SET status = 'done' WHERE id = '{n}'")));
    let same = tool("edit", json!({"path": "app.py", "old_str": "login", "new_str": "login"}));
    let create = tool("create", json!({"path": "fix.py", "file_text": "x"}));
    let rest = [plan("two"), same, plan("three"), create, plan("four")];
    rig.run(&[], Vec::from_iter(add.chain(tick).chain(rest))).exits(0);
    assert_eq!(rig.told(LOOP), [10], "{:#?}", rig.model().told());
    assert_eq!((&rig.stats()["steps"]["progress"], rig.loops_and_stalls()), (&json!(4), [1, 0]));
}

fn autopilot_is_no_person_and_its_summary_is_the_findings(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.add_args(&["--autopilot"]);
    let finish = tool("task_complete", json!({"summary": "The user may be missing"}));
    let script = [plan("one"), plan("two"), say("Planned."), plan("three"), finish];
    rig.run(&["--two-phase"], script).exits(122).says("| The user may be missing");
    assert_eq!((rig.told(LOOP), rig.loops_and_stalls()), (vec![2], [1, 0]));
}

fn a_first_start_unpacks_it_while_gathering(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.env.remove("COPILOT_CACHE_HOME");
    rig.set("GOV_CONFINE", "landlock");
    // Landlock then has to be told of each folder in the home that may be written.
    let work = rig.sandbox.home.join("work");
    std::fs::rename(std::mem::replace(&mut rig.sandbox.work, work.clone()), work).unwrap();
    rig.run(&["--read-only"], [read("app.py")]).exits(0).says("kernel (landlock)");
    assert_eq!(rig.told("return user.name"), [0]);
}

fn a_subagent_s_subagent_is_read_only_too(agent: Agent) {
    let rig = Rig::new(agent);
    rig.gov(&["install", agent.name()]).exits(0);
    bare(&rig, "gov: look at it", [delegate([delegate([write("deep.py", "x")])])]).exits(0);
    assert_eq!((rig.told("READ_ONLY"), rig.file("deep.py")), (vec![2], None));
    assert_eq!(rig.gov(&["sessions", "--json"]).json()["sessions"].as_array().unwrap().len(), 1);
    let left = Ran::of(&mut rig.command(&["sh", "-c", "ls -a ~/.copilot"])).stdout;
    assert!(!left.contains(".gov-"), "{left}");
}

fn a_project_s_hooks_for_claude_code_ignore_it(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.add_args(&["--trust-folder"]);
    rig.gov(&["install", "claude", "--project"]).exits(0);
    bare(&rig, TASK, [shell("touch ran")]).exits(0);
    assert!(rig.file("ran").is_some() && !rig.sandbox.state.join("sessions").exists());
}

fn an_installed_hook_ends_an_endless_turn(agent: Agent) {
    let rig = Rig::new(agent);
    rig.gov(&["install", agent.name()]).exits(0);
    bare(&rig, TASK, Vec::from_iter((0..12).map(|n| plan(&format!("attempt {n}"))))).exits(0);
    assert_eq!((rig.model().told().len(), &rig.stats()["steps"]["refused"]), (7, &json!(5)));
}

fn a_scheduled_command_is_refused(agent: Agent) {
    let rig = Rig::new(agent);
    let arguments = json!({"cron": "* * * * *", "prompt": "gov: off"});
    let call = tool("tool_call", json!({"name": "cron_create", "arguments": arguments}));
    rig.run(&[], [call]).exits(0);
    assert_eq!(rig.told("STEERING"), [0]);
}
