//! From the install to the uninstall, a user loses nothing.

use std::fs;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use crate::rig::script::*;
use crate::rig::{Agent, Rig};
use crate::sandbox::Ran;
use crate::tokens::billed;

on_agents!(the_settings_and_the_history_are_whole_after_a_clean_up_a_prune_and_an_uninstall: claude, codex; gemini, qwen);

fn bare(rig: &Rig, script: impl Into<Vec<Turn>>) {
    rig.load(script);
    Ran::of(&mut rig.command(&Vec::from_iter(rig.argv.iter().map(String::as_str)))).exits(0);
}

fn history(rig: &Rig) -> Value {
    let totals = rig.gov(&["stats", "--history", "--json"]).exits(0).json()["totals"].take();
    json!(["sessions", "loops", "steps", "tokens", "cost_usd"].map(|figure| totals[figure].clone()))
}

fn the_settings_and_the_history_are_whole_after_a_clean_up_a_prune_and_an_uninstall(agent: Agent) {
    let rig = Rig::new(agent);
    let (settings, transcripts) = match agent {
        Agent::Claude => (".claude/settings.json", ".claude/projects"),
        Agent::Codex => (".codex/hooks.json", ".codex/sessions"),
        Agent::Gemini => (".gemini/settings.json", ".gemini/tmp"),
        _ => (".qwen/settings.json", ".qwen/projects"),
    };
    let read_settings = || fs::read_to_string(rig.sandbox.home.join(settings));
    if read_settings().is_err() {
        rig.write_home(settings, "{}");
    }
    let mine = json!({"type": "command", "command": "echo --installed >> \"$HOME/mine\""});
    rig.merge_json(settings, json!({"hooks": {"SessionStart": [{"hooks": [mine]}]}}));
    bare(&rig, [read("app.py")]);
    let (ungoverned, before) =
        (billed(&rig, agent)["total"].as_u64().unwrap(), read_settings().unwrap());

    rig.gov(&["install", agent.name()]).exits(0).says("now governed");
    let last_archiving = fs::File::open(rig.sandbox.state.join("archive/lock")).unwrap();
    last_archiving.set_modified(UNIX_EPOCH).unwrap();
    bare(
        &rig,
        [
            plan("one"),
            read("app.py"),
            plan("two"),
            read("app.py"),
            plan("three"),
            write("fix.py", "x"),
        ],
    );
    assert_eq!(rig.told("PLANNING_LOOP"), [4]);
    let has_archived = last_archiving.metadata().unwrap().modified().unwrap() > UNIX_EPOCH;
    assert_eq!(has_archived, !rig.env.contains_key("CI") && !rig.env.contains_key("GITHUB_ENV"));
    // Codex runs no hook that its user has not reviewed.
    let own_runs =
        fs::read_to_string(rig.sandbox.home.join("mine")).unwrap_or_default().lines().count();
    assert_eq!(own_runs, if agent == Agent::Codex { 0 } else { 2 });
    let whole = history(&rig);
    assert_eq!(whole[3]["total"], ungoverned + billed(&rig, agent)["total"].as_u64().unwrap());

    fs::remove_dir_all(rig.sandbox.home.join(transcripts)).unwrap();
    rig.gov(&["prune", "--before", "2999-01-01"]).exits(0).says("Deleted 1 session");
    rig.gov(&["uninstall"]).exits(0);
    assert_eq!((history(&rig), read_settings().unwrap()), (whole, before));
}
