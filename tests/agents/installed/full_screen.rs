//! Each agent full-screen, in a tmux of its own.

use std::time::Duration;

use super::{LOOP, installed};
use crate::rig::Agent;
use crate::rig::script::*;
use crate::screen::Screen;

on_two_agents!(a_person_steers_without_leaving_the_conversation, read_only_holds_through_clear);
on_each_agent!(esc_ends_the_turn_and_what_it_changed_can_be_taken_back);

fn a_person_steers_without_leaving_the_conversation(agent: Agent) {
    let rig = installed(agent);
    let screen = Screen::open(&rig, agent);

    screen.turn("gov: look at the login", &[write("fix.py", "x")], None, "Looked.");
    assert_eq!((rig.told("READ_ONLY"), rig.file("fix.py")), (vec![0], None));

    let calls = [
        write("fix.py", "x"),
        plan("one"),
        read("app.py"),
        plan("two"),
        read("app.py"),
        plan("three"),
    ];
    screen.turn("gov: approve and be quick", &calls, Some(LOOP), "Fixed.");
    assert_eq!((rig.told(LOOP), rig.file("fix.py").is_some()), (vec![5], true));

    rig.gov(&["revert"]).exits(0);
    assert_eq!(rig.file("fix.py"), None);
    screen.turn("Try once more", &[read("app.py")], None, "Tried.");
    assert_eq!(rig.stats()["steps"]["refused"], 2);
}

fn esc_ends_the_turn_and_what_it_changed_can_be_taken_back(agent: Agent) {
    let rig = installed(agent);
    let screen = Screen::open(&rig, agent);
    let state = || rig.gov(&["status", "--json"]).exits(0).json()["state"].clone();
    rig.load([shell("echo broken > app.py; sleep 60"), say("Too late.")]);
    screen.send("Fix the login");
    screen.until("the command runs", || rig.file("app.py").unwrap() == "broken\n");
    assert_eq!(state(), "working");

    // Some agents ask for the key a second time. In others a second would open a menu.
    for _ in 0..if matches!(agent, Agent::Opencode | Agent::Kilo | Agent::Copilot) { 2 } else { 1 }
    {
        screen.tmux(&["send-keys", "Escape"]).exits(0);
        std::thread::sleep(Duration::from_millis(500));
    }
    screen.until("the session is idle", || state() == "idle");
    rig.gov(&["undo"]).exits(0);
    assert!(rig.file("app.py").unwrap().starts_with("def login"));
}

fn read_only_holds_through_clear(agent: Agent) {
    let rig = installed(agent);
    let screen = Screen::open(&rig, agent);
    screen.turn("gov: look at the login", &[], None, "Looked.");
    let commands: &[&str] = match agent {
        Agent::Claude => &["/branch", "/clear"],
        Agent::Pi | Agent::Opencode | Agent::Kilo => &["/new"],
        _ => &["/clear"],
    };
    for (number, command) in commands.iter().enumerate() {
        screen.send(command);
        // Nothing on the screen tells, in every agent, that the new conversation takes keys.
        std::thread::sleep(Duration::from_secs(5));
        let (prompt, last_words) = (format!("Fix it {number}"), format!("Refused {number}."));
        screen.turn(&prompt, &[write("fix.py", "x")], Some("still read-only"), &last_words);
        assert_eq!((rig.told("READ_ONLY"), rig.file("fix.py")), (vec![0], None));
    }
}
