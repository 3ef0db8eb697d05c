//! The files in `examples/ci`, step by step, with real agents.

use std::collections::BTreeMap;

use yaml_rust2::Yaml;

use crate::github::{Job, pairs, yaml};
use crate::machine::{Machine, looping};
use crate::rig::script::{Turn, plan, say, shell, write};
use crate::rig::{Agent, TASK};
use crate::sandbox::Ran;

fn project(agent: Agent) -> Machine {
    let machine = Machine::new(agent);
    machine.add_project();
    machine
}

fn fixing() -> Vec<Turn> {
    vec![plan("Fix it"), write("fix.py", "pass\n"), shell("npm test")]
}

fn gathering() -> Vec<Turn> {
    vec![write("early.py", "pass\n"), say("The plan: add fix.py.")]
}

#[track_caller]
fn assert_kept_the_fix(machine: &Machine, folder: &str) {
    let patch = machine.artifact(&format!("{folder}/change.patch"));
    let files = Vec::from_iter(patch.lines().filter(|line| line.starts_with("diff ")));
    assert_eq!(files, ["diff --git a/fix.py b/fix.py"]);
    assert!(machine.artifact(&format!("{folder}/report.html")).contains("</html>"));
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn github_passes_a_healthy_agent_and_fails_a_looping_one() {
    let (machine, workflow) =
        (project(Agent::Claude), yaml(include_str!("../../examples/ci/github.yml")));
    machine.rig.load(fixing());
    Job::run(&machine, &workflow, "agent")
        .fails_at(&[])
        .summarises("✅")
        .summarises("in 1 session");
    assert_eq!(machine.rig.told("checked"), [2]);
    assert_kept_the_fix(&machine, "agent");

    machine.rig.load(looping());
    Job::run(&machine, &workflow, "agent").fails_at(&["Post gov"]).summarises("PLANNING_LOOP");
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn github_gathers_in_one_job_and_executes_in_another() {
    let machine = project(Agent::Claude);
    let workflow = yaml(include_str!("../../examples/ci/github-two-phase.yml"));
    machine.rig.load(gathering());
    let gather = Job::run(&machine, &workflow, "gather").fails_at(&[]).summarises("✅");
    assert_eq!(machine.rig.told("READ_ONLY"), [0]);
    assert_eq!(gather.expand(&workflow["jobs"]["gather"]["outputs"]["paused"]), "true");

    machine.rig.load(fixing());
    Job::run(&machine, &workflow, "execute").fails_at(&[]).summarises("✅").summarises("## Cost");
    assert_kept_the_fix(&machine, "agent");
}

fn governs_the_action_of(agent: Agent) {
    let (machine, workflow) =
        (project(agent), include_str!("../../examples/ci/github-agent-actions.yml"));
    machine.rig.load(looping());
    let job = Job::run(&machine, &yaml(workflow), agent.name()).fails_at(&["Post gov"]);
    assert_eq!(machine.rig.told("PLANNING_LOOP"), [4]);
    assert!(job.log.contains("::error title=PLANNING_LOOP::"), "{}", job.log);
    assert!(!job.summary.contains("Cannot judge"), "{}", job.summary);

    let model = machine.rig.model();
    let billed =
        model.bills.iter().map(|(_, it)| it.input + it.cache_read + it.cache_write + it.output);
    let tokens = billed.sum::<u64>();
    let cost = format!(": {},{:03} tokens, $", tokens / 1000, tokens % 1000);
    job.summarises("❌").summarises(&cost).summarises("first_prompt");
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn github_governs_claude_code_as_its_action_starts_it() {
    governs_the_action_of(Agent::Claude);
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn github_governs_codex_as_its_action_starts_it() {
    governs_the_action_of(Agent::Codex);
}

/// Runs a job as GitLab's runner does, with the artifacts of the job before it.
fn gitlab_job(machine: &Machine, name: &str, script: Vec<Turn>) -> Ran {
    let pipeline =
        yaml(include_str!("../../examples/ci/gitlab.yml").split_once("\n---\n").unwrap().1);
    let (job, work) = (&pipeline[name], machine.rig.sandbox.work.to_str().unwrap());
    let base = &pipeline[job["extends"].as_str().unwrap()];
    let own =
        pairs(&pipeline["variables"]).filter_map(|(name, value)| Some((name, value.as_str()?)));
    let given = [
        ("CI", "true"),
        ("GITLAB_CI", "true"),
        ("CI_PIPELINE_ID", "7"),
        ("CI_JOB_ID", name),
        ("CI_JOB_NAME", name),
        ("CI_PROJECT_DIR", work),
        ("TASK", TASK),
    ];
    let expand =
        |(name, value): (&str, &str)| (name.into(), value.replace("$CI_PROJECT_DIR", work));
    let variables = BTreeMap::from_iter(own.chain(given).map(expand));
    let joined = |list: &Yaml, by: &str| {
        Vec::from_iter(list.as_vec().unwrap().iter().map(|it| it.as_str().unwrap())).join(by)
    };

    machine.reset();
    machine.check_out();
    machine.rig.load(script);
    machine.shell("mkdir -p ../artifacts && cp -R ../artifacts/. . && rm -r ../artifacts").exits(0);
    let script = [&base["before_script"], &job["script"]].map(|list| joined(list, "\n")).join("\n");
    let ran = machine.shell_with(&script, &variables);
    let after = machine.shell_with(&joined(&base["after_script"], "\n"), &variables);
    assert_eq!(after.status, Some(0), "{ran:?}\n{after:?}");
    let report = base["artifacts"]["reports"]["junit"].as_str().unwrap();
    let paths = joined(&base["artifacts"]["paths"], " ");
    machine
        .shell(&format!("mkdir ../artifacts && tar -c {paths} {report} | tar -xC ../artifacts"))
        .exits(0);
    ran
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn gitlab_passes_a_healthy_agent_and_fails_a_looping_one() {
    let machine = project(Agent::Claude);
    gitlab_job(&machine, "agent", fixing()).exits(0);
    assert_eq!(machine.rig.told("checked"), [2]);
    assert_kept_the_fix(&machine, ".");

    machine.shell("rm -r ../artifacts").exits(0);
    gitlab_job(&machine, "agent", looping()).exits(1);
    assert!(machine.artifact("gov.xml").contains("<failure"));
}

#[test]
#[ignore = "needs the packages: see tests/packages/main.rs"]
fn gitlab_gathers_in_one_job_and_executes_in_another() {
    let machine = project(Agent::Claude);
    gitlab_job(&machine, "gather", gathering()).exits(0).says("The plan: add fix.py.");
    assert_eq!(machine.rig.told("READ_ONLY"), [0]);
    gitlab_job(&machine, "execute", fixing()).exits(0);
    assert_kept_the_fix(&machine, ".");
}
