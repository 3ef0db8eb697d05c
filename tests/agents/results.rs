//! What the agents tell of results, prompts and modes, live and in their transcripts.

use std::fs;

use serde_json::{Value, json};

use crate::rig::script::*;
use crate::rig::{Agent, Rig};
use crate::sandbox::Ran;

const LOOP: &str = "PLANNING_LOOP";

on_agents!(an_edit_that_keeps_failing_is_a_stall_and_is_stopped: claude, gemini; copilot);
on_agents!(different_edits_and_outputs_are_no_stall: claude, gemini; copilot, qwen);
on_agents!(a_write_that_changes_nothing_buys_no_plan: claude, gemini; qwen);
on_agents!(a_long_output_that_is_saved_to_a_file_is_still_the_same: claude, gemini; copilot, qwen);
on_agents!(a_hook_that_says_to_go_on_is_no_person: claude, gemini; copilot, qwen);
on_agents!(a_compaction_is_recorded: claude, gemini, copilot, qwen);
on_agents!(reports_and_polls_of_a_background_job_are_no_stall: claude);
on_agents!(in_plan_mode_a_bare_name_is_a_plan: gemini);
on_agents!(the_imports_of_the_user_s_memory_file_still_load: gemini);

fn set_setting(rig: &Rig, agent: Agent, key: &str, value: Value) {
    let file = format!(".{}/settings.json", agent.name());
    let text = fs::read_to_string(rig.sandbox.home.join(&file)).unwrap_or("{}".into());
    let mut settings: Value = serde_json::from_str(&text).unwrap();
    *key.split('.').fold(&mut settings, |at, key| &mut at[key]) = value;
    rig.write_home(&file, &settings.to_string());
}

fn rig(agent: Agent) -> Rig {
    let rig = Rig::new(agent);
    if agent == Agent::Gemini {
        // It would end the run by itself at the fifth identical call.
        set_setting(&rig, agent, "model.disableLoopDetection", true.into());
    }
    rig
}

/// The records of this type in the only ledger.
fn records(rig: &Rig, kind: &str) -> Vec<Value> {
    let files = fs::read_dir(rig.sandbox.state.join("sessions")).unwrap().flatten();
    let ledgers = files.filter(|file| file.path().extension().is_some_and(|it| it == "jsonl"));
    let text: String = ledgers.map(|file| fs::read_to_string(file.path()).unwrap()).collect();
    let all = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|record| record["type"] == kind).collect()
}

/// The figures of the run's own transcript, with no ledger to take them from.
fn replayed(rig: &Rig) -> Value {
    let transcript = records(rig, "actor")[0]["transcript"].as_str().unwrap().to_owned();
    let mut command = rig.command(&["gov", "stats", "--json", &transcript]);
    Ran::of(command.env("GOV_DIR", rig.sandbox.root.join("no-ledgers"))).exits(0).json()
}

/// Checks the numbers of loops and of stalls, live and on replay.
#[track_caller]
fn finds(rig: &Rig, loops: usize, stalls: usize) {
    for (source, stats) in [("live", rig.stats()), ("replayed", replayed(rig))] {
        let count = |key: &str| stats[key].as_array().unwrap().len();
        assert_eq!((count("loops"), count("stalls")), (loops, stalls), "{source}");
    }
}

/// How often `text` is in the model's last request.
fn heard(rig: &Rig, text: &str) -> usize {
    rig.model().requests.last().unwrap().1.to_string().matches(text).count()
}

fn an_edit_that_keeps_failing_is_a_stall_and_is_stopped(agent: Agent) {
    let rig = rig(agent);
    let script = [vec![read("app.py")], vec![edit("app.py", "no such line", "x"); 12]].concat();
    rig.run(&[], script).exits(121);
    let refused = records(&rig, "step").iter().filter(|it| it["refused"] == "no_progress").count();
    // Each refusal but the one that stops the run, and the note, which Gemini adds to no error.
    let messages = 4 + usize::from(agent != Agent::Gemini);
    let late = crate::loops::late_calls(&rig, agent);
    let heard = heard(&rig, "NO_PROGRESS: 3 replies");
    assert!(
        refused == 5 + late
            && (messages..=messages + usize::from(agent == Agent::Copilot)).contains(&heard),
        "{refused} {heard}"
    );
    finds(&rig, 0, 1);
}

fn different_edits_and_outputs_are_no_stall(agent: Agent) {
    let rig = rig(agent);
    rig.sandbox.write("list.txt", "a0\na1\na2\na3\na4\n");
    let edits = (0..5).map(|n| edit("list.txt", &format!("a{n}"), &format!("b{n}")));
    let failures = vec![shell("cat /proc/sys/kernel/random/uuid 2>/dev/null || uuidgen; false"); 5];
    rig.run(&[], [vec![read("list.txt")], edits.collect(), failures].concat()).exits(0);
    assert_eq!(rig.file("list.txt").unwrap(), "b0\nb1\nb2\nb3\nb4\n");
    let failed = records(&rig, "done").iter().filter(|done| done["failed"] == true).count();
    assert_eq!(failed, 5);
    finds(&rig, 0, 0);
}

fn a_write_that_changes_nothing_buys_no_plan(agent: Agent) {
    let rig = rig(agent);
    let same = || write("empty.txt", "");
    rig.run(&[], [plan("a"), plan("b"), same(), plan("c"), same(), plan("d"), same(), plan("e")])
        .exits(0);
    assert_eq!(rig.told(LOOP), [7]);
    finds(&rig, 1, 0);
}

fn a_long_output_that_is_saved_to_a_file_is_still_the_same(agent: Agent) {
    let rig = rig(agent);
    rig.sandbox.write("long.txt", "a line of text\n".repeat(10_000));
    rig.run(&[], vec![shell("cat long.txt"); 5]).exits(0);
    assert_eq!(rig.told("This call was not run"), [4]);
    finds(&rig, 0, 1);
}

fn a_hook_that_says_to_go_on_is_no_person(agent: Agent) {
    let rig = rig(agent);
    let count = rig.sandbox.root.join("count").display().to_string();
    let command = format!(
        r#"echo >> {count}; [ $(wc -l < {count}) -gt 2 ] || echo '{{"decision":"block","reason":"Continue"}}'"#
    );
    let event = if agent == Agent::Gemini { "hooks.AfterAgent" } else { "hooks.Stop" };
    set_setting(&rig, agent, event, json!([{"hooks": [{"type": "command", "command": command}]}]));
    let turns = ["a", "b", "c"].map(|item| [plan(item), read("app.py"), say("Done.")]);
    rig.run(&[], turns.concat()).exits(0);
    assert_eq!(rig.told(LOOP), [4]);
    finds(&rig, 1, 0);
}

fn a_compaction_is_recorded(agent: Agent) {
    let mut rig = rig(agent);
    let quoted = |argv: &[String]| shlex::try_join(argv.iter().map(String::as_str)).unwrap();
    let first = quoted(&rig.argv);
    let second = match agent {
        Agent::Claude => "claude -p --continue /compact".into(),
        Agent::Copilot => "copilot --continue -p /compact".into(),
        Agent::Qwen => "qwen --continue -p /compress".into(),
        _ => {
            set_setting(&rig, agent, "model.compressionThreshold", 0.001.into());
            format!("{first} --resume latest")
        }
    };
    rig.argv(&["sh", "-c", &format!("{first} && {second}")]);
    let long = say(&"A long answer. ".repeat(200));
    // Gemini asks for its summary only once a reply has told it the size of the context.
    let next = if agent == Agent::Gemini {
        read("app.py")
    } else {
        say("<state_snapshot>Short.</state_snapshot>")
    };
    rig.run(&[], [read("app.py"), long, next.clone(), next]).exits(0);
    assert!(!records(&rig, "compaction").is_empty());
    if matches!(agent, Agent::Copilot | Agent::Qwen) {
        assert_eq!(rig.stats()["tokens"]["total"], crate::tokens::billed(&rig, agent)["total"]);
    }
    finds(&rig, 0, 0);
}

fn reports_and_polls_of_a_background_job_are_no_stall(agent: Agent) {
    let rig = rig(agent);
    let go = rig.sandbox.root.join("tasks/job.output").display().to_string();
    rig.sandbox.write(&go, "running\n");
    let job = tool("Bash", json!({"command": "true", "run_in_background": true}));
    let round = [job, shell("echo waiting"), shell("echo waiting")];
    let polls = vec![shell(&format!("tail {go}")); 6];
    rig.run(&[], [round.to_vec(), round.to_vec(), polls].concat()).exits(0);
    assert_eq!(heard(&rig, "NO_PROGRESS"), 0);
    finds(&rig, 0, 0);
}

fn in_plan_mode_a_bare_name_is_a_plan(agent: Agent) {
    for (folder, from_the_start) in [(None, false), (Some("design"), false), (None, true)] {
        let mut rig = rig(agent);
        if let Some(folder) = folder {
            set_setting(&rig, agent, "general.plan.directory", folder.into());
            let rule = "[[rule]]\ntoolName = 'write_file'\ndecision = 'allow'\npriority = 100\nmodes = ['plan']";
            rig.write_home(".gemini/policies/plans.toml", rule);
        }
        let mut script = ["a", "b", "c"].map(|text| write("login.md", text)).to_vec();
        match from_the_start {
            true => rig.argv[4] = "plan".into(),
            false => script.insert(0, tool("enter_plan_mode", json!({"reason": "To think"}))),
        }
        rig.run(&[], script.clone()).exits(0);
        assert_eq!(rig.told(LOOP), [script.len() - 1], "{folder:?} {from_the_start}");
        assert_eq!(rig.file("design/login.md"), folder.map(|_| "b".into()));
        assert_eq!([rig.stats(), replayed(&rig)].map(|it| it["steps"]["write"].clone()), [0, 0]);
        finds(&rig, 1, 0);
    }
}

fn the_imports_of_the_user_s_memory_file_still_load(agent: Agent) {
    let rig = rig(agent);
    let absolute = rig.sandbox.home.join(".gemini/absolute.md");
    let memory = format!("@./near.md\n@rules/deep.md\n@{}\n@../outside.md\n", absolute.display());
    for (file, text) in [
        ("GEMINI.md", memory.as_str()),
        ("near.md", "RULE-NEAR"),
        ("rules/deep.md", "RULE-DEEP @../nested.md"),
        ("nested.md", "RULE-NESTED"),
        ("absolute.md", "RULE-ABSOLUTE"),
        ("../outside.md", "RULE-OUTSIDE"),
    ] {
        rig.write_home(&format!(".gemini/{file}"), text);
    }
    let rules = || {
        ["NEAR", "DEEP", "NESTED", "ABSOLUTE", "OUTSIDE"]
            .map(|it| heard(&rig, &format!("RULE-{it}")))
    };
    let argv: Vec<&str> = rig.argv.iter().map(String::as_str).collect();
    Ran::of(&mut rig.command(&argv)).exits(0);
    assert_eq!(rules(), [1, 1, 1, 1, 0], "without gov");
    rig.run(&[], []).exits(0);
    assert_eq!(rules(), [1, 1, 1, 1, 0]);
    assert_eq!(fs::read_to_string(rig.sandbox.home.join(".gemini/GEMINI.md")).unwrap(), memory);
}
