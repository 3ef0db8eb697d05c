//! Each agent full-screen, in a tmux of its own.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{LOOP, installed};
use crate::rig::script::*;
use crate::rig::{Agent, Rig};
use crate::sandbox::Ran;

on_each_agent!(a_person_steers_without_leaving_the_conversation);

struct Screen<'a>(&'a Rig);

impl Screen<'_> {
    fn tmux(&self, args: &[&str]) -> Ran {
        let socket = self.0.sandbox.root.join("tmux");
        let mut command =
            self.0.command(&[&["tmux", "-S", socket.to_str().unwrap()], args].concat());
        // Some agents take these to mean that nobody is there.
        Ran::of(command.env_remove("CI").env_remove("GITHUB_ACTIONS"))
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        let deadline = Instant::now() + Duration::from_secs(180);
        loop {
            let shown = self.tmux(&["capture-pane", "-p", "-J"]).exits(0).stdout;
            if shown.contains(text) {
                return;
            }
            assert!(Instant::now() < deadline, "no {text:?} in:\n{shown}");
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// Types a prompt, and waits for what it `shows`, which may be for only a moment, and for the end of its turn.
    #[track_caller]
    fn turn(&self, prompt: &str, calls: &[Turn], shows: Option<&str>, last_words: &str) {
        self.0.load([calls, &[say(last_words)]].concat());
        self.tmux(&["send-keys", "-l", prompt]).exits(0);
        self.wait_for(prompt);
        // An Enter that follows at once is taken for a part of a paste.
        std::thread::sleep(Duration::from_secs(1));
        self.tmux(&["send-keys", "Enter"]).exits(0);
        shows.into_iter().chain([last_words]).for_each(|text| self.wait_for(text));
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.0.stats()["outcome"] == "running" {
            assert!(Instant::now() < deadline, "the turn did not end");
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

/// Its command line, and what it shows once it takes a prompt. It is told beforehand what a first start asks.
fn start(rig: &Rig, agent: Agent) -> (&'static str, &'static str) {
    let work = rig.sandbox.work.to_str().unwrap();
    match agent {
        Agent::Claude => {
            let answers = json!({
                "hasCompletedOnboarding": true,
                "customApiKeyResponses": {"approved": ["made-up-key"]},
                "projects": {work: {"hasTrustDialogAccepted": true}},
            });
            rig.write_home(".claude.json", &answers.to_string());
            ("claude --permission-mode acceptEdits", "gov: no step yet")
        }
        Agent::Codex => {
            let settings =
                std::fs::read_to_string(rig.sandbox.home.join(".codex/config.toml")).unwrap();
            rig.write_home(
                ".codex/config.toml",
                &format!("projects.{work:?}.trust_level = 'trusted'\n{settings}"),
            );
            ("codex --no-daemon", "Ask Codex")
        }
        Agent::Gemini => {
            ("gemini --model gemini-2.5-pro --approval-mode yolo", "Type your message")
        }
        Agent::Copilot => {
            rig.write_home(".copilot/config.json", &json!({"trustedFolders": [work]}).to_string());
            ("copilot --allow-all-tools", "commands")
        }
        Agent::Qwen => ("qwen --approval-mode yolo", "Type your message"),
        Agent::Pi => ("pi --model scripted/model", "/400k"),
        Agent::Kilo => ("kilo", "Ask anything"),
        Agent::Opencode => ("opencode", "Ask anything"),
    }
}

fn a_person_steers_without_leaving_the_conversation(agent: Agent) {
    let rig = installed(agent);
    let (screen, (command, ready)) = (Screen(&rig), start(&rig, agent));
    screen.tmux(&["new-session", "-d", "-x", "160", "-y", "100", command]).exits(0);
    screen.wait_for(ready);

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
