//! What only Codex or opencode needs for its results to be judged.

use std::fs;

use serde_json::json;

use crate::rig::script::*;
use crate::rig::{Agent, Rig};
use crate::sandbox::Ran;

const LOOP: &str = "PLANNING_LOOP";

on_agents!(a_refusal_survives_a_shell_that_prints_as_it_starts: codex);

fn a_refusal_survives_a_shell_that_prints_as_it_starts(agent: Agent) {
    let mut rig = Rig::new(agent);
    let start_up = rig.sandbox.write(rig.sandbox.home.join("start.sh"), "echo Welcome\n");
    rig.set("BASH_ENV", start_up.to_str().unwrap());
    rig.set("SHELL", "/bin/bash");
    let quoting = || shell(r#"echo '{"a":{"b":"c"}}' '100%s \c'"#);
    let script = [vec![plan("one"), plan("two"), plan("three")], vec![quoting(); 4]].concat();
    rig.run(&[], script).exits(0);
    assert_eq!((rig.told(LOOP), rig.told("This call was not run")), (vec![2], vec![6]));
    assert_eq!(rig.loops_and_stalls(), [1, 1]);
}

on_agents!(folders_polls_and_exit_codes_come_from_the_transcript: codex);

fn folders_polls_and_exit_codes_come_from_the_transcript(agent: Agent) {
    for model in [&[][..], &["-m", "gpt-5.5"]] {
        let mut rig = Rig::new(agent);
        rig.add_args(model);
        rig.sandbox.write("exit.sh", "exit $1");
        let in_folder = |name: &str| {
            let folder = rig.sandbox.write(format!("{name}/x"), "").with_file_name("");
            tool("exec_command", json!({"cmd": "echo '- [ ] x' > TODO.md", "workdir": folder}))
        };
        let poll = || together([read("app.py"), tool("write_stdin", json!({"session_id": 1}))]);
        let script = [
            ["a", "b", "c"].map(in_folder).to_vec(),
            vec![poll(); 5],
            vec![shell("sh exit.sh 0"); 5],
            vec![shell("sh exit.sh 1"); 5],
        ];
        rig.run(&[], script.concat()).exits(0);
        assert_eq!(rig.told("blocked by PreToolUse"), [22], "{:#?}", rig.model().told());
        assert_eq!(rig.loops_and_stalls(), [0, 1]);
    }
}

on_agents!(the_installed_plugin_asks_gov_and_does_as_it_says: opencode);

/// A script stands in for `gov`, to give each kind of reply.
fn the_installed_plugin_asks_gov_and_does_as_it_says(agent: Agent) {
    const STAND_IN: &str = r#"#!/bin/sh
payload=$(cat); printf '%s %s\n' "$*" "$payload" >> "$HOME/heard"
case $payload in
  *'"event":"message"'*swallow*) echo '{"refuse":"Not for the model"}';;
  *'"event":"message"'*) echo '{"briefing":"THE-BRIEFING","notice":"Hello"}';;
  *'"event":"before"'*) echo '{"refuse":"THE-REFUSAL"}';;
  *'"event":"reply"'*) echo '{"note":"THE-NOTE"}';;
esac"#;
    let rig = Rig::new(agent);
    let program = rig.sandbox.write(rig.sandbox.home.join("stand-in"), STAND_IN);
    Ran::of(rig.sandbox.program("chmod").arg("+x").arg(&program)).exits(0);
    let plugin = include_str!("../../src/agents/opencode/plugin.mjs")
        .replace("INSTALLED_GOV = null", &format!("INSTALLED_GOV = {program:?}"));
    rig.write_home(".config/opencode/plugins/gov.js", &plugin);
    let heard = || fs::read_to_string(rig.sandbox.home.join("heard")).unwrap();
    let run = |prompt| {
        rig.load([read("app.py")]);
        Ran::of(&mut rig.command(&["opencode", "run", prompt]))
    };

    run("look").exits(0);
    assert_eq!((rig.told("THE-REFUSAL"), rig.told("THE-NOTE")), (vec![0], vec![0]));
    assert!(rig.model().requests.last().unwrap().1.to_string().contains("THE-BRIEFING"));
    let last = heard().lines().last().unwrap().to_owned();
    assert!(last.starts_with(r#"hook opencode --installed {"event":"end""#), "{last}");
    assert!(last.contains(&format!(r#""folder":{:?}"#, rig.sandbox.work)), "{last}");

    run("swallow");
    let requests = rig.model().requests.clone();
    assert!(rig.model().told().is_empty(), "the model is not asked");
    assert!(requests.iter().all(|(_, request)| !request.to_string().contains("swallow")));

    let before = heard();
    rig.run(&[], [read("app.py")]).exits(0);
    assert_eq!((heard(), rig.told("def login")), (before, vec![0]), "silent under a run");
    fs::remove_file(program).unwrap();
    run("look").exits(0);
    assert_eq!(rig.told("def login"), [0], "silent once gov is gone");
}
