//! A full-screen agent in a tmux of its own.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::rig::script::{Turn, say};
use crate::rig::{Agent, Rig};
use crate::sandbox::Ran;

pub struct Screen<'a>(pub &'a Rig);

impl<'a> Screen<'a> {
    /// Starts the agent in the workspace, and waits until it takes a prompt.
    pub fn open(rig: &'a Rig, agent: Agent) -> Self {
        let (screen, (command, ready)) = (Self(rig), start(rig, agent));
        screen.tmux(&["new-session", "-d", "-x", "160", "-y", "100", command]).exits(0);
        screen.wait_for(ready);
        screen
    }

    pub fn tmux(&self, args: &[&str]) -> Ran {
        let socket = self.0.sandbox.root.join("tmux");
        let mut command =
            self.0.command(&[&["tmux", "-S", socket.to_str().unwrap()], args].concat());
        // Some agents take these to mean that nobody is there.
        Ran::of(command.env_remove("CI").env_remove("GITHUB_ACTIONS"))
    }

    pub fn shown(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J"]).exits(0).stdout
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn() -> bool) {
        assert!(comes_to_hold(holds), "{what}: not so, with this on the screen:\n{}", self.shown());
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.until(&format!("{text:?} is shown"), || self.shown().contains(text));
    }

    /// Types a prompt and sends it.
    #[track_caller]
    pub fn send(&self, prompt: &str) {
        self.tmux(&["send-keys", "-l", prompt]).exits(0);
        self.wait_for(prompt);
        // An Enter that follows at once is taken for a part of a paste.
        std::thread::sleep(Duration::from_secs(1));
        self.tmux(&["send-keys", "Enter"]).exits(0);
    }

    /// Sends a prompt, and waits for what it `shows`, which may be for only a moment, and for the end of its turn.
    #[track_caller]
    pub fn turn(&self, prompt: &str, calls: &[Turn], shows: Option<&str>, last_words: &str) {
        self.0.load([calls, &[say(last_words)]].concat());
        self.send(prompt);
        shows.into_iter().chain([last_words]).for_each(|text| self.wait_for(text));
        self.until("the turn is over", || self.0.stats()["outcome"] != "running");
    }
}

fn comes_to_hold(holds: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    true
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

/// Its command line, and what it shows once it takes a prompt. It is told beforehand what a first start asks.
pub fn start(rig: &Rig, agent: Agent) -> (&'static str, &'static str) {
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
