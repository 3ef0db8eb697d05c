//! Runs a job of a workflow as GitHub's runner does, with stand-ins for the actions of others.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use yaml_rust2::{Yaml, YamlLoader};

use crate::machine::{Machine, find};
use crate::rig::TASK;
use crate::sandbox::Ran;
use crate::server::VERSION;

const ACTION: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.github/action");

type Map = BTreeMap<String, String>;

pub fn yaml(text: &str) -> Yaml {
    YamlLoader::load_from_str(text).unwrap().remove(0)
}

pub fn pairs(map: &Yaml) -> impl Iterator<Item = (&str, &Yaml)> {
    map.as_hash().into_iter().flatten().map(|(key, value)| (key.as_str().unwrap(), value))
}

pub struct Job<'a> {
    machine: &'a Machine,
    variables: Map,
    /// What `${{ … }}` can name, beside `env`.
    pub context: Map,
    /// The variables of the action's last step.
    post: Option<Map>,
    /// The settings that lead Codex to the scripted model.
    codex_settings: String,
    /// The steps that failed.
    pub failed: Vec<String>,
    pub log: String,
    pub summary: String,
}

impl<'a> Job<'a> {
    pub fn run(machine: &'a Machine, workflow: &Yaml, name: &str) -> Self {
        let sandbox = &machine.rig.sandbox;
        let codex_settings = fs::read_to_string(sandbox.home.join(".codex/config.toml"));
        machine.reset();
        let temp = sandbox.root.join("temp").display().to_string();
        let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        let variables = [
            ("CI", "true"),
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_JOB", name),
            ("GITHUB_REPOSITORY", "someone/project"),
            ("GITHUB_RUN_ATTEMPT", "1"),
            ("GITHUB_RUN_ID", "7"),
            ("GITHUB_SERVER_URL", &machine.url),
            ("RUNNER_NAME", name),
            ("RUNNER_TEMP", &temp),
            ("PATH", &machine.rig.env["PATH"]),
            // A step has to pass the key itself.
            ("ANTHROPIC_API_KEY", ""),
        ];
        let context = [
            ("github.token", "made-up-token"),
            ("inputs.task", TASK),
            ("runner.temp", &temp),
            ("secrets.ANTHROPIC_API_KEY", "made-up-key"),
            ("secrets.OPENAI_API_KEY", "made-up-key"),
        ];
        let mut job = Self {
            machine,
            variables: variables.map(owned).into(),
            context: context.map(owned).into(),
            post: None,
            codex_settings: codex_settings.unwrap_or_default(),
            failed: Vec::new(),
            log: String::new(),
            summary: String::new(),
        };
        for step in workflow["jobs"][name]["steps"].as_vec().unwrap() {
            match step["if"].as_str() {
                None if !job.failed.is_empty() => {}
                None | Some("${{ !cancelled() }}") => job.step(step),
                Some(other) => panic!("the condition {other} is not known here"),
            }
        }
        if let Some(variables) = job.post.take() {
            job.script("Post gov", &action_script("post"), variables);
        }
        job
    }

    #[track_caller]
    pub fn fails_at(self, steps: &[&str]) -> Self {
        assert_eq!(self.failed, steps, "{}", self.log);
        self
    }

    #[track_caller]
    pub fn summarises(self, text: &str) -> Self {
        assert!(self.summary.contains(text), "no {text:?} in:\n{}\n{}", self.summary, self.log);
        self
    }

    pub fn expand(&self, value: &Yaml) -> String {
        let text = value.as_str().map(String::from).or(value.as_i64().map(|it| it.to_string()));
        let text = text.unwrap_or_else(|| value.as_bool().unwrap().to_string());
        let mut parts = text.split("${{ ");
        let mut expanded = parts.next().unwrap().to_owned();
        for (name, rest) in parts.map(|part| part.split_once(" }}").unwrap()) {
            let variable = name.strip_prefix("env.").and_then(|name| self.variables.get(name));
            expanded.extend([variable.unwrap_or_else(|| &self.context[name]), rest]);
        }
        expanded
    }

    fn expand_all(&self, map: &Yaml) -> Map {
        pairs(map).map(|(name, value)| (name.to_owned(), self.expand(value))).collect()
    }

    fn step(&mut self, step: &Yaml) {
        let name =
            ["id", "name", "uses", "run"].iter().find_map(|key| step[*key].as_str()).unwrap();
        let (mut variables, with) = (self.expand_all(&step["env"]), self.expand_all(&step["with"]));
        let artifact = || format!("../artifacts/{}", with["name"]);
        let script = match step["uses"].as_str().map(|it| it.split_once('@').unwrap()) {
            None => self.expand(&step["run"]),
            Some(("actions/checkout", _)) => return self.machine.check_out(),
            Some(("actions/setup-node", _)) => return,
            Some(("OWNER/gov/.github/action", version)) => {
                assert_eq!(version, format!("v{VERSION}"));
                return self.gov_action(with, variables);
            }
            // An artifact loses hidden files, empty folders and modes.
            Some(("actions/upload-artifact", _)) => format!(
                "mkdir -p {0} && cp -R '{1}/.' {0} && cd {0}
                 find . -mindepth 1 '(' -name '.*' -o -type d -empty ')' -delete
                 chmod -R u=rwX,go=rX .",
                artifact(),
                with["path"]
            ),
            Some(("actions/download-artifact", _)) => {
                format!("mkdir -p '{1}' && cp -R {0}/. '{1}'", artifact(), with["path"])
            }
            Some(("anthropics/claude-code-action", _)) => self.claude_action(&with, &mut variables),
            Some(("openai/codex-action", _)) => self.codex_action(&with),
            Some((other, _)) => panic!("the action {other} is not known here"),
        };
        self.script(name, &script, variables);
    }

    fn gov_action(&mut self, mut with: Map, mut variables: Map) {
        for (name, input) in pairs(&action()["inputs"]) {
            let value = with.remove(name).unwrap_or_else(|| self.expand(&input["default"]));
            variables.insert(format!("INPUT_{}", name.to_uppercase()), value);
        }
        assert_eq!(with, Map::new(), "the action has no such inputs");
        variables.insert("GITHUB_ACTION_REPOSITORY".into(), "OWNER/gov".into());
        self.script("gov", &action_script("main"), variables.clone());
        variables
            .extend(self.values("STATE").map(|(name, value)| (format!("STATE_{name}"), value)));
        self.post = Some(variables);
    }

    /// It adds a key to the user's settings, and starts Claude Code through the Agent SDK.
    fn claude_action(&self, with: &Map, variables: &mut Map) -> String {
        self.machine
            .rig
            .merge_json(".claude/settings.json", json!({"enableAllProjectMcpServers": true}));
        variables.insert("ANTHROPIC_API_KEY".into(), with["anthropic_api_key"].clone());
        variables.insert("CLAUDE_CODE_ENTRYPOINT".into(), "claude-code-github-action".into());
        let prompt =
            json!({"type": "user", "message": {"role": "user", "content": with["prompt"]}});
        format!(
            "echo '{prompt}' | '{}' --input-format stream-json --output-format stream-json --verbose \
             --setting-sources user,project,local {}",
            find("claude").display(),
            with["claude_args"]
        )
    }

    /// It puts its provider before the user's settings, and gives `codex exec` the prompt on stdin.
    fn codex_action(&self, with: &Map) -> String {
        let path = self.machine.rig.sandbox.home.join(".codex/config.toml");
        fs::write(&path, self.codex_settings.clone() + &fs::read_to_string(&path).unwrap())
            .unwrap();
        format!(
            "echo '{}' | CODEX_HOME=~/.codex CODEX_INTERNAL_ORIGINATOR_OVERRIDE=codex_github_action '{}' exec \
             --skip-git-repo-check --cd \"$PWD\" --output-last-message \"$RUNNER_TEMP/last\" --sandbox workspace-write",
            with["prompt"],
            find("codex").display()
        )
    }

    fn script(&mut self, name: &str, script: &str, own: Map) {
        let mut variables = self.variables.clone();
        variables.extend(own);
        for kind in ["ENV", "OUTPUT", "PATH", "STATE", "STEP_SUMMARY"] {
            fs::write(self.file(kind), "").unwrap();
            variables.insert(format!("GITHUB_{kind}"), self.file(kind).display().to_string());
        }
        let Ran { status, stdout, stderr } = self.machine.shell_with(script, &variables);
        self.log += &format!("== {name}\n{stdout}{stderr}");
        self.failed.extend((status != Some(0)).then(|| name.to_owned()));
        self.summary += &self.text("STEP_SUMMARY");
        self.variables.extend(self.values("ENV"));
        let outputs = self.values("OUTPUT");
        self.context
            .extend(outputs.map(|(key, value)| (format!("steps.{name}.outputs.{key}"), value)));
        for folder in self.text("PATH").lines() {
            self.variables.get_mut("PATH").unwrap().insert_str(0, &format!("{folder}:"));
        }
    }

    fn file(&self, kind: &str) -> PathBuf {
        self.machine.rig.sandbox.root.join("temp").join(kind)
    }

    fn text(&self, kind: &str) -> String {
        fs::read_to_string(self.file(kind)).unwrap()
    }

    /// The entries `NAME=VALUE` and `NAME<<END` that the last step wrote.
    fn values(&self, kind: &str) -> impl Iterator<Item = (String, String)> + use<> {
        let (text, mut values) = (self.text(kind), Vec::new());
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            let (name, value) = match line.split_once("<<") {
                Some((name, end)) => {
                    (name, Vec::from_iter(lines.by_ref().take_while(|it| *it != end)).join("\n"))
                }
                None => line.split_once('=').map(|(name, value)| (name, value.into())).unwrap(),
            };
            values.push((name.to_owned(), value));
        }
        values.into_iter()
    }
}

fn action() -> Yaml {
    yaml(&fs::read_to_string(Path::new(ACTION).join("action.yml")).unwrap())
}

fn action_script(stage: &str) -> String {
    format!("exec node '{ACTION}/{}'", action()["runs"][stage].as_str().unwrap())
}
