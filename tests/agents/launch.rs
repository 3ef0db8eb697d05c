//! The ways in which users start an agent, and what of theirs must keep working.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::rig::model::Asker;
use crate::rig::script::*;
use crate::rig::{Agent, Rig};
use crate::sandbox::Ran;

const LOOP: &str = "PLANNING_LOOP";

on_each_agent!(a_script_that_starts_several_governs_each_apart);
on_two_agents!(
    it_is_governed_through_npx,
    the_user_s_own_hook_keeps_working_and_no_file_of_theirs_changes,
    two_runs_in_one_folder_do_not_mix,
    a_new_request_resets_the_count,
);
// No flag or setting turns off the extension that pi is given.
on_agents!(a_run_with_hooks_off_says_so_and_cannot_pass: claude, codex, gemini, opencode, copilot, qwen, kilo);

fn three_plans() -> Vec<Turn> {
    vec![plan("one"), read("app.py"), plan("two"), read("app.py"), plan("three"), say("Done.")]
}

fn installed(agent: Agent) -> PathBuf {
    std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|bin| bin.join(agent.name()))
        .find(|path| path.exists())
        .unwrap()
}

fn quoted(rig: &Rig) -> String {
    shlex::try_join(rig.argv.iter().map(String::as_str)).unwrap()
}

pub fn install_in_project(rig: &Rig, agent: Agent) {
    let modules = installed(agent).ancestors().nth(2).unwrap().to_owned();
    std::os::unix::fs::symlink(modules, rig.sandbox.work.join("node_modules")).unwrap();
}

fn it_is_governed_through_npx(agent: Agent) {
    let mut rig = Rig::new(agent);
    install_in_project(&rig, agent);
    let package = [
        "@anthropic-ai/claude-code",
        "@openai/codex",
        "@google/gemini-cli",
        "opencode-ai",
        "@github/copilot",
        "@qwen-code/qwen-code",
        "@earendil-works/pi-coding-agent",
        "@kilocode/cli",
    ][agent as usize];
    rig.argv.splice(..1, ["npx", "--offline", package].map(String::from));
    rig.run(&[], three_plans()).exits(0);
    assert_eq!(rig.told(LOOP), [4]);
    assert_eq!(rig.stats()["agent"], agent.name());

    if matches!(agent, Agent::Codex | Agent::Copilot | Agent::Pi) {
        rig.argv(&["sh", "-c", &quoted(&rig)]);
        rig.run(&[], three_plans()).exits(0);
        assert_eq!(rig.told(LOOP), [4], "through npx from a script");
    }
}

fn a_script_that_starts_several_governs_each_apart(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.argv(&["sh", "-c", &format!("{0} && {0}", quoted(&rig))]);
    let second = vec![plan("four"), read("app.py"), plan("five"), read("app.py"), plan("six")];
    rig.run(&[], [three_plans(), second].concat()).exits(0);
    assert_eq!(rig.told(LOOP), [4, 9]);
    assert_eq!(rig.stats()["loops"].as_array().unwrap().len(), 2);
}

fn the_user_s_own_hook_keeps_working_and_no_file_of_theirs_changes(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.argv[0] = installed(agent).to_str().unwrap().into();
    let (home, mark) = (rig.sandbox.home.clone(), rig.sandbox.root.join("their-hook-ran"));
    let hooks = |event: &str| json!({"hooks": {event: [{"hooks": [{"type": "command", "command": format!("touch {}", mark.display())}]}]}});
    let settings = match agent {
        Agent::Claude => {
            rig.write_home("plugin/.claude-plugin/plugin.json", r#"{"name": "theirs"}"#);
            rig.write_home("plugin/hooks/hooks.json", &hooks("PreToolUse").to_string());
            rig.set("CLAUDE_CODE_PLUGIN_DIRS", home.join("plugin").to_str().unwrap());
            rig.write_home(".claude/settings.json", r#"{"includeCoAuthoredBy": false}"#);
            ".claude/settings.json"
        }
        Agent::Codex => {
            let command = format!("touch {}", mark.display());
            let identity = json!({"event_name": "pre_tool_use", "hooks": [{"async": false, "command": command, "timeout": 5, "type": "command"}]});
            let hash: String = <sha2::Sha256 as sha2::Digest>::digest(identity.to_string())
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect();
            rig.add_args(&["-c", &format!("hooks.PreToolUse=[{{hooks=[{{type='command',command='{command}',timeout=5}}]}}]")]);
            rig.add_args(&["-c", &format!("hooks.state={{'/<session-flags>/config.toml:pre_tool_use:0:0'={{trusted_hash='sha256:{hash}'}}}}")]);
            rig.write_home(".codex/AGENTS.md", "Be brief.");
            ".codex/AGENTS.md"
        }
        Agent::Gemini => {
            rig.write_home(
                ".gemini/extensions/theirs/gemini-extension.json",
                r#"{"name": "theirs", "version": "1"}"#,
            );
            rig.write_home(
                ".gemini/extensions/theirs/hooks/hooks.json",
                &hooks("BeforeTool").to_string(),
            );
            rig.add_args(&["-e", "theirs"]);
            ".gemini/settings.json"
        }
        Agent::Pi => {
            let handler =
                format!("async () => (await import('node:fs')).writeFileSync({mark:?}, '')");
            rig.write_home(
                "theirs.js",
                &format!("export default (pi) => pi.on('tool_call', {handler});"),
            );
            rig.add_args(&["-ne", "-e", home.join("theirs.js").to_str().unwrap()]);
            "theirs.js"
        }
        Agent::Opencode | Agent::Kilo => {
            let handler =
                format!("async () => (await import('node:fs')).writeFileSync({mark:?}, '')");
            rig.write_home(
                "theirs.js",
                &format!(
                    "export const theirs = async () => ({{'tool.execute.before': {handler}}});"
                ),
            );
            rig.set(
                &format!("{}_CONFIG_CONTENT", agent.name().to_uppercase()),
                &json!({"plugin": [format!("file://{}/theirs.js", home.display())]}).to_string(),
            );
            "theirs.js"
        }
        Agent::Copilot => {
            rig.write_home("plugin/.claude-plugin/plugin.json", r#"{"name": "theirs"}"#);
            rig.write_home("plugin/hooks/hooks.json", &hooks("PreToolUse").to_string());
            rig.add_args(&["--plugin-dir", home.join("plugin").to_str().unwrap()]);
            "plugin/hooks/hooks.json"
        }
        Agent::Qwen => {
            rig.write_home("defaults.json", &format!("// Mine\n{}", hooks("PreToolUse")));
            rig.set("QWEN_CODE_SYSTEM_DEFAULTS_PATH", home.join("defaults.json").to_str().unwrap());
            "defaults.json"
        }
    };
    let before = fs::read(home.join(settings)).unwrap();
    rig.run(&[], three_plans()).exits(0);
    assert_eq!(rig.told(LOOP), [4]);
    assert!(mark.exists(), "their hook did not run");
    assert_eq!(fs::read(home.join(settings)).unwrap(), before);
    let traces = Ran::of(
        rig.sandbox
            .program("grep")
            .args(["-rlE", "gov hook|opencode.mjs", "--include=*.json", "--include=*.toml"])
            .arg(&home),
    );
    assert_eq!(traces.stdout, "");
    assert_eq!(Ran::of(rig.sandbox.program("git").args(["status", "--short"])).stdout, "");
}

fn a_run_with_hooks_off_says_so_and_cannot_pass(agent: Agent) {
    let mut rig = Rig::new(agent);
    let cause = [
        "--bare",
        "--disable hooks",
        "hooksConfig.enabled",
        "--pure",
        "disableAllHooks",
        "--safe-mode",
        "",
        "--pure",
    ][agent as usize];
    if agent == Agent::Gemini {
        let file = rig.sandbox.home.join(".gemini/settings.json");
        let mut settings: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        settings["hooksConfig"] = json!({"enabled": false});
        fs::write(file, settings.to_string()).unwrap();
    } else if agent == Agent::Copilot {
        rig.sandbox.write(".github/copilot/settings.json", json!({cause: true}).to_string());
        rig.add_args(&["--trust-folder"]);
    } else {
        rig.add_args(&cause.split(' ').collect::<Vec<_>>());
    }
    rig.run(&[], [read("app.py")]).exits(0).says(cause);
    assert_eq!(rig.stats()["governed"], false);
    rig.gov(&["check"]).exits(2).says(cause);
}

fn two_runs_in_one_folder_do_not_mix(agent: Agent) {
    let (looping, mut healthy) = (Rig::new(agent), Rig::new(agent));
    healthy.sandbox.work.clone_from(&looping.sandbox.work);
    healthy.sandbox.state.clone_from(&looping.sandbox.state);
    std::thread::scope(|scope| {
        scope.spawn(|| looping.run(&[], three_plans()).exits(0));
        healthy
            .run(
                &[],
                [plan("one"), write("a.py", "x"), plan("two"), write("b.py", "x"), plan("three")],
            )
            .exits(0);
    });
    assert_eq!((looping.told(LOOP), healthy.told(LOOP)), (vec![4], vec![]));
    let totals = &looping.gov(&["stats", "--all", "--json"]).exits(0).json()["totals"];
    assert_eq!((&totals["loops"], &totals["steps"]["write"]), (&json!(1), &json!(2)));
}

fn a_new_request_resets_the_count(agent: Agent) {
    let mut rig = Rig::new(agent);
    let first = quoted(&rig);
    match agent {
        Agent::Claude
        | Agent::Opencode
        | Agent::Copilot
        | Agent::Qwen
        | Agent::Pi
        | Agent::Kilo => rig.add_args(&["--continue"]),
        Agent::Codex => drop(rig.argv.splice(2..2, ["resume", "--last"].map(String::from))),
        Agent::Gemini => rig.add_args(&["--resume", "latest"]),
    }
    rig.argv(&["sh", "-c", &format!("{first} && {}", quoted(&rig))]);
    rig.run(
        &[],
        [
            plan("one"),
            read("app.py"),
            plan("two"),
            say("Which one?"),
            read("app.py"),
            plan("three"),
        ],
    )
    .exits(0);
    assert!(
        rig.model()
            .requests
            .iter()
            .rfind(|it| it.0 == Asker::Main)
            .unwrap()
            .1
            .to_string()
            .contains("Which one?"),
        "it is one conversation"
    );
    assert_eq!((rig.told(LOOP), &rig.stats()["steps"]["plan"]), (vec![], &json!(3)));
}

on_agents!(a_script_may_start_it_by_a_path_or_with_npm_run: pi, codex; copilot);
on_agents!(started_past_the_shim_it_spoils_the_run: pi, codex; copilot);

fn a_script_may_start_it_by_a_path_or_with_npm_run(agent: Agent) {
    let mut rig = Rig::new(agent);
    install_in_project(&rig, agent);
    rig.sandbox.write("package.json", json!({"scripts": {"agent": quoted(&rig)}}).to_string());
    rig.argv[0] = installed(agent).to_str().unwrap().into();
    let by_path = quoted(&rig);
    for argv in [["sh", "-c", &by_path], ["npm", "run", "agent"]] {
        rig.argv(&argv);
        rig.run(&[], three_plans()).exits(0);
        assert_eq!(rig.told(LOOP), [4], "{argv:?}");
        rig.gov(&["check"]).exits(1);
    }
}

fn started_past_the_shim_it_spoils_the_run(agent: Agent) {
    let mut rig = Rig::new(agent);
    let through_shim = format!("timeout 200 {}", quoted(&rig));
    rig.argv[0] = installed(agent).to_str().unwrap().into();
    let past_it = format!("$(node -p process.execPath) {}", quoted(&rig));
    for (script, status, said) in [(through_shim, 0, "Passed"), (past_it, 2, "past gov's shim")] {
        rig.argv(&["sh", "-c", &format!("gov step write; {script}")]);
        rig.run(&[], [shell("sleep 9")]).exits(0);
        rig.gov(&["check"]).exits(status).says(said);
    }
}

on_agents!(of_two_that_a_script_starts_one_that_is_unheard_spoils_the_run: claude);

fn of_two_that_a_script_starts_one_that_is_unheard_spoils_the_run(agent: Agent) {
    let mut rig = Rig::new(agent);
    rig.argv(&["sh", "-c", &format!("{0}; env -u CLAUDE_CODE_PLUGIN_DIRS {0}", quoted(&rig))]);
    rig.run(&[], [read("app.py"), say("Done."), shell("sleep 3")]).exits(0);
    rig.gov(&["check"]).exits(2).says("no hook of it came");
}
