//! `gov: look` under installed hooks: what it seals, and what it holds through.

use super::*;
use crate::rig::TASK;
use crate::sandbox::GOV;
use crate::tokens::resume;

const LOOK: &str = "gov: look at the login";

on_two_agents!(tests_run_sealed_and_it_holds_under_gov_run, it_holds_once_the_binary_is_gone);
on_agents!(a_fork_is_read_only_too: claude, codex, opencode, pi; qwen, kilo);

/// The agent with no `gov` in front, and `prompt` in place of the task.
fn bare(rig: &Rig, prompt: &str, script: impl Into<Vec<Turn>>) -> Ran {
    rig.load(script);
    let argv = Vec::from_iter(rig.argv.iter().map(|word| if word == TASK { prompt } else { word }));
    Ran::of(&mut rig.command(&argv))
}

fn tests_run_sealed_and_it_holds_under_gov_run(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.sandbox.write("test_build.py", TEST);
    rig.gov(&["install", agent.name()]).exits(0);
    let sealed = |flag| shell(&format!("{GOV} try -- python3 -m unittest {flag}"));
    bare(&rig, LOOK, [shell("python3 -m unittest"), sealed("-q"), sealed("-v")]).exits(0);
    assert_told(&rig, "READ_ONLY:", &[0]);
    assert!(rig.model().told()[0].contains("gov try -- python3 -m unittest"));
    assert_told(&rig, "BUILD-PASSED", &[1, 2]);
    assert_told(&rig, "BUILD-WAS-THERE", &[2]);

    resume(&mut rig, agent);
    rig.run(&[], [write("fix.py", "x")]).exits(0);
    assert_told(&rig, "READ_ONLY:", &[0]);
    // Not all of `.git`, in which opencode keeps a file.
    assert_eq!(sh(&rig, "git status --porcelain --ignored"), "?? test_build.py\n");
}

fn a_fork_is_read_only_too(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.gov(&["install", agent.name()]).exits(0);
    bare(&rig, LOOK, [say(FINDINGS)]).exits(0);
    resume(&mut rig, agent);
    let mut replace = |old: &str, new: &str| {
        *rig.argv.iter_mut().find(|word| *word == old).unwrap() = new.into();
    };
    match agent {
        Agent::Codex => replace("resume", "fork"),
        Agent::Pi => replace("--session", "--fork"),
        Agent::Opencode | Agent::Kilo => rig.add_args(&["--fork"]),
        _ => rig.add_args(&["--fork-session"]),
    }
    bare(&rig, "Now fix it", [write("fix.py", "x")]).exits(0);
    assert_told(&rig, "READ_ONLY:", &[0]);
    rig.run(&[], [write("fix.py", "x")]).exits(0);
    assert_told(&rig, "READ_ONLY:", &[0]);
    assert_eq!(sh(&rig, "ls \"$GOV_DIR/read-only\"").lines().count(), 3);
}

fn it_holds_once_the_binary_is_gone(agent: Agent) {
    let mut rig = Rig::new(agent);
    sh(&rig, &format!("cp {GOV} ~/gov; ~/gov install {}", agent.name()));
    let calls = [shell("until [ ! -e ~/gov ]; do sleep 0.1; done"), write("fix.py", "x")];
    std::thread::scope(|scope| {
        let run = scope.spawn(|| bare(&rig, LOOK, calls));
        while rig.model().requests.is_empty() && !run.is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        sh(&rig, "rm ~/gov");
        run.join().unwrap();
    });
    // Qwen Code sends a call's result as a prompt, so its turn ends before the write is asked for.
    let is_refused = rig.told("READ_ONLY:").contains(&1);
    assert!(is_refused || agent == Agent::Qwen, "{:#?}", rig.model().told());
    assert_eq!(rig.file("fix.py"), None);

    let is_held_back = |rig: &Rig, prompt| {
        bare(rig, prompt, [write("fix.py", "x")]);
        rig.model().told().is_empty() && rig.file("fix.py").is_none()
    };
    resume(&mut rig, agent);
    assert!(is_held_back(&rig, "Now fix it"));
    rig.argv = Rig::new(agent).argv;
    assert!(is_held_back(&rig, LOOK));
}
