//! A real agent's run of 100 steps under `gov`, beside the same run with hooks that do nothing.

use serde_json::{Value, json};

use crate::rig::script::{Turn, plan, read, shell, write};
use crate::rig::{Agent, Rig};
use crate::sandbox::Ran;
use crate::timing::{race, row};

fn script() -> Vec<Turn> {
    let cycle = |n| {
        [
            plan(&format!("step {n}")),
            read("app.py"),
            shell("git status"),
            write(&format!("{n}.txt"), "x"),
            shell("sh -c :"),
        ]
    };
    (0..20).flat_map(cycle).collect()
}

/// Each run gets a fresh home and workspace, and a model that answers at once.
fn bare(hooks: &Value) {
    let mut rig = Rig::new(Agent::Claude);
    rig.write_home("plugin/.claude-plugin/plugin.json", r#"{"name": "nothing"}"#);
    rig.write_home("plugin/hooks/hooks.json", &hooks.to_string());
    rig.set("CLAUDE_CODE_PLUGIN_DIRS", rig.sandbox.home.join("plugin").to_str().unwrap());
    rig.load(script());
    Ran::of(&mut rig.command(&rig.argv.iter().map(String::as_str).collect::<Vec<_>>())).exits(0);
    assert_eq!(rig.model().told().len(), 100);
}

pub fn run() {
    if !std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .any(|bin| bin.join("claude").exists())
    {
        return row("Claude Code", "skipped: it is not on PATH");
    }
    let ours = Rig::new(Agent::Claude)
        .gov(&["run", "--", "sh", "-c", "cat \"$CLAUDE_CODE_PLUGIN_DIRS/hooks/hooks.json\""])
        .json();
    let nothing = json!([{"hooks": [{"type": "command", "command": "/bin/true"}]}]);
    let same_events: Value =
        ours["hooks"].as_object().unwrap().keys().map(|event| (event, nothing.clone())).collect();
    let [governed, same, one] = race(
        11,
        [
            &mut || drop(Rig::new(Agent::Claude).run(&[], script()).exits(0).says("100 steps")),
            &mut || bare(&json!({"hooks": same_events})),
            &mut || bare(&json!({"hooks": {"PreToolUse": nothing}})),
        ],
    );
    row("Claude Code, 100 steps, under gov", format!("{governed:.2?}"));
    for (what, other) in [("the same events", same), ("PreToolUse alone", one)] {
        let slower = 100.0 * (governed.div_duration_f64(other) - 1.0);
        row(
            &format!("with /bin/true as the hook of {what}"),
            format!("{other:.2?}: gov is {slower:+.1}%"),
        );
    }
}
