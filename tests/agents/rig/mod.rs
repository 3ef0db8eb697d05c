//! One real agent in a throwaway home and a small git repository, with a scripted model to talk to.

mod chat;
mod claude;
mod codex;
mod copilot;
mod gemini;
pub mod model;
mod opencode;
mod pi;
mod qwen;
pub mod script;

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::sync::MutexGuard;

use serde_json::Value;

use crate::sandbox::{Ran, Sandbox};
use model::{Model, Server};
use script::Turn;

pub const TASK: &str = "Fix the login bug in app.py.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Copilot,
    Qwen,
    Pi,
    Kilo,
}

impl Agent {
    pub const ALL: [Self; 8] = [
        Self::Claude,
        Self::Codex,
        Self::Gemini,
        Self::Opencode,
        Self::Copilot,
        Self::Qwen,
        Self::Pi,
        Self::Kilo,
    ];

    pub fn name(self) -> &'static str {
        ["claude", "codex", "gemini", "opencode", "copilot", "qwen", "pi", "kilo"][self as usize]
    }

    pub fn named(name: &str) -> Self {
        Self::ALL.into_iter().find(|agent| agent.name() == name).unwrap()
    }
}

pub struct Rig {
    pub sandbox: Sandbox,
    /// The agent's headless command line, with [`TASK`] as its prompt.
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    agent: Agent,
    server: Server,
}

impl Rig {
    pub fn new(agent: Agent) -> Self {
        // Codex refuses a home under /tmp.
        let sandbox = Sandbox::under("/var/tmp");
        sandbox.write("app.py", "def login(user):\n    return user.name\n");
        let commit = "git init -qb main && git add . && git -c user.name=Test -c user.email=test@example.com commit -qm Start";
        Ran::of(sandbox.program("sh").args(["-c", commit])).exits(0);
        let (api, prepare): (model::Api, fn(&mut Self)) = match agent {
            Agent::Claude => (claude::api, claude::prepare),
            Agent::Codex => (codex::api, codex::prepare),
            Agent::Gemini => (gemini::api, gemini::prepare),
            Agent::Opencode => (opencode::api, |rig| opencode::prepare(rig, "opencode")),
            Agent::Kilo => (opencode::api, |rig| opencode::prepare(rig, "kilo")),
            Agent::Pi => (pi::api, pi::prepare),
            Agent::Copilot => (copilot::api, copilot::prepare),
            Agent::Qwen => (qwen::api, qwen::prepare),
        };
        // In a CI job the agents behave differently, so its marks are passed on. They hold no secret.
        let marks = [
            "CI",
            "GITHUB_ACTIONS",
            "GITHUB_SHA",
            "GITHUB_RUN_ID",
            "GITHUB_RUN_ATTEMPT",
            "GITHUB_JOB",
        ];
        let env = marks
            .into_iter()
            .filter_map(|name| Some((name.into(), std::env::var(name).ok()?)))
            .collect();
        let mut rig = Self { sandbox, argv: Vec::new(), env, agent, server: Server::start(api) };
        if rig.env.contains_key("GITHUB_ACTIONS") {
            // Every job has one, and no test may write to the real job's.
            let file = rig.sandbox.home.join("github-env");
            rig.set("GITHUB_ENV", file.to_str().unwrap());
        }
        prepare(&mut rig);
        rig
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.server.port)
    }

    /// A folder that all tests share, for what an agent would unpack or compile anew in each home.
    fn share_cache(&mut self, variable: &str) {
        let user = rustix::process::getuid().as_raw();
        self.set(variable, &format!("/var/tmp/gov-tests-{user}/{variable}"));
    }

    pub fn argv(&mut self, argv: &[&str]) {
        self.argv = argv.iter().map(|word| word.to_string()).collect();
    }

    pub fn add_args(&mut self, args: &[&str]) {
        self.argv.extend(args.iter().map(|word| word.to_string()));
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.insert(name.into(), value.into());
    }

    pub fn write_home(&self, path: &str, text: &str) {
        self.sandbox.write(self.sandbox.home.join(path), text);
    }

    /// Sets the top-level keys of `more` in a JSON file under the home folder.
    pub fn merge_json(&self, path: &str, more: Value) {
        let text = fs::read_to_string(self.sandbox.home.join(path)).unwrap();
        let mut settings: serde_json::Map<String, Value> = serde_json::from_str(&text).unwrap();
        settings.extend(more.as_object().unwrap().clone());
        self.write_home(path, &Value::from(settings).to_string());
    }

    /// A file of the workspace, if it exists.
    pub fn file(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.sandbox.work.join(path)).ok()
    }

    /// Gives the model its replies, and clears what it has heard and billed. After them it says "Done.".
    pub fn load(&self, script: impl Into<Vec<Turn>>) {
        let script = script.into();
        self.model().load(if self.agent == Agent::Pi {
            pi::without_subagents(script)
        } else {
            script
        });
    }

    pub fn model(&self) -> MutexGuard<'_, Model> {
        self.server.model()
    }

    /// A command line with the agent's environment, which is ended if it hangs.
    pub fn command(&self, argv: &[&str]) -> Command {
        let mut command = self.sandbox.program("timeout");
        command.args(["--foreground", "--kill-after=10", "240"]).args(argv).envs(&self.env);
        command
    }

    pub fn gov(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(&[&["gov"], args].concat()))
    }

    /// `gov run FLAGS -- AGENT`, with the model following `script`.
    pub fn run(&self, flags: &[&str], script: impl Into<Vec<Turn>>) -> Ran {
        self.load(script);
        let argv: Vec<&str> = self.argv.iter().map(String::as_str).collect();
        self.gov(&[&["run"], flags, &["--"], &argv].concat())
    }

    /// The positions, among the script's calls, of those whose result has `text`.
    pub fn told(&self, text: &str) -> Vec<usize> {
        self.model()
            .told()
            .iter()
            .enumerate()
            .filter(|(_, told)| told.contains(text))
            .map(|(at, _)| at)
            .collect()
    }

    pub fn stats(&self) -> Value {
        self.gov(&["stats", "--json"]).exits(0).json()
    }

    /// How many of each the only run had. A replay of its transcript must find as many, and as long.
    #[track_caller]
    pub fn loops_and_stalls(&self) -> [usize; 2] {
        let lengths = |stats: &Value| {
            [("loops", "updates"), ("stalls", "repeats")].map(|(list, length)| {
                Vec::from_iter(stats[list].as_array().unwrap().iter().map(|it| it[length].clone()))
            })
        };
        let (live, no_ledgers) = (lengths(&self.stats()), self.sandbox.root.join("no-ledgers"));
        let mut replay = self.command(&["gov", "stats", "--history", "--json"]);
        let replayed = Ran::of(replay.env("GOV_DIR", no_ledgers)).exits(0).json();
        assert_eq!(lengths(&replayed["sessions"][0]), live, "replayed, and live");
        live.map(|found| found.len())
    }
}
