//! A user's machine or a CI runner: Node.js, Python and uv, but no Rust, no `gov` and no agent.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::rig::script::{Turn, plan, read, write};
use crate::rig::{Agent, Rig};
use crate::sandbox::Ran;
use crate::server::{self, RELEASE, VERSION};

pub struct Machine {
    pub rig: Rig,
    /// The server's URL.
    pub url: String,
}

/// Where the tests' own `PATH` has a program.
pub fn find(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let mut places = std::env::split_paths(&path).map(|folder| folder.join(name));
    places.find(|it| it.exists()).unwrap_or_else(|| panic!("there is no {name} on PATH"))
}

/// The plan at position 4 is one too many.
pub fn looping() -> Vec<Turn> {
    let (again, fix) = (|| read("app.py"), write("fix.py", "pass\n"));
    vec![plan("First"), again(), plan("Second"), again(), plan("Third"), fix]
}

impl Machine {
    pub fn new(agent: Agent) -> Self {
        let mut rig = Rig::new(agent);
        let [tools, served] = ["tools", "served"].map(|name| rig.sandbox.root.join(name));
        fs::create_dir(&tools).and_then(|()| fs::create_dir(&served)).unwrap();
        for name in ["node", "npm", "npx", "uv", "uvx"] {
            symlink(find(name), tools.join(name)).unwrap();
        }
        let (url, prefix) = (server::start(served), rig.sandbox.home.join(".local"));
        let (tools, prefix) = (tools.display(), prefix.display().to_string());
        for (name, value) in [
            ("PATH", format!("{prefix}/bin:{tools}:/usr/bin:/bin").as_str()),
            ("GOV_DIR", ""),
            ("GOV_RELEASE", &format!("{url}{RELEASE}")),
            ("npm_config_prefix", &prefix),
            ("npm_config_registry", &url),
            ("npm_config_audit", "false"),
            ("npm_config_update_notifier", "false"),
            ("UV_OFFLINE", "1"),
            ("UV_FIND_LINKS", server::packages().to_str().unwrap()),
        ] {
            rig.set(name, value);
        }
        let machine = Self { rig, url };
        machine.shell("command -v cargo || command -v gov").exits(1);
        machine
    }

    pub fn command(&self, program: &str, variables: &BTreeMap<String, String>) -> Command {
        let mut command = self.rig.sandbox.program(program);
        command.envs(&self.rig.env).envs(variables);
        command
    }

    pub fn shell(&self, script: &str) -> Ran {
        self.shell_with(script, &BTreeMap::new())
    }

    /// As both GitHub and GitLab run a script.
    pub fn shell_with(&self, script: &str, variables: &BTreeMap<String, String>) -> Ran {
        Ran::of(self.command("/bin/bash", variables).args(["-eo", "pipefail", "-c", script]))
    }

    /// Publishes an npm package whose command runs `script`.
    fn publish(&self, name: &str, command: &str, script: &str) {
        let manifest = json!({"name": name, "version": VERSION, "bin": {command: "run"}});
        self.rig.sandbox.write("../package/package.json", manifest.to_string());
        self.rig.sandbox.write("../package/run", format!("#!/bin/sh\n{script}\n"));
        let file = name.trim_start_matches('@').replace('/', "-");
        self.shell(&format!("cd .. && tar -czf served/{file}-{VERSION}.tgz package")).exits(0);
    }

    /// Makes the repository that jobs clone. Its tests need a dependency, and pass once there is a `fix.py`.
    pub fn add_project(&self) {
        let real_claude = format!("exec '{}' \"$@\"", find("claude").display());
        self.publish("@anthropic-ai/claude-code", "claude", &real_claude);
        self.publish("checker", "checker", "echo checked; test -e fix.py");
        let manifest =
            json!({"scripts": {"test": "checker"}, "dependencies": {"checker": VERSION}});
        self.rig.sandbox.write("package.json", manifest.to_string());
        self.rig.sandbox.write(".gitignore", "node_modules\n");
        self.shell(
            "npm install --package-lock-only && git add --all
             git -c user.name=Test -c user.email=test@example.com commit -qm Test
             git clone -q --bare . ../origin",
        )
        .exits(0);
    }

    /// Leaves nothing of an earlier job.
    pub fn reset(&self) {
        let sandbox = &self.rig.sandbox;
        for folder in [&sandbox.home, &sandbox.work, &sandbox.root.join("temp")] {
            let _ = fs::remove_dir_all(folder);
            fs::create_dir(folder).unwrap();
        }
    }

    /// With no template, as GitLab's runner does it.
    pub fn check_out(&self) {
        self.shell("git clone -q --template= ../origin .").exits(0);
    }

    /// A file that a job kept.
    pub fn artifact(&self, path: &str) -> String {
        fs::read_to_string(self.rig.sandbox.root.join("artifacts").join(path)).unwrap()
    }
}
