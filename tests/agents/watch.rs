//! `gov watch` in a terminal, beside real agents in three worktrees.

use serde_json::json;

use crate::rig::script::*;
use crate::rig::{Agent, Rig};
use crate::sandbox::Ran;
use crate::screen::{Screen, start};

on_agents!(it_shows_who_needs_a_person: claude);

fn it_shows_who_needs_a_person(agent: Agent) {
    let rig = Rig::new(agent);
    rig.gov(&["install", "claude"]).exits(0);
    let (screen, (command, ready)) = (Screen(&rig), start(&rig, agent));
    let names = ["fix-login", "drop-tables", "slow-build"];
    let folders = names.map(|name| rig.sandbox.root.join(name).to_str().unwrap().to_owned());
    let trusted = folders
        .iter()
        .chain([&rig.sandbox.work.to_str().unwrap().to_owned()])
        .cloned()
        .collect::<Vec<_>>();
    let trusted = trusted.into_iter().map(|it| (it, json!({"hasTrustDialogAccepted": true})));
    rig.merge_json(".claude.json", json!({"projects": serde_json::Map::from_iter(trusted)}));

    let shell_then = "gov watch; echo left=$?; stty -a; sleep 300";
    screen.tmux(&["new-session", "-d", "-x", "80", "-y", "24", "-n", "watch", shell_then]).exits(0);
    let watch = || screen.tmux(&["capture-pane", "-p", "-t", ":watch"]).exits(0).stdout;
    let shows =
        |text: &str| screen.until(&format!("{text:?} is listed"), || watch().contains(text));
    shows("No session is alive");

    let turns = [
        (
            "Fix the login bug",
            edit("app.py", "    return user.name", "    return user and user.name"),
            "turn 1 changed 1 file",
        ),
        (
            "Reset the database",
            shell("python3 -c 'import time; time.sleep(200)'"),
            "permission for Bash python3",
        ),
        ("Follow the build log", shell("tail -f app.py"), "Bash tail -f app.py"),
    ];
    for (folder, (prompt, call, listed)) in folders.iter().zip(turns) {
        Ran::of(&mut rig.command(&["git", "worktree", "add", "-q", folder])).exits(0);
        let name = folder.rsplit('/').next().unwrap();
        screen.tmux(&["new-window", "-n", name, "-c", folder, command]).exits(0);
        screen.wait_for(ready);
        rig.load([call]);
        screen.send(prompt);
        shows(listed);
    }
    let order = || {
        let listed = watch();
        let rows = listed.lines().skip(1).step_by(2).take(3);
        Vec::from_iter(rows.map(|row| row[2..].split(' ').next().unwrap().to_owned()))
    };
    assert_eq!(order(), ["waiting", "idle", "working"]);
    ["Fix the login bug", "Reset the database", "Follow the build log"].into_iter().for_each(shows);
    let rang = screen.tmux(&["display", "-p", "-t", ":watch", "#{window_bell_flag}"]).stdout;
    assert_eq!(rang, "1\n");

    screen.tmux(&["send-keys", "-t", ":watch", "Down"]).exits(0);
    shows("+    return user and user.name");
    if let Some(path) = std::env::var_os("GOV_TEST_PICTURE") {
        std::fs::write(path, screen.tmux(&["capture-pane", "-pe", "-t", ":watch"]).stdout).unwrap();
    }
    screen.tmux(&["resize-window", "-t", ":watch", "-x", "160", "-y", "30"]).exits(0);
    shows(" │ +    return user and user.name");

    screen.tmux(&["send-keys", "-t", ":drop-tables", "Enter"]).exits(0);
    shows("0 need you, 2 working");
    screen.tmux(&["send-keys", "-t", ":slow-build", "Escape"]).exits(0);
    shows("interrupted");

    screen.tmux(&["send-keys", "-t", ":watch", "q"]).exits(0);
    shows("left=0");
    shows(" icanon ");
    assert!(!watch().contains("need you"), "the screen is given back");
}
