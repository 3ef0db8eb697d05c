//! What only Codex or opencode needs for its results to be judged.

use serde_json::json;

use crate::rig::script::*;
use crate::rig::{Agent, Rig};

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
